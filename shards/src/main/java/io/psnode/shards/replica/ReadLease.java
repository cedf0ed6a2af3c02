package io.psnode.shards.replica;

/**
 * A primary's read lease from one follower: the follower's promise to acknowledge no write as a
 * later primary for a while. A primary that holds one from each follower that could replace it
 * cannot have missed an acknowledged write. Times are on the primary's {@link LeaseClock}.
 *
 * <p>A lease is counted from when it was asked for, and covers the reads that <em>arrived</em>
 * before its end. So a read that finds none waits for one round trip, however long that takes.
 */
final class ReadLease {
  static final int MILLIS = 400;

  private static final long NEVER = Long.MIN_VALUE / 2;

  private long askedMillis = NEVER;
  private long grantedMillis = NEVER;

  boolean covers(long arrivedMillis) {
    return arrivedMillis < grantedMillis + MILLIS;
  }

  /** Whether to ask now. Asking at half-time keeps a steady reader from ever waiting. */
  boolean due(long nowMillis) {
    return nowMillis - askedMillis >= MILLIS / 2;
  }

  void asked(long nowMillis) {
    askedMillis = nowMillis;
  }

  /** The follower has granted the request that was made at that time. */
  void granted(long askedAtMillis) {
    grantedMillis = Math.max(grantedMillis, askedAtMillis);
  }

  boolean unanswered() {
    return grantedMillis < askedMillis;
  }

  boolean everAsked() {
    return askedMillis != NEVER;
  }
}
