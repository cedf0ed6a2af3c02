package io.psnode.shards.index;

import io.psnode.shards.memory.Memory;

/**
 * The 16 bytes of one slot of the index, known by their address: the key's hash, the row's number
 * and its change stamp. The hash is stored as an <em>order</em>, with its top bit flipped, so that
 * a signed comparison sorts it. An empty slot has the highest order, and so ends every search.
 */
public final class Entry {
  static final int BYTES = 16;

  private static final int ROW = 8;
  private static final int STAMP = 12;
  private static final int NO_ROW = -1;

  private Entry() {}

  public static long orderOf(long hash) {
    return hash ^ Long.MIN_VALUE;
  }

  static long order(long entry) {
    return Memory.getLong(entry);
  }

  public static long hash(long entry) {
    return order(entry) ^ Long.MIN_VALUE;
  }

  public static int row(long entry) {
    return Memory.getInt(entry + ROW);
  }

  public static void setRow(long entry, int row) {
    Memory.putInt(entry + ROW, row);
  }

  /** The low half of the table's tick when the row was last written. */
  public static int stamp(long entry) {
    return Memory.getInt(entry + STAMP);
  }

  public static void setStamp(long entry, int stamp) {
    Memory.putInt(entry + STAMP, stamp);
  }

  static boolean isEmpty(long entry) {
    return row(entry) == NO_ROW;
  }

  /** 0 for an empty slot and 1 otherwise, with no branch for a scan of slots to mispredict. */
  static int occupancy(long entry) {
    return ~row(entry) >>> 31;
  }

  static boolean holds(long entry, long hash) {
    return hash(entry) == hash && !isEmpty(entry);
  }

  public static void set(long entry, long hash, int row, int stamp) {
    Memory.putLong(entry, orderOf(hash));
    setRow(entry, row);
    setStamp(entry, stamp);
  }

  static void clear(long entry) {
    Memory.putLong(entry, Long.MAX_VALUE);
    Memory.putLong(entry + ROW, NO_ROW);
  }

  static void copy(long from, long to) {
    Memory.putLong(to, Memory.getLong(from));
    Memory.putLong(to + ROW, Memory.getLong(from + ROW));
  }
}
