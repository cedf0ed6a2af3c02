package io.psnode.shards.placement;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.replica.Placement;
import java.util.List;
import org.junit.jupiter.api.Test;

class DamagedPlacementTest {
  private final Plans plans = new Plans(1, 2, List.of("a", "b"));

  @Test
  void aDamagedCopyStaysWhileTheOtherIsUnreachable() {
    Placement before = shard();
    plans.unreachable.add(before.inSync().get(1).node());
    plans.reportDamage(0, before.inSync().get(0));
    assertThat(shard()).isEqualTo(before);
  }

  @Test
  void aBugThatStrikesEveryPrimaryLeavesTheLastCopyInPeaceAWhile() {
    plans.reportDamage(0, shard().inSync().get(0));
    plans.nowMillis += 6_000;
    plans.plan();
    Placement rebuilding = shard();
    assertThat(rebuilding.learners()).hasSize(1);

    plans.reportDamage(0, rebuilding.inSync().get(0));
    plans.plan();

    assertThat(shard().copies()).isEqualTo(rebuilding.inSync());
    assertThat(shard().epoch()).isGreaterThan(rebuilding.epoch());
    assertThat(plans.events()).contains("the last copy of shard 0 goes on, though it broke");
  }

  private Placement shard() {
    return plans.state.placements().get(0);
  }
}
