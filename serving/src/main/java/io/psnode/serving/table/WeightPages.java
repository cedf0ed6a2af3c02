package io.psnode.serving.table;

import io.psnode.shards.kernel.VectorApi;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import java.util.Arrays;

/**
 * Numbered rows in pages of native memory. A page has its rows' weights with no gaps, so that a
 * search streams through them, and then their keys, lengths and scales. A row never moves: a freed
 * one is used again. {@link WeightTable} guards it.
 */
final class WeightPages {
  static final int NO_ROW = -1;

  /** The length of a row that holds nothing. Its key then numbers the next such row. */
  private static final float FREE = -1;

  private static final int MAX_PAGE_WEIGHTS = 1 << 14;
  private static final int MAX_PAGE_ROWS = 1 << 10;

  final int rowsPerPage;
  final int weightBytes;
  private final Arena arena;
  private final boolean scaled;
  private final int shift;
  private final long keysAt;
  private final long lengthsAt;
  private final long scalesAt;
  private final long pageBytes;
  private long[] pages = new long[1];
  private int pageCount;
  private int rowsUsed;
  private int firstFree = NO_ROW;

  WeightPages(Arena arena, WeightType type, int dim) {
    this.arena = arena;
    this.scaled = type.scaleBytes() > 0;
    this.rowsPerPage = Math.min(MAX_PAGE_ROWS, Integer.highestOneBit(MAX_PAGE_WEIGHTS / dim));
    this.shift = Integer.numberOfTrailingZeros(rowsPerPage);
    this.weightBytes = type.bytes * dim;
    // A search reads whole vectors, and so a little past the last row.
    this.keysAt = Arena.wholeLines((long) rowsPerPage * weightBytes + VectorApi.BYTES);
    this.lengthsAt = keysAt + (long) Long.BYTES * rowsPerPage;
    this.scalesAt = lengthsAt + (long) Float.BYTES * rowsPerPage;
    this.pageBytes = Arena.wholeLines(scalesAt + (long) type.scaleBytes() * rowsPerPage);
  }

  long bytes() {
    return pageCount * pageBytes;
  }

  long bytesFor(long rows) {
    return ((rows + rowsPerPage - 1) >> shift) * pageBytes;
  }

  /** No row from this number on has ever been used. */
  int rowsUsed() {
    return rowsUsed;
  }

  /** Returns {@link #NO_ROW} if the memory budget has no room. */
  int allocate(long key) {
    int row = firstFree;
    if (row != NO_ROW) {
      firstFree = (int) key(row);
    } else if (rowsUsed >> shift < pageCount || addPage()) {
      row = rowsUsed++;
    } else {
      return NO_ROW;
    }
    Memory.putLong(field(row, keysAt, Long.BYTES), key);
    return row;
  }

  private boolean addPage() {
    long page = arena.allocate(pageBytes, arena.budget());
    if (page != 0) {
      pages = pageCount < pages.length ? pages : Arrays.copyOf(pages, 2 * pageCount);
      pages[pageCount++] = page;
    }
    return page != 0;
  }

  void free(int row) {
    Memory.putLong(field(row, keysAt, Long.BYTES), firstFree);
    describe(row, FREE, 0);
    firstFree = row;
  }

  boolean isFree(int row) {
    return length(row) < 0;
  }

  void describe(int row, float length, float scale) {
    Memory.putFloat(field(row, lengthsAt, Float.BYTES), length);
    if (scaled) {
      Memory.putFloat(field(row, scalesAt, Float.BYTES), scale);
    }
  }

  long weights(int row) {
    return field(row, 0, weightBytes);
  }

  long key(int row) {
    return Memory.getLong(field(row, keysAt, Long.BYTES));
  }

  float length(int row) {
    return Memory.getFloat(field(row, lengthsAt, Float.BYTES));
  }

  /** The Euclidean lengths of rows of one page; negative for those that are free. */
  void lengths(int first, int count, float[] into) {
    Memory.copy(null, field(first, lengthsAt, Float.BYTES), into, Memory.FLOATS, 4 * count);
  }

  float scale(int row) {
    return scaled ? Memory.getFloat(field(row, scalesAt, Float.BYTES)) : 1;
  }

  private long field(int row, long start, int bytes) {
    return pages[row >>> shift] + start + (long) bytes * (row & (rowsPerPage - 1));
  }

  void freeAll() {
    while (pageCount > 0) {
      arena.free(pages[--pageCount], pageBytes);
    }
    rowsUsed = 0;
    firstFree = NO_ROW;
  }
}
