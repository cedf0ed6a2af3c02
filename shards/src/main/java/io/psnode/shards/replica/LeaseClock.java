package io.psnode.shards.replica;

/**
 * The clock on which a primary's leases run out. It is the monotonic clock, which stands still
 * while a machine is suspended, plus every step that the wall clock has made ahead of that. A step
 * with any other cause only ends a lease early.
 */
final class LeaseClock {
  /** The two clocks are read one after the other, and tick at different moments. */
  private static final int JITTER_MILLIS = 2;

  private long offsetMillis = Long.MAX_VALUE;
  private long skippedMillis;

  long now(long monotonicMillis, long wallMillis) {
    long offset = wallMillis - monotonicMillis;
    if (offset > offsetMillis) {
      skippedMillis += offset - offsetMillis;
      offsetMillis = offset;
    } else if (offset < offsetMillis - JITTER_MILLIS) {
      offsetMillis = offset;
    }
    return monotonicMillis + skippedMillis;
  }
}
