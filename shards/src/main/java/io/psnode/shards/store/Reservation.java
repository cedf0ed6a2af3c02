package io.psnode.shards.store;

import io.psnode.shards.memory.Arena;
import java.util.Set;

/**
 * The memory that one copy of a shard keeps free for the tables that a restore is about to fill. It
 * shrinks as they grow, and grows as the tables that make way for them are freed.
 */
final class Reservation {
  private final Arena arena;
  private Set<Integer> tableIds = Set.of();

  /** Negative while the tables that will be freed hold more than the new ones still need. */
  private long missingBytes;

  Reservation(Arena arena) {
    this.arena = arena;
  }

  /** From now on, every change in the size of these tables counts against {@code bytes}. */
  void set(Set<Integer> ids, long bytes) {
    tableIds = ids;
    setMissing(bytes);
  }

  void grew(int tableId, long bytes) {
    if (tableIds.contains(tableId)) {
      setMissing(missingBytes - bytes);
    }
  }

  void release() {
    set(Set.of(), 0);
  }

  private void setMissing(long bytes) {
    arena.reserve(Math.max(0, bytes) - Math.max(0, missingBytes));
    missingBytes = bytes;
  }
}
