package io.psnode.transport;

/**
 * Notices that a polling thread shares its core with one that computes without a break, such as a
 * trainer's or the JIT compiler's. Each yield then costs a whole time slice, whereas a sleeping
 * thread would be woken ahead of the other. Not thread-safe.
 */
final class Crowding {
  /** Longer than a client or a shard works on a call, and shorter than a scheduler's slice. */
  private static final long SLICE_NANOS = 1_500_000;

  /** So many quick yields in a row show that a slow one was a passing hiccup. */
  private static final int CLEARING_YIELDS = 4;

  // Each new try costs a slice, so the rests between tries grow until that hardly counts.
  private static final long FIRST_REST_NANOS = 500_000;
  private static final long LONGEST_REST_NANOS = 256_000_000;
  private static final int REST_GROWTH = 4;

  private int quickYields = CLEARING_YIELDS;
  private long restNanos;
  private long restEndNanos;

  void yielded(long fromNanos, long toNanos) {
    if (toNanos - fromNanos < SLICE_NANOS) {
      quickYields = Math.min(CLEARING_YIELDS, quickYields + 1);
      return;
    }
    long longer = Math.min(LONGEST_REST_NANOS, Math.max(FIRST_REST_NANOS, REST_GROWTH * restNanos));
    restNanos = quickYields == CLEARING_YIELDS ? 0 : longer;
    restEndNanos = toNanos + restNanos;
    quickYields = 0;
  }

  /** Whether the thread should still sleep rather than poll. */
  boolean lastsAt(long nowNanos) {
    return restNanos > 0 && nowNanos - restEndNanos < 0;
  }
}
