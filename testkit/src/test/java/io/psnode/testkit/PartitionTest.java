package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.eventually;
import static io.psnode.testkit.LooseNodes.status;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.downing.MemberView;
import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** No cut ends a node or costs a row, even where nothing is on disk. */
class PartitionTest {
  private static final long[] KEYS = LongStream.range(0, 256).toArray();

  @RegisterExtension static final TestCluster CLUSTER = TestCluster.builder().servers(3).build();

  @AfterEach
  void heal() {
    CLUSTER.heal();
    CLUSTER.awaitSettled();
    assertThat(CLUSTER.nodes()).hasSize(3);
  }

  @Test
  void withEveryLinkDownAllWaitSayForWhomAndGoOnWhenTheLinksReturn() {
    try (PsClient ps = CLUSTER.connect()) {
      SparseTable table = counts(ps, "outage");
      List<TestNode> nodes = CLUSTER.nodes();
      nodes.forEach(CLUSTER::cut);

      for (TestNode node : nodes) {
        String[] others =
            nodes.stream()
                .filter(other -> other != node)
                .map(TestNode::toString)
                .toArray(String[]::new);
        eventually(() -> assertThat(status(node.run()).waitingFor()).contains(others));
        // It has waited long enough to have downed the others, if it ever would.
        eventually(() -> assertThat(view(node).leader()).isEqualTo(view(node).self()));
        assertThat(view(node).members()).hasSize(3);
      }
      CompletableFuture<Void> open = CompletableFuture.runAsync(() -> addOne(table));
      CLUSTER.heal();

      Waits.get("the open call", open);
      assertThat(table.pull(KEYS)).containsOnly(2);
    }
  }

  @Test
  void aLinkThatFailsInOneDirectionIsRoutedAroundAndLosesNoWrite() {
    try (PsClient ps = CLUSTER.connect()) {
      SparseTable table = counts(ps, "one-way");
      List<TestNode> nodes = CLUSTER.nodes();

      CLUSTER.cutRowsOneWay(nodes.get(1), nodes.get(2));
      addOne(table);

      assertThat(status(nodes.get(0).run()).events())
          .anyMatch(event -> event.text().contains("set aside"));
      assertThat(table.pull(KEYS)).containsOnly(2);
    }
  }

  @Test
  void aRemovedCoordinatorServesNoOldRowsAndRejoinsByItself() {
    TestNode lost = CLUSTER.coordinator();
    long incarnation = view(lost).self();
    try (PsClient ps = CLUSTER.connect();
        PsClient idle = CLUSTER.connect()) {
      SparseTable table = counts(ps, "removal");
      SparseTable byOldLayout = idle.table("removal");
      assertThat(byOldLayout.pull(KEYS)).containsOnly(1);

      CLUSTER.cut(lost);
      eventually(() -> assertThat(view(lost).isMember()).isFalse());
      CLUSTER.awaitSettled();
      addOne(table);
      assertThat(byOldLayout.pull(KEYS)).containsOnly(2);
      assertThat(lost.run().ready()).isFalse();

      CLUSTER.heal();
      CLUSTER.awaitSettled();
      assertThat(view(lost).self()).isNotEqualTo(incarnation);
      assertThat(table.pull(KEYS)).containsOnly(2);
    }
  }

  @Test
  void aNodeRemovedOverABrokenLinkStaysOutUntilThatMends() {
    TestNode coordinator = CLUSTER.coordinator();
    TestNode other =
        CLUSTER.nodes().stream().filter(node -> node != coordinator).findAny().orElseThrow();

    CLUSTER.cutControl(coordinator, other);

    // Which of the two goes depends on their ages, which the other tests change.
    eventually(
        () ->
            assertThat(waitsForPortOf(other, coordinator) || waitsForPortOf(coordinator, other))
                .isTrue());
    TestNode removed = view(other).isMember() ? coordinator : other;
    CLUSTER.awaitSettled();
    assertThat(view(removed).isMember()).isFalse();
    assertThat(CLUSTER.coordinator()).isNotSameAs(removed);
  }

  private static boolean waitsForPortOf(TestNode waiting, TestNode member) {
    return status(waiting.run())
        .waitingFor()
        .contains("cluster port is " + member.run().clusterAddress());
  }

  private static MemberView view(TestNode node) {
    return node.run().membership().handshaker().view();
  }

  private static SparseTable counts(PsClient ps, String name) {
    SparseTable table = ps.table(TableSpec.sparse(name, 1).init(Initializer.zeros()));
    addOne(table);
    return table;
  }

  private static void addOne(SparseTable table) {
    float[] ones = new float[KEYS.length];
    Arrays.fill(ones, 1);
    table.add(KEYS, ones);
  }
}
