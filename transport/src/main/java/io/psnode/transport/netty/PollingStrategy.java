package io.psnode.transport.netty;

import io.netty.channel.SelectStrategy;
import io.netty.util.IntSupplier;
import io.netty.util.concurrent.FastThreadLocal;
import io.psnode.transport.Polling;

/** Lets {@link Polling} decide when one of Netty's threads goes to sleep. */
final class PollingStrategy implements SelectStrategy {
  private static final FastThreadLocal<Boolean> SMALL_REQUEST = new FastThreadLocal<>();
  private static final FastThreadLocal<Boolean> LARGE_REQUEST = new FastThreadLocal<>();

  private final Polling polling = new Polling();
  private boolean slept;

  static void smallRequestPassed() {
    SMALL_REQUEST.set(true);
  }

  static void largeRequestPassed() {
    LARGE_REQUEST.set(true);
  }

  @Override
  public int calculateStrategy(IntSupplier selectNow, boolean hasTasks) throws Exception {
    long now = System.nanoTime();
    // Netty tells of no waking, so the wait counts as having lasted through the work after it.
    if (hasTasks || slept) {
      polling.endWait(now);
    }
    if (Boolean.TRUE.equals(SMALL_REQUEST.get())) {
      SMALL_REQUEST.set(false);
      polling.smallRequestPassed();
    }
    if (Boolean.TRUE.equals(LARGE_REQUEST.get())) {
      LARGE_REQUEST.set(false);
      polling.largeRequestPassed();
    }
    slept = !hasTasks && !polling.again(now);
    if (slept) {
      return SELECT;
    }
    if (!hasTasks) {
      polling.giveWay();
    }
    int ready = selectNow.get();
    if (ready > 0) {
      polling.endWait(now);
    }
    return ready;
  }
}
