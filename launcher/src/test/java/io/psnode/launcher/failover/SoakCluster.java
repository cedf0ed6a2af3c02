package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.PsException;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.deploy.Machines;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;

/** Durable servers, each on a host of its own. A wait fails as soon as any of them is unwell. */
final class SoakCluster implements AutoCloseable {
  static final int MIN_SERVERS = 3;
  static final int MAX_SERVERS = 5;

  private static final List<String> HOSTS = List.of("ps-1", "ps-2", "ps-3", "ps-4", "ps-5");

  final Machines machines = new Machines(HOSTS);

  /** The servers that should be members now, oldest first. */
  final List<SoakServer> members = new ArrayList<>();

  private final List<SoakServer> all = new ArrayList<>();
  private final Path folders;
  private final SoakServer.Flags flags;

  SoakCluster(Path folders, SoakServer.Flags flags) throws IOException, InterruptedException {
    this.flags = flags;
    this.folders = folders;
  }

  void form() {
    while (members.size() < MIN_SERVERS) {
      newMember();
    }
    members.forEach(this::start);
    members.forEach(this::awaitReady);
  }

  void add() {
    SoakServer server = newMember();
    start(server);
    awaitReady(server);
  }

  /** Takes a free host, and another port than the server that was last there. */
  private SoakServer newMember() {
    List<String> free = new ArrayList<>(HOSTS);
    members.forEach(member -> free.remove(member.host));
    SoakServer server = new SoakServer(free.get(0), 7000 + all.size(), folders, flags);
    all.add(server);
    members.add(server);
    return server;
  }

  void start(SoakServer server) {
    server.start(seeds(), MIN_SERVERS);
  }

  String seeds() {
    return members.stream().map(SoakServer::address).collect(Collectors.joining(","));
  }

  void awaitReady(SoakServer server) {
    patiently(server.address() + " is ready").until(server::ready);
  }

  /** Waits until just the members are left, with all copies in place. Returns the coordinator. */
  SoakServer awaitSettled() {
    Set<String> wanted =
        members.stream().map(server -> server.address() + " up").collect(Collectors.toSet());
    Status settled =
        awaitStatus(
            "the cluster has settled on " + seeds(),
            status ->
                status.ready()
                    && status.underReplicated() + status.moving() == 0
                    && status.toleratesFailures() == 1
                    && wanted.contains(status.coordinator() + " up")
                    && status.servers().size() == wanted.size()
                    && status.servers().stream()
                        .allMatch(
                            server -> wanted.contains(server.address() + " " + server.state())));
    return members.stream()
        .filter(server -> server.address().equals(settled.coordinator()))
        .findAny()
        .orElseThrow();
  }

  void awaitRebuiltWithout(SoakServer lost) {
    awaitStatus(
        "no shard needs " + lost.address(),
        status ->
            status.underReplicated() == 0
                && status.servers().stream()
                    .filter(server -> server.address().equals(lost.address()))
                    .allMatch(server -> server.primaries() + server.backups() == 0));
  }

  void assertWell() {
    members.forEach(SoakServer::assertWell);
  }

  private Status awaitStatus(String what, Predicate<Status> condition) {
    return patiently(what)
        .ignoreExceptionsInstanceOf(PsException.class)
        .until(this::status, condition);
  }

  private Status status() {
    try (PsClient ps =
        PsClient.connect(seeds(), ConnectOptions.defaults().timeout(Duration.ofSeconds(20)))) {
      Status status =
          Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
      assertThat(status.lostShards()).as("lost shards in %s", status).isEmpty();
      return status;
    }
  }

  private ConditionFactory patiently(String what) {
    return Awaitility.await(what)
        .atMost(Duration.ofMinutes(4))
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(400))
        .failFast(this::assertWell);
  }

  @Override
  public void close() {
    all.forEach(SoakServer::close);
  }
}
