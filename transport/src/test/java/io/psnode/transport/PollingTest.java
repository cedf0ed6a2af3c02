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
