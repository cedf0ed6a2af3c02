package io.psnode.actors.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class LocalDemandTest {
  private static final long MILLISECOND = 1_000_000;

  private final LocalDemand demand = new LocalDemand(2);

  @Test
  void asManyClientsAsThreadsNeverMakeItBusy() {
    for (int frame = 0; frame < 1_000; frame++) {
      assertThat(demand.isBusyWith(frame % 2, frame * MILLISECOND / 100)).isFalse();
    }
  }

  @Test
  void oneMoreMakesItBusyForAllUntilThePeriodEnds() {
    assertThat(demand.isBusyWith(1, -MILLISECOND)).isFalse();
    assertThat(demand.isBusyWith(2, 0)).isFalse();
    for (long client : new long[] {3, 1, 4, 5}) {
      assertThat(demand.isBusyWith(client, 0)).isTrue();
    }
    assertThat(demand.isBusyWith(1, MILLISECOND)).isFalse();
  }

  @Test
  void manyClientsThatSeldomMeetDoNot() {
    for (int client = 0; client < 100; client++) {
      assertThat(demand.isBusyWith(client, client * MILLISECOND)).isFalse();
    }
  }
}
