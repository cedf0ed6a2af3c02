package io.psnode.shards.index;

/**
 * Finds slots for ascending new hashes in one pass over each segment, with no search for any of
 * them. Entries that lie among them are held aside and move up. {@link #plan} changes nothing.
 */
public final class IndexMerge {
  private static final int MAX_HELD = 8_192;

  /** How far past the last new hash entries may have to move. */
  private static final int SLACK_BYTES = 256 * Entry.BYTES;

  private static final ThreadLocal<IndexMerge> OF_THREAD = ThreadLocal.withInitial(IndexMerge::new);

  // For each held entry: what it holds, and its new slot.
  private final long[] orders = new long[MAX_HELD + 1];
  private final int[] rows = new int[MAX_HELD + 1];
  private final int[] stamps = new int[MAX_HELD + 1];
  private final long[] targets = new long[MAX_HELD + 1];
  private int held;

  public static IndexMerge get() {
    return OF_THREAD.get();
  }

  /**
   * Leaves a slot for each hash in {@code scratch}. Returns false if one may be present, if a
   * segment would have to grow, or if too many entries lie among them.
   */
  public boolean plan(RowIndex index, int count, Scratch scratch) {
    held = 0;
    for (int first = 0; first < count; ) {
      int end = endOfSegment(index, scratch.hashes, first, count);
      if (!planSegment(index, first, end, scratch)) {
        return false;
      }
      first = end;
    }
    return true;
  }

  /** Call it once the planned slots are filled. Entries only move up, so none leaves a gap. */
  public void finish(RowIndex index, int count, Scratch scratch) {
    for (int i = 0; i < held; i++) {
      Entry.set(targets[i], orders[i] ^ Long.MIN_VALUE, rows[i], stamps[i]);
    }
    for (int first = 0; first < count; ) {
      int end = endOfSegment(index, scratch.hashes, first, count);
      Segment segment = index.segmentOf(scratch.hashes[first]);
      long top = Math.max(segment.top, scratch.entries[end - 1]);
      while (!Entry.isEmpty(top)) {
        top += Entry.BYTES;
      }
      index.merged(segment, end - first, top);
      first = end;
    }
  }

  private boolean planSegment(RowIndex index, int first, int end, Scratch scratch) {
    Segment segment = index.segmentOf(scratch.hashes[first]);
    if (segment.count + end - first > segment.growAboveCount) {
      return false;
    }
    long start = index.seek(scratch.hashes[first]);
    long bound =
        Math.min(index.seek(scratch.hashes[end - 1]) + SLACK_BYTES, segment.firstEndSlot());
    int firstHeld = held;
    if (!hold(start, Math.min(bound, segment.top))) {
      return false;
    }
    long top =
        held == firstHeld
            ? placeAlone(index, start, first, end, scratch)
            : place(index, start, first, end, firstHeld, scratch);
    return top <= (bound < segment.top ? bound : segment.firstEndSlot());
  }

  private boolean hold(long from, long to) {
    int count = held;
    for (long entry = from; entry < to && count < MAX_HELD; entry += Entry.BYTES) {
      orders[count] = Entry.order(entry);
      rows[count] = Entry.row(entry);
      stamps[count] = Entry.stamp(entry);
      count += ~rows[count] >>> 31;
    }
    orders[count] = Long.MAX_VALUE;
    held = count;
    return count < MAX_HELD;
  }

  /**
   * Gives new and held entries, in order, their home or else the slot after the last one. Returns
   * where they end, or the highest address if two may be equal. Branches would be mispredicted.
   */
  private long place(
      RowIndex index, long start, int first, int end, int firstHeld, Scratch scratch) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    Segment segment = index.segmentOf(hashes[first]);
    long next = start;
    int old = firstHeld;
    for (int i = first; i < end; next += Entry.BYTES) {
      long order = Entry.orderOf(hashes[i]);
      long difference = (order >> 1) - (orders[old] >> 1);
      if (difference == 0) {
        return Long.MAX_VALUE;
      }
      long newIsLower = difference >> 63;
      long lower = (order & newIsLower) | (orders[old] & ~newIsLower);
      long gap = segment.home(index.place(lower ^ Long.MIN_VALUE)) - next;
      next += gap & ~(gap >> 63);
      // The higher one's slot is overwritten in its turn.
      entries[i] = next;
      targets[old] = next;
      i -= (int) newIsLower;
      old += 1 + (int) newIsLower;
    }
    for (; old < held; old++, next += Entry.BYTES) {
      next = Math.max(next, segment.home(index.place(orders[old] ^ Long.MIN_VALUE)));
      targets[old] = next;
    }
    return next;
  }

  /** The same where nothing is held, which takes half the time. */
  private static long placeAlone(RowIndex index, long start, int first, int end, Scratch scratch) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    Segment segment = index.segmentOf(hashes[first]);
    long next = start;
    for (int i = first; i < end; i++, next += Entry.BYTES) {
      long gap = segment.home(index.place(hashes[i])) - next;
      next += gap & ~(gap >> 63);
      entries[i] = next;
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
}
