package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.FreePorts;
import io.psnode.launcher.cli.Jar;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Real processes with data folders, ended by real signals. */
class RestartIT {
  private static final ConnectOptions PATIENT =
      ConnectOptions.defaults().timeout(Duration.ofMinutes(3));

  @TempDir Path folders;
  private final List<Jar> started = new ArrayList<>();

  private Jar start(int port, String... more) {
    List<String> flags = new ArrayList<>(List.of(more));
    flags.addAll(
        List.of("--port=" + port, "--cluster-port=0", "--http-port=0", "--shards=6", "--json"));
    flags.add("--data-dir=" + folders.resolve("" + port));
    started.add(Jar.start(flags.toArray(String[]::new)));
    return started.get(started.size() - 1);
  }

  @AfterEach
  void killAll() {
    started.forEach(Jar::close);
  }

  @Test
  void aLoneServerStopsInGoodOrderOnSighupAndKeepsItsFolderToItself() throws IOException {
    int port = FreePorts.next();
    Jar server = start(port, "--fsync=always");
    try (CountingClients clients =
        new CountingClients(server.address(), PATIENT, "counts", 2, Duration.ofMillis(5))) {
      clients.awaitProgress();
      assertThat(server.err().lines().findFirst().orElseThrow())
          .contains(folders.resolve("" + port).toString());
      Jar intruder = Jar.run("--port=0", "--shards=6", "--data-dir=" + folders.resolve("" + port));
      assertThat(intruder.exitCode()).isEqualTo(2);
      assertThat(intruder.err()).contains("in use by another node");

      server.signal(hangUp());
      assertThat(server.exitCode()).as(server.err()).isZero();
      start(port);

      assertExact(clients);
    }
  }

  /**
   * A build under nohup hands an ignored SIGHUP down to its children, which then keep ignoring it.
   */
  private static String hangUp() throws IOException {
    Process probe = new ProcessBuilder("sh", "-c", "kill -HUP $$").start();
    return probe.onExit().join().exitValue() == 0 ? "TERM" : "HUP";
  }

  @Test
  void everyAcknowledgedPushOutlivesAKillOfAllAndRecoverGoesOnWithTheLastServer() {
    int[] ports = {FreePorts.next(), FreePorts.next(), FreePorts.next()};
    String[] flags = {"--seeds=127.0.0.1:" + ports[0], "--min-servers=3", "--copies=3"};
    List<Jar> servers = Arrays.stream(ports).mapToObj(port -> start(port, flags)).toList();
    String seeds = servers.stream().map(Jar::address).collect(Collectors.joining(","));
    Jar second;
    Jar third;
    try (CountingClients clients =
        new CountingClients(seeds, PATIENT, "counts", 2, Duration.ofMillis(5))) {
      clients.awaitProgress();

      servers.forEach(server -> server.signal("KILL"));
      servers.forEach(Jar::exitCode);
      // The first seed, which is also the tie-breaker, stays away.
      third = start(ports[2], flags);
      second = start(ports[1], flags);

      assertExact(clients);
    }

    second.kill();
    third.awaitLog("ps-node recover");
    Jar declined = Jar.start("recover", "--seeds", third.address());
    started.add(declined);
    declined.awaitLog("Go ahead?").answer("no");
    assertThat(declined.exitCode()).isEqualTo(1);
    assertThat(declined.err())
        .contains("forgets server " + second.address(), "nothing was changed");
    Jar recover = Jar.run("recover", "--seeds", third.address(), "--yes", "--json");
    assertThat(recover.json().get("recovered").getAsBoolean()).as(recover.err()).isTrue();
    try (PsClient ps = PsClient.connect(third.address(), PATIENT)) {
      assertThat(ps.table("counts").pull(new long[] {0})[0]).isLessThanOrEqualTo(-40);
    }
  }

  private static void assertExact(CountingClients clients) {
    clients.awaitProgress();
    CountingClients.Tally tally = clients.stop();
    assertThat(tally.failures()).isEmpty();
    assertThat(tally.lost()).isZero();
    assertThat(tally.doubled()).isZero();
  }
}
