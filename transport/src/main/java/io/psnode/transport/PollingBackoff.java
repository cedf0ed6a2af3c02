package io.psnode.transport;

/**
 * Stops a thread from polling while it shares its core with one that computes without a break, such
 * as a trainer's or the JIT compiler's. Each yield then costs a whole time slice, whereas a
 * sleeping thread would be woken ahead of the other. Not thread-safe.
 */
final class PollingBackoff {
  /** Longer than a client or a shard works on a call, and shorter than a scheduler's slice. */
  private static final long SLICE_NANOS = 1_500_000;

  /** So many quick yields in a row show that a slow one was a passing hiccup. */
  private static final int CLEARING_YIELDS = 4;

  // Each new try costs a slice, so the pauses between tries grow until that hardly counts.
  private static final long FIRST_PAUSE_NANOS = 500_000;
  private static final long LONGEST_PAUSE_NANOS = 256_000_000;
  private static final int PAUSE_GROWTH = 4;

  private int quickYields = CLEARING_YIELDS;
  private long pauseNanos;
  private long pauseEndNanos;

  void yielded(long fromNanos, long toNanos) {
    if (toNanos - fromNanos < SLICE_NANOS) {
      quickYields = Math.min(CLEARING_YIELDS, quickYields + 1);
      return;
    }
    long longer =
        Math.min(LONGEST_PAUSE_NANOS, Math.max(FIRST_PAUSE_NANOS, PAUSE_GROWTH * pauseNanos));
    pauseNanos = quickYields == CLEARING_YIELDS ? 0 : longer;
    pauseEndNanos = toNanos + pauseNanos;
    quickYields = 0;
  }

  /** Whether the thread should still sleep rather than poll. */
  boolean lastsAt(long nowNanos) {
    return pauseNanos > 0 && nowNanos - pauseEndNanos < 0;
  }
}
