package io.psnode.client.internal.connection;

import java.util.concurrent.TimeUnit;

/**
 * The pauses between attempts at a request that was told to retry. They stay short for as long as a
 * failover takes, and then grow, so that many clients do not storm a cluster that is down.
 */
public final class RetryBackoff {
  private static final long SHORT_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
  private static final long LONGEST_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(640);
  private static final long FAILOVER_NANOS = TimeUnit.SECONDS.toNanos(3);

  /** A refusal that comes this long after the last pause has a new cause. */
  private static final long QUIET_NANOS = TimeUnit.SECONDS.toNanos(2);

  private boolean failing;
  private long sinceNanos;
  private long untilNanos;

  public void failed(long nowNanos) {
    if (!failing || nowNanos - untilNanos > QUIET_NANOS) {
      failing = true;
      sinceNanos = nowNanos;
    }
    long growing = (nowNanos - sinceNanos - FAILOVER_NANOS) / 2;
    untilNanos = nowNanos + Math.max(SHORT_PAUSE_NANOS, Math.min(growing, LONGEST_PAUSE_NANOS));
  }

  public boolean due(long nowNanos) {
    return !failing || nowNanos - untilNanos >= 0;
  }

  public void reset() {
    failing = false;
  }
}
