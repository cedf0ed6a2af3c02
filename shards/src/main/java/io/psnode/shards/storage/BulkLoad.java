package io.psnode.shards.storage;

import io.psnode.api.internal.Section;

/**
 * The short way in for {@link Records}. A snapshot emits most rows in hash order, so they belong
 * behind all that their segments hold, and need no search and no check for repeats. The result is
 * that of a {@link Write}, which takes every section that this declines.
 */
final class BulkLoad {
  private BulkLoad() {}

  /** Stores the whole section within {@code limit}, or returns false with no row changed. */
  static boolean tryAppend(Operation section, long limit, Scratch scratch) {
    if (section.element != Section.FLOAT32) {
      return false;
    }
    Table table = section.table;
    scratch.reserveKeys(section.count);
    section.hashKeys(0, section.count, scratch.hashes, 0);
    if (!ascend(scratch.hashes, section.count)) {
      return false;
    }
    table.rows.index.presize(Records.expectedRows(section.in, section.at), limit);
    if (!chooseEntries(table.rows.index, section.count, scratch)
        || !table.rows.pages.reserve(section.count, limit)) {
      return false;
    }
    table.step = Math.max(table.step, section.step());
    table.victims.reset();
    table.sweeper.reset();
    for (int first = 0; first < section.count; ) {
      first += storeRun(section, first, scratch);
    }
    for (int first = 0; first < section.count; ) {
      first = publishSegment(table.rows.index, first, section.count, scratch);
    }
    return true;
  }

  private static boolean ascend(long[] hashes, int count) {
    for (int i = 1; i < count; i++) {
      if (Entry.orderOf(hashes[i - 1]) >= Entry.orderOf(hashes[i])) {
        return false;
      }
    }
    return true;
  }

  /** Leaves an empty slot for each hash in {@code scratch}, if all fit behind what is there. */
  private static boolean chooseEntries(RowIndex index, int count, Scratch scratch) {
    if (!index.hasSegments()) {
      return count == 0;
    }
    long[] hashes = scratch.hashes;
    for (int first = 0; first < count; ) {
      Segment segment = index.segmentOf(hashes[first]);
      int end = endOfSegment(index, hashes, first, count);
      long next = Math.max(segment.top, segment.address);
      if (segment.count + end - first > segment.roomyCount
          || (next > segment.address
              && Entry.order(next - Entry.BYTES) >= Entry.orderOf(hashes[first]))
          || spread(index, segment, next, first, end, scratch) > segment.firstEndSlot()) {
        return false;
      }
      first = end;
    }
    return true;
  }

  /** Gives each hash its home, or else the slot after the last one. Returns the new top. */
  private static long spread(
      RowIndex index, Segment segment, long top, int first, int end, Scratch scratch) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    long next = top;
    for (int i = first; i < end; i++) {
      // The higher of the two with no branch, which would be mispredicted.
      long gap = segment.home(index.place(hashes[i])) - next;
      entries[i] = next + (gap & ~(gap >> 63));
      next = entries[i] + Entry.BYTES;
    }
    return next;
  }

  /** The first of the ascending hashes that lies in a later segment than {@code first}. */
  private static int endOfSegment(RowIndex index, long[] hashes, int first, int count) {
    long address = index.segmentOf(hashes[first]).address;
    int low = first + 1;
    int high = count;
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (index.segmentOf(hashes[middle]).address == address) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /** Stores records from {@code first} on in adjacent rows of one page, and returns how many. */
  private static int storeRun(Operation section, int first, Scratch scratch) {
    RowMap map = section.table.rows;
    int firstRow = map.pages.allocate();
    int rows = 1 + map.pages.allocateAfter(firstRow, section.count - first - 1);
    Object base = Memory.base(section.in);
    long record = Memory.offset(section.in) + section.valuesAt(first);
    for (int i = 0; i < rows; i++) {
      int stamp = Memory.getInt(base, record);
      Entry.set(scratch.entries[first + i], scratch.hashes[first + i], firstRow + i, stamp);
      record += Records.STAMP_BYTES;
      Memory.copyRow(base, record, null, map.pages.address(firstRow + i), map.rowBytes);
      record += map.rowBytes;
    }
    return rows;
  }

  /** Counts the new entries of the segment of {@code first}, and returns where they end. */
  private static int publishSegment(RowIndex index, int first, int count, Scratch scratch) {
    int end = endOfSegment(index, scratch.hashes, first, count);
    index.appended(index.segmentOf(scratch.hashes[first]), end - first, scratch.entries[end - 1]);
    return end;
  }
}
