package io.psnode.actors.membership;

import io.psnode.actors.settings.Seed;
import org.jspecify.annotations.Nullable;

/**
 * Remembers the member whose side this node last went over to, and says how long to wait for it.
 * That side was there a moment ago, so silence is more likely slowness than absence. A node that
 * gave up soon would form a side of its own, yield again and so on, and every round starts an actor
 * system, which makes a slow machine slower still. So each round doubles the wait.
 */
final class LastYield {
  private static final long FIRST_PATIENCE_MILLIS = 15_000;
  private static final long LONGEST_PATIENCE_MILLIS = 120_000;

  private @Nullable Seed member;
  private long atMillis;
  private long patienceMillis;

  void record(Seed to, long nowMillis) {
    boolean again = member != null && nowMillis - atMillis < 2 * LONGEST_PATIENCE_MILLIS;
    patienceMillis =
        again ? Math.min(LONGEST_PATIENCE_MILLIS, 2 * patienceMillis) : FIRST_PATIENCE_MILLIS;
    member = to;
    atMillis = nowMillis;
  }

  /** Null once it has been waited for long enough. */
  @Nullable Seed awaited(long nowMillis) {
    return nowMillis - atMillis < patienceMillis ? member : null;
  }
}
