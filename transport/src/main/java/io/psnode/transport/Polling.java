package io.psnode.transport;

/**
 * Decides whether a thread that waits for its sockets polls or sleeps. Waking a thread costs as
 * much as a small pull, so after a small request it polls for a moment, provided that its last wait
 * was that short. A large call's frames would wake it several times, so after one of those a server
 * polls until nothing has come for two moments. It does neither while another thread needs its
 * core. Not thread-safe.
 */
public final class Polling {
  /** A request and its reply that reach this size are large. */
  public static final int SMALL_BYTES = 64 << 10;

  private static final long MOMENT_NANOS = 200_000;

  private final PollingBackoff backoff = new PollingBackoff();
  private long sinceNanos;
  private boolean afterSmallRequest;
  private boolean afterLargeRequest;
  private boolean waiting;
  private boolean lastWasShort;

  /** Applies to the next wait alone. */
  public void smallRequestPassed() {
    afterSmallRequest = true;
    afterLargeRequest = false;
  }

  /** Applies until the thread sleeps, or a small request passes. */
  public void largeRequestPassed() {
    afterLargeRequest = true;
  }

  /** Whether to poll once more. Begins a wait, unless one has begun. */
  public boolean again(long nowNanos) {
    if (!waiting) {
      waiting = true;
      sinceNanos = nowNanos;
    }
    long waited = nowNanos - sinceNanos;
    afterLargeRequest &= waited < 2 * MOMENT_NANOS;
    return !backoff.lastsAt(nowNanos)
        && (afterLargeRequest || (afterSmallRequest && lastWasShort && waited < MOMENT_NANOS));
  }

  public void endWait(long nowNanos) {
    if (waiting) {
      waiting = false;
      afterSmallRequest = false;
      lastWasShort = nowNanos - sinceNanos < MOMENT_NANOS;
    }
  }

  /** Lets whoever is to answer have this core. */
  @SuppressWarnings("ThreadPriorityCheck") // Nothing depends on the scheduler taking the hint.
  public void giveWay() {
    long before = System.nanoTime();
    Thread.yield();
    gaveWay(before, System.nanoTime());
  }

  void gaveWay(long fromNanos, long toNanos) {
    backoff.yielded(fromNanos, toNanos);
  }
}
