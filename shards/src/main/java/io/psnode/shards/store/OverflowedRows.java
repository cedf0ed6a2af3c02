package io.psnode.shards.store;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The rows that a write left as they were, because their new values would not have been finite. Its
 * fields are sent to the client as JSON.
 */
public final class OverflowedRows {
  /** A shard remembers the list until the client has it, so it must stay small. */
  private static final int MAX_KEYS = 1_000;

  private int rows;
  private final Map<Integer, List<Long>> keys = new TreeMap<>();

  public boolean isEmpty() {
    return rows == 0;
  }

  void add(int tableId, long key) {
    if (++rows <= MAX_KEYS) {
      keys.computeIfAbsent(tableId, id -> new ArrayList<>()).add(key);
    }
  }

  void clear() {
    rows = 0;
    keys.clear();
  }
}
