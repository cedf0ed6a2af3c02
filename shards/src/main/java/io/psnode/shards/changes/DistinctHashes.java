package io.psnode.shards.changes;

/** A set of at most so many hashes, in the order in which they came. */
final class DistinctHashes {
  final long[] hashes;
  int size;

  /** Open addressing: a position in {@link #hashes} plus one, or 0 for an empty slot. */
  private final int[] slots;

  DistinctHashes(int capacity) {
    hashes = new long[capacity];
    slots = new int[4 * Integer.highestOneBit(capacity | 1)];
  }

  /** Returns false if the hash is new and the set is full. */
  boolean add(long hash) {
    int mask = slots.length - 1;
    int slot = (int) hash & mask;
    for (; slots[slot] != 0; slot = (slot + 1) & mask) {
      if (hashes[slots[slot] - 1] == hash) {
        return true;
      }
    }
    if (size == hashes.length) {
      return false;
    }
    hashes[size++] = hash;
    slots[slot] = size;
    return true;
  }
}
