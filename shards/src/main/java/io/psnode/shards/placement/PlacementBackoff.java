package io.psnode.shards.placement;

import java.util.HashMap;
import java.util.Map;

/**
 * Exponential backoff before a shard is placed again on a server that failed to hold a copy of it.
 */
final class PlacementBackoff {
  private static final long FIRST_MILLIS = 5_000;
  private static final long LONGEST_MILLIS = 120_000;

  private record Key(int shard, long node) {}

  private record Ban(long untilMillis, long lengthMillis) {}

  private final Map<Key, Ban> bans = new HashMap<>();

  /** Returns whether this is the node's first recent failure, for any shard. */
  boolean recordFailure(int shard, long node, long nowMillis) {
    bans.values().removeIf(ban -> nowMillis > ban.untilMillis() + LONGEST_MILLIS);
    boolean first = bans.keySet().stream().noneMatch(key -> key.node() == node);
    Key key = new Key(shard, node);
    Ban last = bans.get(key);
    long length = last == null ? FIRST_MILLIS : Math.min(LONGEST_MILLIS, 2 * last.lengthMillis());
    bans.put(key, new Ban(nowMillis + length, length));
    return first;
  }

  void reset(int shard, long node) {
    bans.remove(new Key(shard, node));
  }

  /** The server has restarted, or is reachable again, which may well have been the trouble. */
  void resetAll(long node) {
    bans.keySet().removeIf(key -> key.node() == node);
  }

  boolean banned(int shard, long node, long nowMillis) {
    Ban ban = bans.get(new Key(shard, node));
    return ban != null && nowMillis < ban.untilMillis();
  }
}
