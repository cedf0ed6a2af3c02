package io.psnode.shards.shard;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.state.ClusterState;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BrokenWriteTest implements ReplicaHost {
  private final Shard shard =
      new Shard(LoneShard.NODE, 0, new Arena(1 << 20), CopyLog.EPHEMERAL, this);
  private final List<CopyReport> reports = new ArrayList<>();

  @Test
  @SuppressWarnings("NullAway") // The missing caller is the bug.
  void aDeferredWriteThatBreaksOffIsAnsweredAndTheLastCopyServesOn() {
    ByteBuffer none = ByteBuffer.allocate(0);
    LoneShard.Call write =
        new LoneShard.Call(
            null, ShardRequest.Kind.WRITE, 0, 0, false, none, none, new ArrayList<>());
    place(1, 2);
    shard.handle(write, 0);
    assertThat(write.answers()).isEmpty();

    assertThatThrownBy(() -> place(1)).isInstanceOf(NullPointerException.class);
    shard.damagedBy(new IllegalStateException());
    shard.tick(0);

    assertThat(write.answers()).extracting(ShardResult::refusal).containsExactly(ErrorCode.FAILED);
    assertThat(shard.serving()).isTrue();
    assertThat(reports).isEmpty();
  }

  @Test
  void aDamagedCopyAsksToBeReplacedUntilItIsTheLast() {
    place(1, 2);
    shard.damagedBy(new IllegalStateException("staged"));
    place(1);
    shard.tick(0);
    assertThat(shard.serving()).isFalse();
    assertThat(reports).singleElement().extracting(CopyReport::copy).isEqualTo(new Copy(1, 1));

    place(Placement.NOWHERE.startingEmptyOn(List.of(new Copy(1, 1))).skippingEpochs(1));
    assertThat(shard.serving()).isTrue();
  }

  private void place(Integer... nodes) {
    List<Copy> copies = Stream.of(nodes).map(node -> new Copy(node, node)).toList();
    place(Placement.NOWHERE.startingEmptyOn(copies));
  }

  private void place(Placement placement) {
    shard.update(
        ClusterState.UNKNOWN.edit(
            draft -> {
              draft.nodes.add(LoneShard.NODE);
              draft.placements.add(placement);
            }),
        0);
  }

  @Override
  public void send(long node, ReplicaMessage message) {}

  @Override
  public long monotonicMillis() {
    return 0;
  }

  @Override
  public void wakeAfter(int shard, long delayMillis) {}

  @Override
  public void report(CopyReport report) {
    reports.add(report);
  }
}
