package io.psnode.shards.rows;

import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import java.util.Arrays;
import java.util.BitSet;

/**
 * Hands out rows of one size from pages. A row's number is its page and its slot in that page. New
 * rows go to the lowest page with room, so that the high pages of a shrinking table run empty. The
 * first page starts at one row and doubles, so that a small table stays small.
 */
public final class RowPages {
  private static final int MIN_PAGE_ROWS = 16;
  private static final int NONE = -1;

  private static final class Page {
    int capacity;
    int live;

    /** Slots from here on were never used. */
    int untouched;

    /** The head of a list of freed slots, each of which holds the next. */
    int freed = NONE;
  }

  private final Arena arena;
  public final int strideBytes;
  private final long pageBytes;
  private final int pageRows;
  private final int slotBits;
  private final BitSet withRoom = new BitSet();
  private long[] addresses = {};
  private Page[] pages = {};
  private int firstUnallocated;

  /** No lower page has room, so a search need not pass over all of a large table's. */
  private int fullBelow;

  private long capacity;
  private long live;
  private long bytes;

  RowPages(Arena arena, int rowBytes) {
    this.arena = arena;
    this.strideBytes = strideOf(rowBytes);
    this.pageBytes = pageBytesOf(strideBytes);
    this.pageRows = (int) (pageBytes / strideBytes);
    this.slotBits = Integer.SIZE - Integer.numberOfLeadingZeros(pageRows - 1);
  }

  private static int strideOf(int rowBytes) {
    int aligned = (int) Arena.wholeLines(rowBytes);
    return aligned - rowBytes <= rowBytes / 8 ? aligned : rowBytes;
  }

  private static long pageBytesOf(int strideBytes) {
    return Arena.wholeUnits((long) MIN_PAGE_ROWS * strideBytes);
  }

  /** The most memory that the pages of so many rows take, with no gaps among them. */
  public static long bytesFor(long rows, int rowBytes) {
    int stride = strideOf(rowBytes);
    long page = pageBytesOf(stride);
    long rowsInPage = page / stride;
    return 2 * rows < rowsInPage
        ? Arena.wholeLines(2 * rows * stride)
        : (rows + rowsInPage - 1) / rowsInPage * page;
  }

  public long address(int row) {
    return addresses[row >>> slotBits] + (long) (row & ((1 << slotBits) - 1)) * strideBytes;
  }

  long bytes() {
    return bytes;
  }

  long freeRows() {
    return capacity - live;
  }

  /** Whether moving rows together would free a worthwhile number of pages. */
  public boolean isSparse() {
    return freeRows() > Math.max(2L * pageRows, live / 4);
  }

  /** Adds pages until so many rows are free, within the limit. This may move the first page. */
  public boolean reserve(long rows, long limit) {
    while (freeRows() < rows) {
      if (!grow(limit)) {
        return false;
      }
    }
    return true;
  }

  public int allocate() {
    if (!reserve(1, Arena.NO_LIMIT)) {
      throw new IllegalStateException("a table has run out of row numbers at " + live + " rows");
    }
    int number = lowestWithRoom();
    Page page = pages[number];
    int row = number << slotBits;
    if (page.freed == NONE) {
      row |= page.untouched++;
    } else {
      row |= page.freed;
      page.freed = Memory.getInt(address(row));
    }
    live++;
    if (++page.live == page.capacity) {
      withRoom.clear(number);
    }
    return row;
  }

  /** Takes up to {@code wanted} never used rows that directly follow one, and returns how many. */
  public int allocateAfter(int row, int wanted) {
    Page page = pages[row >>> slotBits];
    if (page.untouched != (row & ((1 << slotBits) - 1)) + 1) {
      return 0;
    }
    int taken = Math.min(wanted, page.capacity - page.untouched);
    page.untouched += taken;
    page.live += taken;
    live += taken;
    withRoom.set(row >>> slotBits, page.live < page.capacity);
    return taken;
  }

  void free(int row) {
    Page page = pages[row >>> slotBits];
    Memory.putInt(address(row), page.freed);
    page.freed = row & ((1 << slotBits) - 1);
    page.live--;
    live--;
    markRoom(row >>> slotBits);
  }

  private void markRoom(int number) {
    withRoom.set(number);
    fullBelow = Math.min(fullBelow, number);
  }

  /** The page that takes the next row, or -1. */
  private int lowestWithRoom() {
    int number = withRoom.nextSetBit(fullBelow);
    fullBelow = Math.max(fullBelow, number);
    return number;
  }

  /** Moves a row to a lower page, if one has room, and returns its number. */
  public int lower(int row) {
    int lowest = lowestWithRoom();
    if (lowest < 0 || lowest >= row >>> slotBits) {
      return row;
    }
    int moved = allocate();
    Memory.move(address(row), address(moved), strideBytes);
    free(row);
    return moved;
  }

  public void releaseEmptyPages() {
    for (int number = withRoom.nextSetBit(0); number >= 0; ) {
      if (pages[number].live == 0) {
        release(number);
      }
      number = withRoom.nextSetBit(number + 1);
    }
  }

  void clear() {
    for (int number = 0; number < pages.length; number++) {
      if (addresses[number] != 0) {
        release(number);
      }
    }
    live = 0;
  }

  private void release(int number) {
    long size = bytesOf(pages[number].capacity);
    arena.free(addresses[number], size);
    bytes -= size;
    capacity -= pages[number].capacity;
    addresses[number] = 0;
    withRoom.clear(number);
    firstUnallocated = Math.min(firstUnallocated, number);
  }

  private long bytesOf(int rows) {
    return rows == pageRows ? pageBytes : Arena.wholeLines((long) rows * strideBytes);
  }

  private boolean grow(long limit) {
    if (addresses.length > 0 && addresses[0] != 0 && pages[0].capacity < pageRows) {
      return doubleFirstPage(limit);
    }
    while (firstUnallocated < addresses.length && addresses[firstUnallocated] != 0) {
      firstUnallocated++;
    }
    int number = firstUnallocated;
    int rows = number == 0 ? 1 : pageRows;
    long address =
        number > Integer.MAX_VALUE >>> slotBits ? 0 : arena.allocate(bytesOf(rows), limit);
    if (address == 0) {
      return false;
    }
    if (number == pages.length) {
      pages = Arrays.copyOf(pages, 2 * number + 1);
      addresses = Arrays.copyOf(addresses, pages.length);
    }
    pages[number] = new Page();
    adopt(number, address, rows);
    return true;
  }

  private boolean doubleFirstPage(long limit) {
    int oldRows = pages[0].capacity;
    int rows = Math.min(pageRows, 2 * oldRows);
    long address = arena.allocate(bytesOf(rows), limit);
    if (address == 0) {
      return false;
    }
    Memory.move(addresses[0], address, (long) oldRows * strideBytes);
    release(0);
    adopt(0, address, rows);
    return true;
  }

  private void adopt(int number, long address, int rows) {
    addresses[number] = address;
    pages[number].capacity = rows;
    capacity += rows;
    bytes += bytesOf(rows);
    markRoom(number);
  }
}
