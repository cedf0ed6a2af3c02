package io.psnode.shards.index;

import io.psnode.shards.memory.Memory;

/**
 * One piece of a {@link RowIndex}: an array of {@link Entry} slots with linear probing, kept sorted
 * by hash. An entry lies at or after its home slot with no empty slot between. Nothing wraps
 * around: a tail takes the overflow, and the last slots stay empty.
 */
final class Segment {
  /** Always empty, so that a search can read this many slots at once. */
  static final int END_SLOTS = 4;

  private static final int LINEAR_PROBES = 16;

  final long address;
  final int slots;

  /** Homes lie among so many slots. The rest is the tail. */
  final int homes;

  /** How many leading bits of a place all its entries share. */
  final int depth;

  /**
   * The segment grows once it holds more entries. The threshold is jittered, so that segments do
   * not all grow in the same call.
   */
  final int growAboveCount;

  int count;

  /** New keys that the write numbered {@code plan} will bring. */
  int expected;

  long plan;

  /** No entry lies at or after this address. */
  long top;

  Segment(long address, int slots, int homes, int depth, double maxLoad) {
    this.address = address;
    this.slots = slots;
    this.homes = homes;
    this.depth = depth;
    this.growAboveCount = (int) (homes * maxLoad);
    for (long entry = address; entry < end(); entry += Entry.BYTES) {
      Entry.clear(entry);
    }
  }

  long bytes() {
    return (long) slots * Entry.BYTES;
  }

  long end() {
    return address + bytes();
  }

  long firstEndSlot() {
    return end() - END_SLOTS * Entry.BYTES;
  }

  /** A home starts a cache line, so that most searches end within that line. */
  long home(long place) {
    long slot = (((place << depth) >>> 32) * homes) >>> 32;
    return address + (slot * Entry.BYTES & -Memory.LINE_BYTES);
  }

  /** The first slot from {@code home} on that is empty or not below {@code order}. */
  long seek(long home, long order) {
    long entry = home;
    for (int probes = 0; probes < LINEAR_PROBES; probes++) {
      if (Entry.order(entry) >= order) {
        return entry;
      }
      entry += Entry.BYTES;
    }
    // Keys that arrive in hash order, as from a scan or a snapshot, pile up in one long run.
    if (top > entry && Entry.order(top - Entry.BYTES) < order) {
      return top;
    }
    long low = entry;
    long high = firstEndSlot();
    for (long stride = LINEAR_PROBES * Entry.BYTES; low + stride < high; stride *= 4) {
      if (Entry.order(low + stride) >= order) {
        high = low + stride;
      }
    }
    while (low < high) {
      long middle = low + (((high - low) / 2) & -Entry.BYTES);
      if (Entry.order(middle) < order) {
        low = middle + Entry.BYTES;
      } else {
        high = middle;
      }
    }
    return low;
  }

  int countBefore(long end) {
    int before = 0;
    for (long entry = address; entry < end; entry += Entry.BYTES) {
      before += Entry.occupancy(entry);
    }
    return before;
  }

  /** Shifts entries up to free the slot, unless that would fill an end slot. */
  boolean vacate(long entry) {
    long gap = entry;
    while (!Entry.isEmpty(gap)) {
      gap += Entry.BYTES;
    }
    if (gap == firstEndSlot()) {
      return false;
    }
    top = Math.max(top, gap + Entry.BYTES);
    if (gap > entry) {
      Memory.move(entry, entry + Entry.BYTES, gap - entry);
    }
    return true;
  }
}
