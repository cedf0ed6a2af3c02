package io.psnode.shards.store;

import io.psnode.api.internal.Section;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.IndexMerge;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowMap;
import io.psnode.shards.table.Table;

/**
 * The fast path for loading {@link Records} whose keys are all new. Their rows go side by side, and
 * those in hash order, as most of a snapshot's are, join the index by an {@link IndexMerge}. The
 * result is that of a {@link Write}, which takes every section that this declines.
 */
final class BulkLoad {
  private BulkLoad() {}

  /** Stores the whole section within {@code limit}, or returns false with no row changed. */
  static boolean tryLoad(ParsedSection section, long limit, Scratch scratch) {
    if (section.element != Section.FLOAT32) {
      return false;
    }
    Table table = section.table;
    RowIndex index = table.rows.index;
    int count = section.count;
    scratch.reserveKeys(count);
    section.hashKeys(0, count, scratch.hashes, 0);
    index.presize(Records.expectedRows(section.in, section.at), limit);
    IndexMerge merge = IndexMerge.get();
    boolean merges =
        index.hasSegments() && ascend(scratch.hashes, count) && merge.plan(index, count, scratch);
    if (!(merges || makeRoomForEach(index, count, limit, scratch))
        || !table.rows.pages.reserve(count, limit)) {
      return false;
    }
    table.step = Math.max(table.step, section.step());
    table.evictionQueue.reset();
    table.sweeper.reset();
    for (int first = 0; first < count; ) {
      int firstRow = table.rows.pages.allocate();
      int rows = 1 + table.rows.pages.allocateAfter(firstRow, count - first - 1);
      copyRows(section, first, firstRow, rows);
      if (merges) {
        fillSlots(section, first, firstRow, rows, scratch);
      } else {
        insertEach(section, first, firstRow, rows, scratch);
      }
      first += rows;
    }
    if (merges) {
      merge.finish(index, count, scratch);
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

  /** Returns false unless the hashes all differ, are all absent, and fit. */
  private static boolean makeRoomForEach(RowIndex index, int count, long limit, Scratch scratch) {
    if (scratch.collect(0, count) >= 0 || index.findAll(scratch, 0, count) < count) {
      return false;
    }
    index.startPlan();
    for (int i = 0; i < count; i++) {
      if (!index.expect(scratch.hashes[i], limit)) {
        return false;
      }
    }
    return true;
  }

  private static void copyRows(ParsedSection section, int first, int firstRow, int rows) {
    RowMap map = section.table.rows;
    Object base = Memory.base(section.in);
    long from = Memory.offset(section.in) + section.valuesAt(first) + Records.STAMP_BYTES;
    long to = map.pages.address(firstRow);
    int bytes = map.rowBytes;
    int stride = map.pages.strideBytes;
    for (int i = 0; i < rows; i++, from += Records.STAMP_BYTES + bytes, to += stride) {
      Memory.copyRow(base, from, null, to, bytes);
    }
  }

  private static void fillSlots(
      ParsedSection section, int first, int firstRow, int rows, Scratch scratch) {
    Object base = Memory.base(section.in);
    long stamp = Memory.offset(section.in) + section.valuesAt(first);
    int recordBytes = Float.BYTES * section.width;
    long[] entries = scratch.entries;
    long[] hashes = scratch.hashes;
    for (int i = first; i < first + rows; i++, stamp += recordBytes) {
      Entry.set(entries[i], hashes[i], firstRow + i - first, Memory.getInt(base, stamp));
    }
  }

  private static void insertEach(
      ParsedSection section, int first, int firstRow, int rows, Scratch scratch) {
    for (int i = first; i < first + rows; i++) {
      int stamp = section.in.getInt(section.valuesAt(i));
      section.table.rows.index.insert(scratch.hashes[i], firstRow + i - first, stamp);
    }
  }
}
