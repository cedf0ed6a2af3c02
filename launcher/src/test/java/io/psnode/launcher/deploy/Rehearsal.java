package io.psnode.launcher.deploy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.api.PsException;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.Program;
import io.psnode.launcher.failover.CountingClients;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * A deployment's own command lines on three network namespaces. config/rehearse runs it by name.
 */
final class Rehearsal {
  private static final Duration PATIENCE = Duration.ofMinutes(4);

  private final Deployment deployment =
      Deployment.valueOf(System.getProperty("deployment").toUpperCase(Locale.ROOT));
  private final List<String> hosts =
      IntStream.range(0, Deployment.NODES).mapToObj(deployment::host).toList();
  private final String seeds =
      hosts.stream().map(host -> host + ":7355").collect(Collectors.joining(","));
  private final Map<String, Process> nodes = new HashMap<>();

  @TempDir Path folder;
  private Machines machines;
  private Path logs;

  @Test
  void noCallFailsInAPartitionARollingRestartOrTheDeathOfAll() throws Exception {
    machines = new Machines(hosts);
    logs = Files.createTempDirectory(Path.of("target"), "rehearsal-");
    deployment.install(folder);
    for (String host : hosts) {
      start(host);
    }
    String clusterId = awaitWhole().clusterId();
    System.out.printf("%s: formed with TLS and tokens; logs in launcher/%s%n", deployment, logs);
    assertThat(httpCode(hosts.get(0), "/metrics")).isEqualTo("401");

    try (CountingClients clients =
        new CountingClients(seeds, options("token"), "counts", 4, Duration.ofMillis(100))) {
      clients.awaitProgress();
      clients.takeLongestPause();
      partitionTheCoordinator(clients);
      // The order of a StatefulSet's update.
      for (int i = hosts.size() - 1; i >= 0; i--) {
        restart(hosts.get(i), clients);
      }
      killAll(clients);
      assertThat(awaitWhole().clusterId()).isEqualTo(clusterId);
      clients.awaitProgress();
      CountingClients.Tally tally = clients.stop();
      System.out.println(tally);
      assertThat(tally).isEqualTo(new CountingClients.Tally(tally.acknowledged(), 0, 0, List.of()));
    }
  }

  private void partitionTheCoordinator(CountingClients clients) throws Exception {
    String host = awaitWhole().coordinator().replace(":7355", "");
    machines.cut(host);
    await()
        .atMost(PATIENCE)
        .pollInterval(Duration.ofSeconds(1))
        .until(() -> httpCode(host, "/health/ready").equals("503"));
    report("cut off " + host + ", the coordinator", clients);

    // It waits, and its liveness probe gives no engine a reason to restart it.
    assertThat(httpCode(host, "/health/live")).isEqualTo("200");
    machines.heal(host);
    awaitWhole();
    report("healed, and it rejoined", clients);
  }

  /** Like the engines, this goes on to the next node as soon as the probe passes. */
  private void restart(String host, CountingClients clients) throws Exception {
    nodes.get(host).destroy();
    assertThat(exitCode(host)).as("the exit code after SIGTERM").isZero();
    boolean newAddress = deployment == Deployment.KUBERNETES;
    if (newAddress) {
      machines.renumber(host);
    }
    start(host);
    await()
        .atMost(PATIENCE)
        .pollInterval(Duration.ofSeconds(1))
        .until(() -> httpCode(host, "/health/ready").equals("200"));
    report("restarted " + host + (newAddress ? " on a new address" : ""), clients);
  }

  private void killAll(CountingClients clients) throws Exception {
    nodes.values().forEach(Process::destroyForcibly);
    for (String host : hosts) {
      assertThat(exitCode(host)).as("the exit code after SIGKILL").isEqualTo(137);
      if (deployment == Deployment.KUBERNETES) {
        machines.renumber(host);
      }
      start(host);
    }
    report("killed all three, and started them again", clients);
  }

  private static void report(String what, CountingClients clients) {
    clients.awaitProgress();
    double seconds = clients.takeLongestPause().toMillis() / 1000.0;
    System.out.printf("%s: longest pause %.1f s%n", what, seconds);
  }

  private void start(String host) throws IOException {
    Deployment.Launch launch = deployment.launch(hosts.indexOf(host), folder);
    nodes.put(host, machines.start(host, launch, logs.resolve(host + ".log")));
  }

  private int exitCode(String host) throws InterruptedException {
    Process node = nodes.get(host);
    assertThat(node.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS)).as(host + " exited").isTrue();
    return node.exitValue();
  }

  /** As a probe asks: with no token. It is 000 while nothing answers. */
  private String httpCode(String host, String path) throws IOException, InterruptedException {
    String authority = folder.resolve("ca.pem").toString();
    String url = "https://" + host + ":8355" + path;
    return Program.find("curl")
        .run("-sm30", "--noproxy", "*", "-o/dev/null", "-w%{http_code}", "--cacert", authority, url)
        .output();
  }

  private ConnectOptions options(String tokenFile) {
    return ConnectOptions.defaults()
        .tlsCa(folder.resolve("ca.pem"))
        .tokenFile(folder.resolve(tokenFile));
  }

  private Status awaitWhole() {
    return await()
        .atMost(PATIENCE)
        .pollInterval(Duration.ofSeconds(1))
        .ignoreExceptionsInstanceOf(PsException.class)
        .until(
            this::status,
            status ->
                status.ready()
                    && status.servers().size() == hosts.size()
                    && status.underReplicated() + status.moving() == 0
                    && status.toleratesFailures() == 1);
  }

  private Status status() {
    try (PsClient ps = PsClient.connect(seeds, options("read-token"))) {
      return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
    }
  }

  @AfterEach
  void stop() {
    nodes.values().forEach(node -> node.destroyForcibly().onExit().join());
  }
}
