package io.psnode.serving.table;

import static io.psnode.serving.table.WeightPages.NO_ROW;

import io.psnode.api.internal.Keys;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A hash table of fixed capacity from keys to rows, with linear probing. A slot has the high half
 * of the key's hash and the row's number plus one; the key itself is with the row. {@link
 * WeightTable} guards it.
 */
final class KeyIndex {
  private static final double MAX_LOAD = 0.8;

  /** Growing in small steps keeps the index within 14 bytes a row. */
  private static final double LOAD_AFTER_GROWTH = 0.6;

  private static final int MIN_SLOTS = 64;

  private final Arena arena;
  private final WeightPages rows;
  private final long slots;
  private final int capacity;

  /** An index with room for nothing. */
  KeyIndex(Arena arena, WeightPages rows) {
    this(arena, rows, 0, 0);
  }

  private KeyIndex(Arena arena, WeightPages rows, long slots, int capacity) {
    this.arena = arena;
    this.rows = rows;
    this.slots = slots;
    this.capacity = capacity;
  }

  /**
   * Not the cluster's own hash: snapshots arrive in the order of that, and would pile up in a few
   * long runs of slots.
   */
  static long hash(long key) {
    return Keys.hash(Keys.hash(key));
  }

  long bytes() {
    return (long) Long.BYTES * capacity;
  }

  static long bytesFor(long size) {
    return Long.BYTES * slotsFor(size);
  }

  private static long slotsFor(long size) {
    return Math.min(Integer.MAX_VALUE, Math.max(MIN_SLOTS, (long) (size / LOAD_AFTER_GROWTH)));
  }

  boolean holds(long size) {
    return size <= MAX_LOAD * capacity;
  }

  /** A copy with room for so many keys and more, or null if the memory budget has none. */
  @Nullable KeyIndex grownFor(long size) {
    long count = slotsFor(size);
    long address = size > MAX_LOAD * count ? 0 : arena.allocate(Long.BYTES * count, arena.budget());
    if (address == 0) {
      return null;
    }
    KeyIndex grown = new KeyIndex(arena, rows, address, (int) count);
    for (int slot = 0; slot < count; slot++) {
      grown.set(slot, 0);
    }
    for (int slot = 0; slot < capacity; slot++) {
      if (get(slot) != 0) {
        grown.place(get(slot));
      }
    }
    return grown;
  }

  /** Gives each key's row, or {@link WeightPages#NO_ROW}. */
  void findAll(long[] keys, int from, int count, int[] found) {
    // This loop has no branch, so the processor overlaps its cache misses.
    for (int i = 0; i < count; i++) {
      found[i] = capacity == 0 ? 0 : (int) get(homeOf(hash(keys[from + i])));
    }
    for (int i = 0; i < count; i++) {
      found[i] = found[i] == 0 ? NO_ROW : find(keys[from + i]);
    }
  }

  int find(long key) {
    int slot = slotOf(key);
    return slot < 0 ? NO_ROW : rowOf(get(slot));
  }

  private int slotOf(long key) {
    long hash = hash(key);
    long entry;
    for (int slot = homeOf(hash); capacity > 0 && (entry = get(slot)) != 0; slot = after(slot)) {
      if ((entry ^ hash) >>> 32 == 0 && rows.key(rowOf(entry)) == key) {
        return slot;
      }
    }
    return -1;
  }

  /** The key must be absent. */
  void insert(long key, int row) {
    place((hash(key) & 0xFFFFFFFF00000000L) | (row + 1L));
  }

  private void place(long entry) {
    int slot = homeOf(entry);
    while (get(slot) != 0) {
      slot = after(slot);
    }
    set(slot, entry);
  }

  /** Returns the row that the key had, or {@link WeightPages#NO_ROW}. */
  int remove(long key) {
    int gap = slotOf(key);
    if (gap < 0) {
      return NO_ROW;
    }
    int row = rowOf(get(gap));
    // Later entries of the run move back, so that no search ends early at the gap.
    for (int slot = after(gap); get(slot) != 0; slot = after(slot)) {
      if (Math.floorMod(slot - homeOf(get(slot)), capacity)
          >= Math.floorMod(slot - gap, capacity)) {
        set(gap, get(slot));
        gap = slot;
      }
    }
    set(gap, 0);
    return row;
  }

  /**
   * Up to {@code max} keys in the order of their hashes, from the hash {@code first} on. That order
   * is the same on every replica, so a scan can go on at another.
   */
  List<Long> keysFrom(long first, int max) {
    List<Long> keys = new ArrayList<>();
    for (long at = homeOf(first); capacity > 0; at++) {
      boolean wrapped = at >= capacity;
      int slot = (int) (at % capacity);
      long entry = get(slot);
      if (entry == 0 && (wrapped || keys.size() >= max)) {
        break;
      } else if (entry != 0 && (homeOf(entry) > slot) == wrapped) {
        long key = rows.key(rowOf(entry));
        if (Long.compareUnsigned(hash(key), first) >= 0) {
          keys.add(key);
        }
      }
    }
    keys.sort(Comparator.comparing(KeyIndex::hash, Long::compareUnsigned));
    return keys.subList(0, Math.min(max, keys.size()));
  }

  private int homeOf(long hashOrEntry) {
    return (int) (((hashOrEntry >>> 32) * capacity) >>> 32);
  }

  private static int rowOf(long entry) {
    return (int) entry - 1;
  }

  private int after(int slot) {
    return slot + 1 == capacity ? 0 : slot + 1;
  }

  private long get(int slot) {
    return Memory.getLong(slots + (long) Long.BYTES * slot);
  }

  private void set(int slot, long entry) {
    Memory.putLong(slots + (long) Long.BYTES * slot, entry);
  }

  void free() {
    if (capacity > 0) {
      arena.free(slots, bytes());
    }
  }
}
