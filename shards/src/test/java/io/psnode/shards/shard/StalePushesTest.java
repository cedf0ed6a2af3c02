package io.psnode.shards.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.GroupDef;
import org.junit.jupiter.api.Test;

class StalePushesTest {
  private static final int MAX_LAG = 2;

  private final LoneShard lone =
      new LoneShard(new GroupDef(0, "job", GroupDef.ASYNC, 2, false, false, 0, MAX_LAG, 1_000, 0));

  @Test
  void aPushIsDiscardedOnceOthersHavePushedTooOftenSinceItsPull() {
    lone.pull(0, 0);
    lone.push(1, 1);
    lone.push(1, 1);
    assertThat(lone.push(0, 10).answers()).containsExactly(ShardResult.DONE);

    lone.push(1, 1);
    assertThat(lone.push(0, 100).answers()).containsExactly(ShardResult.DISCARDED);

    lone.pull(0, 0);
    lone.push(0, 1_000);
    assertThat(lone.weight()).isEqualTo(-1_013);
  }

  @Test
  void aMembersOwnPushesDoNotMakeItStale() {
    lone.pull(0, 0);
    for (int push = 0; push < 10; push++) {
      lone.push(0, 1);
    }

    assertThat(lone.weight()).isEqualTo(-10);
  }
}
