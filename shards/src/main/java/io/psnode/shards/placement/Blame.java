package io.psnode.shards.placement;

import java.util.HashMap;
import java.util.Map;

/**
 * Decides which end is at fault when a primary gets no answers from a backup, though neither is
 * suspected. The one that has such trouble with more servers is; between equals, the backup gives
 * way, since that needs no change of primary.
 */
final class Blame {
  /** Time for the complaints of other shards and servers, which have the same cause, to arrive. */
  private static final long HEARING_MILLIS = 600;

  /** A complaint is repeated at every tick for as long as it holds. */
  private static final long MEMORY_MILLIS = 3_000;

  enum Culprit {
    UNDECIDED,
    PRIMARY,
    BACKUP
  }

  private record Pair(long lower, long higher) {}

  private record Dispute(long firstMillis, long lastMillis) {}

  private final Map<Pair, Dispute> disputes = new HashMap<>();

  Culprit complain(long primary, long backup, long nowMillis) {
    disputes.values().removeIf(old -> Math.abs(nowMillis - old.lastMillis()) > MEMORY_MILLIS);
    Dispute dispute =
        disputes.merge(
            new Pair(Math.min(primary, backup), Math.max(primary, backup)),
            new Dispute(nowMillis, nowMillis),
            (old, now) -> new Dispute(Math.min(old.firstMillis(), nowMillis), nowMillis));
    if (nowMillis - dispute.firstMillis() < HEARING_MILLIS) {
      return Culprit.UNDECIDED;
    }
    return disputesOf(primary) > disputesOf(backup) ? Culprit.PRIMARY : Culprit.BACKUP;
  }

  private long disputesOf(long node) {
    return disputes.keySet().stream()
        .filter(pair -> pair.lower() == node || pair.higher() == node)
        .count();
  }
}
