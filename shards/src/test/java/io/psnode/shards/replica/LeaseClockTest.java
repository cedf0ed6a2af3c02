package io.psnode.shards.replica;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class LeaseClockTest {
  private final LeaseClock clock = new LeaseClock();

  @Test
  void itCountsTheTimeForWhichTheMachineWasSuspended() {
    long before = clock.now(-50, 1_000_000);

    assertThat(clock.now(-40, 1_005_010) - before).isEqualTo(5_010);
  }

  @Test
  void aWallClockThatIsSetBackNeitherTurnsItBackNorHidesALaterSuspension() {
    long before = clock.now(0, 1_000_000);

    assertThat(clock.now(10, 400_000) - before).isEqualTo(10);
    assertThat(clock.now(20, 401_010) - before).isEqualTo(1_020);
  }

  @Test
  void clocksThatTickAtDifferentMomentsDoNotMakeItRunFast() {
    long before = clock.now(0, 1_000);
    for (int millis = 0; millis < 1_000; millis++) {
      clock.now(millis, 1_001 + millis);
      clock.now(millis + 1, 1_001 + millis);
    }

    assertThat(clock.now(1_000, 2_000) - before).isEqualTo(1_001);
  }
}
