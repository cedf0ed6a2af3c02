package io.psnode.client.internal;

import java.util.concurrent.TimeUnit;

/** Pauses that double from 10 ms to 640 ms. */
final class Backoff {
  private static final long FIRST_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final int MAX_DOUBLINGS = 6;

  private int failures;
  private long untilNanos;

  void failed(long nowNanos) {
    untilNanos = nowNanos + (FIRST_NANOS << Math.min(failures, MAX_DOUBLINGS));
    failures = Math.min(failures, MAX_DOUBLINGS) + 1;
  }

  boolean due(long nowNanos) {
    return failures == 0 || nowNanos - untilNanos >= 0;
  }

  void reset() {
    failures = 0;
  }
}
