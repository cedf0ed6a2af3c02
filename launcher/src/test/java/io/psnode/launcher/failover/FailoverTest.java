package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.testkit.TestCluster;
import io.psnode.testkit.TestNode;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class FailoverTest {
  private static final Duration PATIENCE = Duration.ofMinutes(2);
  private static final long[] KEYS = LongStream.range(0, 50_000).toArray();

  @Test
  void crashesOfAServerAndOfTheCoordinatorLoseAndDoubleNothing() {
    try (TestCluster cluster = TestCluster.builder().servers(3).build().start();
        CountingClients clients = counting(cluster)) {
      assertThat(status(cluster).toleratesFailures()).isEqualTo(1);
      TestNode server = otherThanCoordinator(cluster);
      cluster.crash(server);
      clients.awaitProgress();
      cluster.awaitSettled();

      Status degraded = status(cluster);
      assertThat(degraded.toleratesFailures()).isZero();
      assertThat(degraded.warnings()).anyMatch(warning -> warning.contains("add a third"));
      assertThat(events(degraded))
          .anyMatch(
              event ->
                  event.contains(server.address())
                      && event.contains("promoted the backups of shards"))
          .anyMatch(event -> event.startsWith("all copies are whole again"));

      cluster.restart(server);
      cluster.awaitSettled();
      await().atMost(PATIENCE).until(() -> status(cluster).toleratesFailures() == 1);
      cluster.crash(cluster.coordinator());
      clients.awaitProgress();
      assertExact(clients);
    }
  }

  @Test
  void aBrokenRowLinkAndAPartitionStallNothingForGood() {
    try (TestCluster cluster = TestCluster.builder().servers(3).build().start();
        CountingClients clients = counting(cluster)) {
      cluster.cutRows(cluster.nodes().get(1), cluster.nodes().get(2));
      clients.awaitProgress();
      assertThat(events(status(cluster)))
          .anyMatch(event -> event.contains("has not answered its primary"));
      assertThat(cluster.nodes()).hasSize(3);
      cluster.heal();
      cluster.awaitSettled();

      // Clients still reach the cut node, so only its epoch stops it acknowledging.
      TestNode minority = cluster.coordinator();
      cluster.cut(minority);
      clients.awaitProgress();
      cluster.awaitSettled();
      assertExact(clients);
    }
  }

  @Test
  void twoOverlappingLossesAndThenABrokenClusterLinkCostNoOtherMember() {
    // Longer than it takes to suspect the second, so that both are in question at once.
    String patience = "pekko.cluster.split-brain-resolver.stable-after = 4s";
    try (TestCluster cluster =
            TestCluster.builder().servers(5).copies(3).pekko(patience).build().start();
        CountingClients clients = counting(cluster)) {
      await().atMost(PATIENCE).until(() -> status(cluster).toleratesFailures() == 2);
      TestNode coordinator = cluster.coordinator();
      cluster.crash(otherThanCoordinator(cluster));
      clients.awaitProgress();
      assertThat(status(cluster).toleratesFailures()).isLessThan(2);
      // Its suspicion of the first outlives it.
      cluster.crash(coordinator);
      clients.awaitProgress();
      cluster.awaitSettled();
      assertThat(cluster.nodes()).hasSize(3);

      TestNode successor = cluster.coordinator();
      TestNode unheard = otherThanCoordinator(cluster);
      cluster.cutControl(successor, unheard);
      await().atMost(PATIENCE).until(() -> status(cluster).servers().size() == 2);
      cluster.awaitSettled();
      clients.awaitProgress();
      assertThat(cluster.coordinator()).isSameAs(successor);
      assertExact(clients);
    }
  }

  @Test
  void growingAndShrinkingKeepsEveryRowAndFailsNoCall() {
    try (TestCluster cluster = TestCluster.builder().servers(1).shards(12).build().start();
        PsClient ps = cluster.connect();
        CountingClients clients = counting(cluster)) {
      SparseTable table = ps.table(TableSpec.sparse("rows", 16));
      table.push(KEYS, table.pull(KEYS));
      float[] before = table.pull(KEYS);
      TestNode first = cluster.nodes().get(0);

      cluster.addServer();
      cluster.addServer();
      await()
          .atMost(PATIENCE)
          .untilAsserted(
              () ->
                  assertThat(status(cluster).servers())
                      .hasSize(3)
                      .allMatch(server -> server.primaries() + server.backups() == 8)
                      .allMatch(server -> Math.abs(server.primaries() - 4) <= 1));
      // An idle client learns of new servers only from an answer, and its one seed is about to go.
      assertThat(table.pull(KEYS)).isEqualTo(before);
      cluster.stop(first);
      clients.awaitProgress();
      cluster.stop(cluster.nodes().get(0));
      clients.awaitProgress();

      assertThat(table.pull(KEYS)).isEqualTo(before);
      assertThat(events(status(cluster))).noneMatch(event -> event.contains("lost"));
      assertExact(clients);
    }
  }

  @Test
  void aShardWithNoCopyLeftIsNamedAndNeverReinitialized() {
    try (TestCluster cluster = TestCluster.builder().servers(3).copies(1).build().start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("rows", 1));
      table.push(KEYS, new float[KEYS.length]);
      assertThat(status(cluster).toleratesFailures()).isZero();

      cluster.crash(otherThanCoordinator(cluster));

      assertThatThrownBy(() -> table.pull(KEYS))
          .isInstanceOf(PsException.ShardLost.class)
          .hasMessageMatching("(?s).*every copy of shard \\d (is|was) lost.*");
      assertThat(status(cluster).lostShards()).isNotEmpty();

      ps.drop("rows");
      SparseTable fresh = ps.table(TableSpec.sparse("rows", 1));
      fresh.assign(KEYS, new float[KEYS.length]);
      assertThat(fresh.pull(KEYS)).containsOnly(0);
      assertThat(status(cluster).lostShards()).isEmpty();
    }
  }

  private static CountingClients counting(TestCluster cluster) {
    CountingClients clients =
        new CountingClients(cluster.seeds(), "counts", 3, Duration.ofMillis(5));
    clients.awaitProgress();
    return clients;
  }

  private static void assertExact(CountingClients clients) {
    CountingClients.Tally tally = clients.stop();
    assertThat(tally.failures()).isEmpty();
    assertThat(tally.lost()).isZero();
    assertThat(tally.doubled()).isZero();
  }

  private static TestNode otherThanCoordinator(TestCluster cluster) {
    TestNode coordinator = cluster.coordinator();
    return cluster.nodes().stream()
        .filter(node -> !node.equals(coordinator))
        .findFirst()
        .orElseThrow();
  }

  private static List<String> events(Status status) {
    return status.events().stream().map(Status.Event::text).toList();
  }

  private static Status status(TestCluster cluster) {
    try (PsClient ps = PsClient.connect(cluster.coordinator().address())) {
      return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
    }
  }
}
