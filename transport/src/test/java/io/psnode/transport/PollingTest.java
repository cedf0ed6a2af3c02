package io.psnode.transport;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class PollingTest {
  private final Polling polling = new Polling();
  private long nowMicros;

  @Test
  void itPollsWhileSmallRequestsFollowEachOtherClosely() {
    assertThat(microsPolled(true, 50)).isZero();
    assertThat(microsPolled(true, 50)).isEqualTo(50);
    assertThat(microsPolled(false, 50)).isZero();
    assertThat(microsPolled(true, 50)).isEqualTo(50);
  }

  @Test
  void oneLongWaitEndsIt() {
    microsPolled(true, 50);
    assertThat(microsPolled(true, 5_000)).isEqualTo(200);
    assertThat(microsPolled(true, 5_000)).isZero();
  }

  @Test
  void afterALargeRequestItPollsUntilNothingHasComeForAWhile() {
    polling.largeRequestPassed();
    assertThat(microsPolled(false, 300)).isEqualTo(300);
    assertThat(microsPolled(false, 5_000)).isEqualTo(400);
    assertThat(microsPolled(false, 50)).isZero();
  }

  @Test
  void smallRequestsDoNotProlongThePollingAfterALargeOne() {
    polling.largeRequestPassed();
    assertThat(microsPolled(false, 300)).isEqualTo(300);
    assertThat(microsPolled(true, 300)).isZero();
  }

  @Test
  void whileEachYieldCostsATimeSliceItRestsForLongerAndLonger() {
    yieldFor(4_000);
    for (int restMicros : new int[] {500, 2_000, 8_000, 32_000, 128_000, 256_000, 256_000}) {
      yieldFor(4_000);
      assertThat(microsRested()).isEqualTo(restMicros);
      yieldFor(1);
    }
  }

  @Test
  void slowYieldsAmongQuickOnesCauseNoRest() {
    for (int hiccup = 0; hiccup < 5; hiccup++) {
      yieldFor(30_000);
      assertThat(microsRested()).isZero();
      yieldFor(1, 900, 1, 1_400);
    }
  }

  @Test
  void onceTheCoreIsFreeTheRestsStartAfresh() {
    yieldFor(4_000, 4_000, 4_000, 4_000);
    assertThat(microsRested()).isEqualTo(8_000);
    yieldFor(1, 1, 1, 1, 4_000, 4_000);
    assertThat(microsRested()).isEqualTo(500);
  }

  private void yieldFor(int... micros) {
    for (int each : micros) {
      polling.gaveWay(1_000 * nowMicros, 1_000 * (nowMicros + each));
      nowMicros += each;
    }
  }

  /** Large requests come every 100 microseconds, until one is polled for. */
  private long microsRested() {
    long start = nowMicros;
    do {
      polling.largeRequestPassed();
    } while (microsPolled(false, 100) == 0);
    return nowMicros - start - 100;
  }

  private int microsPolled(boolean afterSmallRequest, int waitMicros) {
    if (afterSmallRequest) {
      polling.smallRequestPassed();
    }
    int polled = 0;
    while (polled < waitMicros && polling.again(1_000 * (nowMicros + polled))) {
      polled++;
    }
    nowMicros += waitMicros;
    polling.endWait(1_000 * nowMicros);
    return polled;
  }
}
