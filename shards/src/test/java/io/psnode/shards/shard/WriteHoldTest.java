package io.psnode.shards.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.shards.shard.LoneShard.Call;
import org.junit.jupiter.api.Test;

class WriteHoldTest {
  private final LoneShard lone =
      new LoneShard(new GroupDef(0, "job", GroupDef.SYNC, 1, true, false, 0, -1, 1_000, 0));

  @Test
  void aHeldWriteKeepsOnlyItsOwnClientsLaterCallsWaiting() {
    lone.shard.holdWritesTo(LoneShard.NARROW.id());
    Call push = lone.push(0, 1);
    Call ownPull = lone.pull(0, 0);

    assertThat(lone.step(0, 0, 10).answers()).containsExactly(ShardResult.DONE);
    lone.client = 2;
    assertThat(lone.pull(0, 1).out().getFloat(0)).isEqualTo(-10);
    assertThat(push.answers()).isEmpty();
    assertThat(ownPull.answers()).isEmpty();

    assertThat(lone.shard.releaseWrites()).isTrue();
    lone.shard.runPending();
    assertThat(push.answers()).containsExactly(ShardResult.DONE);
    assertThat(ownPull.out().getFloat(0)).isEqualTo(-11);
  }

  @Test
  void aShardThatClosesAnswersWhatItHeld() {
    lone.shard.holdWritesTo(LoneShard.NARROW.id());
    Call push = lone.push(0, 1);
    lone.shard.close();
    assertThat(push.answers()).extracting(ShardResult::refusal).containsExactly(ErrorCode.RETRY);
  }
}
