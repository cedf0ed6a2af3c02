package io.psnode.actors.membership;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.settings.Seed;
import org.junit.jupiter.api.Test;

class LastYieldTest {
  private static final Seed MEMBER = Seed.parseList("member:1").get(0);

  @Test
  void theWaitDoublesWhileYieldsFollowEachOtherAndIsShortAgainLater() {
    LastYield last = new LastYield();
    assertThat(last.awaited(-5)).isNull();

    last.record(MEMBER, 0);
    assertThat(last.awaited(14_000)).isEqualTo(MEMBER);
    assertThat(last.awaited(16_000)).isNull();

    last.record(MEMBER, 20_000);
    assertThat(last.awaited(49_000)).isEqualTo(MEMBER);

    last.record(MEMBER, 1_000_000);
    assertThat(last.awaited(1_016_000)).isNull();
  }
}
