package io.psnode.client.internal;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class WindowTest {
  private static final long MILLISECOND = 1_000_000;
  private static final long FRAME_BYTES = Flow.STREAM.pullChunkBytes;

  private final Window window = new Window(0);

  @Test
  void aBusyNodeGetsOneLargeFrameAtATimeUntilItStopsSayingSo() {
    window.opened(FRAME_BYTES);
    assertThat(window.roomBytes(Flow.STREAM, 0)).isGreaterThan(10 * FRAME_BYTES);
    window.heardBusy(MILLISECOND);
    assertThat(window.roomBytes(Flow.STREAM, 20 * MILLISECOND)).isZero();
    assertThat(window.roomBytes(Flow.STREAM, 21 * MILLISECOND)).isGreaterThan(10 * FRAME_BYTES);
  }

  @Test
  void aBusyNodeStillGetsAFirstFrameOfAnySizeAndManySmallOnes() {
    window.heardBusy(0);
    window.opened(FRAME_BYTES);
    window.answered(FRAME_BYTES);
    assertThat(window.roomBytes(Flow.STREAM, 0)).isEqualTo(Long.MAX_VALUE);
    window.opened(1_000);
    assertThat(window.roomBytes(Flow.STREAM, 0)).isGreaterThan(100_000);
  }

  @Test
  void aLaneStaysInLockstep() {
    window.heardBusy(0);
    window.opened(1_000);
    assertThat(window.roomBytes(Flow.LOCKSTEP, 0)).isNegative();
  }
}
