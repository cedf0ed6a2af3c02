package io.psnode.launcher.failover;

import io.psnode.api.PsException;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.Jar;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.awaitility.Awaitility;

/** Servers of the packaged jar, as real processes with default timings. */
final class ProcessCluster implements AutoCloseable {
  private final List<String> jvmFlags;
  private final List<String> nodeFlags;
  private final List<Jar> started = new ArrayList<>();

  /** The servers that should be members now, oldest first. */
  final List<Jar> members = new ArrayList<>();

  ProcessCluster(int servers, List<String> jvmFlags, String... nodeFlags) {
    this.jvmFlags = jvmFlags;
    this.nodeFlags = List.of(nodeFlags);
    try {
      String first = start("--port", "0", "--min-servers", "" + servers).address();
      while (members.size() < servers) {
        start("--port", "0", "--seeds", first);
      }
      awaitSettled();
    } catch (RuntimeException | AssertionError e) {
      close();
      throw e;
    }
  }

  Jar add() {
    return start("--port", "0", "--seeds", seeds());
  }

  /** Starts a server on the row, cluster and HTTP ports of one that has ended. */
  Jar restart(Jar ended) {
    return start(
        "--port",
        port(ended, "address"),
        "--cluster-port",
        port(ended, "cluster_address"),
        "--http-port",
        "0",
        "--seeds",
        seeds());
  }

  String seeds() {
    return members.stream().map(Jar::address).collect(Collectors.joining(","));
  }

  Jar coordinator() {
    String address = status().coordinator();
    return members.stream()
        .filter(server -> server.address().equals(address))
        .findAny()
        .orElseThrow();
  }

  Status status() {
    try (PsClient ps =
        PsClient.connect(seeds(), ConnectOptions.defaults().timeout(Duration.ofSeconds(20)))) {
      return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
    }
  }

  void awaitSettled() {
    Set<String> wanted =
        members.stream().map(server -> server.address() + " up").collect(Collectors.toSet());
    awaitStatus(
        status ->
            status.ready()
                && status.underReplicated() + status.moving() == 0
                && status.toleratesFailures() == (wanted.size() > 2 ? 1 : 0)
                && status.servers().size() == wanted.size()
                && status.servers().stream()
                    .allMatch(server -> wanted.contains(server.address() + " " + server.state())));
  }

  /** Waits until no shard needs a lost server any more, which is well before its removal. */
  void awaitRebuiltWithout(Jar lost) {
    awaitStatus(
        status ->
            status.underReplicated() == 0
                && status.servers().stream()
                    .filter(server -> server.address().equals(lost.address()))
                    .allMatch(server -> server.primaries() + server.backups() == 0));
  }

  private void awaitStatus(Predicate<Status> condition) {
    Awaitility.await()
        .atMost(Duration.ofMinutes(3))
        .pollInterval(Duration.ofMillis(250))
        .ignoreExceptionsInstanceOf(PsException.class)
        .until(this::status, condition);
  }

  private Jar start(String... flags) {
    List<String> all = new ArrayList<>(List.of("--role", "server", "--json"));
    all.addAll(nodeFlags);
    all.addAll(List.of(flags));
    Jar server = Jar.start(Jar.JAVA, jvmFlags, Map.of(), all.toArray(String[]::new));
    started.add(server);
    members.add(server);
    return server;
  }

  private static String port(Jar server, String field) {
    return server.json().get(field).getAsString().replaceFirst(".*:", "");
  }

  @Override
  public void close() {
    started.forEach(Jar::close);
  }
}
