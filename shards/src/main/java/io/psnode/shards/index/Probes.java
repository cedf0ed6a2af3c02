package io.psnode.shards.index;

/** Searches for a stage of keys at once, in rounds, so that their cache misses overlap. */
final class Probes {
  private static final int ROUNDS = 8;

  private Probes() {}

  /** Moves each of the scratch's entries from its home toward its hash. Nearly all arrive. */
  static void advance(Scratch scratch, int from, int to) {
    int open = probeHomes(scratch, from, to);
    for (int round = 1; round < ROUNDS && open > 0; round++) {
      open = probeFurther(scratch, open);
    }
  }

  /** Fetches those of the scratch's entries that are not 0. */
  static void touch(Scratch scratch, int from, int to) {
    long[] entries = scratch.entries;
    int touched = 0;
    for (int i = from; i < to; i++) {
      if (entries[i] != 0) {
        touched += Entry.row(entries[i]);
      }
    }
    scratch.sink = touched;
  }

  /** The first of these positions whose entry is 0 or does not hold its hash, or {@code to}. */
  static int firstMismatch(long[] hashes, long[] entries, int from, int to) {
    for (int i = from; i < to; i++) {
      if (entries[i] == 0 || !Entry.holds(entries[i], hashes[i])) {
        return i;
      }
    }
    return to;
  }

  /**
   * Looks at one cache line for each key, and returns how many keys lie further on. Those wait for
   * the next round, so that their next cache lines are fetched together too.
   */
  private static int probeHomes(Scratch scratch, int from, int to) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    int[] unresolved = scratch.unresolved;
    int touched = 0;
    for (int i = from; i < to; i++) {
      touched += Entry.row(entries[i]);
    }
    scratch.sink = touched;
    int open = 0;
    for (int i = from; i < to; i++) {
      unresolved[open] = i;
      open += passLower(hashes[i], entries, i);
    }
    return open;
  }

  private static int probeFurther(Scratch scratch, int count) {
    long[] hashes = scratch.hashes;
    long[] entries = scratch.entries;
    int[] unresolved = scratch.unresolved;
    int touched = 0;
    for (int n = 0; n < count; n++) {
      touched += Entry.row(entries[unresolved[n]]);
    }
    scratch.sink = touched;
    int open = 0;
    for (int n = 0; n < count; n++) {
      int i = unresolved[n];
      unresolved[open] = i;
      open += passLower(hashes[i], entries, i);
    }
    return open;
  }

  /** Moves past up to four lower entries. Returns 1 if all four were lower, and otherwise 0. */
  private static int passLower(long hash, long[] entries, int i) {
    long entry = entries[i];
    long lower = countLower(entry, Entry.orderOf(hash));
    entries[i] = entry + lower * Entry.BYTES;
    return (int) lower >> 2;
  }

  /** Counts the lower entries among four with no branch, which would be mispredicted. */
  private static long countLower(long entry, long order) {
    long half = order >> 1;
    return (((Entry.order(entry) >> 1) - half) >>> 63)
        + (((Entry.order(entry + Entry.BYTES) >> 1) - half) >>> 63)
        + (((Entry.order(entry + 2 * Entry.BYTES) >> 1) - half) >>> 63)
        + (((Entry.order(entry + 3 * Entry.BYTES) >> 1) - half) >>> 63);
  }
}
