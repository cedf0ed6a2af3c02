package io.psnode.client.internal.connection;

import java.util.concurrent.TimeUnit;

/** The pauses between dials of a node, which double from 10 ms to 640 ms. */
public final class DialBackoff {
  private static final long FIRST_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final int MAX_DOUBLINGS = 6;

  private int failures;
  private long untilNanos;

  public void failed(long nowNanos) {
    untilNanos = nowNanos + (FIRST_NANOS << Math.min(failures, MAX_DOUBLINGS));
    failures = Math.min(failures, MAX_DOUBLINGS) + 1;
  }

  public boolean due(long nowNanos) {
    return failures == 0 || nowNanos - untilNanos >= 0;
  }

  public void reset() {
    failures = 0;
  }
}
