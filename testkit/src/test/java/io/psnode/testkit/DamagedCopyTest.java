package io.psnode.testkit;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.api.TableSpec;
import io.psnode.client.Missing;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.shard.ShardResult;
import io.psnode.testkit.internal.ExpectedError;
import io.psnode.transport.Status;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Bugs that strike while a copy is changing. */
class DamagedCopyTest {
  private static final long[] KEYS = LongStream.range(0, 64).toArray();
  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0).order(ByteOrder.LITTLE_ENDIAN);
  private static final String BUG = "staged by a test";

  @Test
  @ExpectedError("psnode-shard-0 failed")
  void aDamagedPrimaryOrBackupIsRebuiltFromTheOtherCopy() {
    try (TestCluster cluster = TestCluster.builder().servers(3).shards(2).build().start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", 1));
      table.add(KEYS, new float[KEYS.length]);
      float[] before = table.pull(KEYS, Missing.ZEROS);
      Copy primary = placement(cluster, 0).inSync().get(0);
      Copy backup = placement(cluster, 1).inSync().get(1);

      Waits.get("the trap", on(cluster, 0, primary, DamagedCopyTest::failInALaterEvent));
      Waits.get("the damage", on(cluster, 1, backup, DamagedCopyTest::failNow));
      LooseNodes.eventually(
          () -> {
            assertThat(placement(cluster, 0).inSync()).hasSize(2).doesNotContain(primary);
            assertThat(placement(cluster, 1).inSync()).hasSize(2).doesNotContain(backup);
            assertThat(fingerprints(cluster, 0)).hasSize(1);
            assertThat(fingerprints(cluster, 1)).hasSize(1);
          });

      assertThat(table.pull(KEYS, Missing.ZEROS)).containsExactly(before);
      assertThat(cluster.nodes()).hasSize(3);
      assertThat(requireNonNull(cluster.statusOrNull()).events())
          .extracting(Status.Event::text)
          .anyMatch(event -> event.contains(BUG));
    }
  }

  @Test
  @ExpectedError({"psnode-shard-0 failed", "stopping, so that its other copies take over"})
  void aCopyThatCannotEvenResignEndsItsNode() {
    try (TestCluster cluster = TestCluster.builder().servers(2).shards(1).build().start()) {
      Copy primary = placement(cluster, 0).inSync().get(0);
      Node holder = holder(cluster, primary);
      Waits.get(
          "two traps",
          on(
              cluster,
              0,
              primary,
              shard -> List.of(failInALaterEvent(shard), failInALaterEvent(shard))));

      Ending ending = Waits.get("the node to end", holder.ended());
      assertThat(ending.cause()).isEqualTo(Ending.Cause.FAILED);
      assertThat(ending.message()).contains(BUG);
    }
  }

  /** An empty write is answered, and so springs the trap, when the backup's confirmation comes. */
  private static boolean failInALaterEvent(Shard shard) {
    shard.handle(new Trap(shard), System.currentTimeMillis());
    return true;
  }

  private static boolean failNow(Shard shard) {
    loseRows(shard);
    shard.damagedBy(new IllegalStateException(BUG));
    return true;
  }

  private static void loseRows(Shard shard) {
    List.copyOf(shard.rows().tables()).forEach(table -> shard.rows().drop(table.id()));
  }

  private static List<Long> fingerprints(TestCluster cluster, int shard) {
    return placement(cluster, shard).inSync().stream()
        .map(copy -> Waits.get("a fingerprint", on(cluster, shard, copy, Shard::fingerprint)))
        .distinct()
        .toList();
  }

  private static Placement placement(TestCluster cluster, int shard) {
    return cluster.coordinator().run().runtime().context().state().placements().get(shard);
  }

  private static <T> CompletableFuture<T> on(
      TestCluster cluster, int shard, Copy copy, Function<Shard, T> work) {
    return holder(cluster, copy).runtime().context().onShard(shard, work);
  }

  private static Node holder(TestCluster cluster, Copy copy) {
    return cluster.nodes().stream()
        .map(TestNode::run)
        .filter(node -> node.id() == copy.node())
        .findAny()
        .orElseThrow();
  }

  private record Trap(
      Shard shard,
      Caller caller,
      Kind kind,
      long number,
      int piece,
      boolean lastPiece,
      ByteBuffer in,
      int from,
      int to,
      ByteBuffer out,
      int outAt,
      boolean mustAnswerNow)
      implements ShardRequest {
    Trap(Shard shard) {
      this(
          shard,
          new Caller(1, 0, 0, 0, 0, 0, 0),
          Kind.WRITE,
          0,
          0,
          false,
          NOTHING,
          0,
          0,
          NOTHING,
          0,
          false);
    }

    @Override
    public void answer(ShardResult verdict, long value) {
      loseRows(shard);
      throw new IllegalStateException(BUG);
    }
  }
}
