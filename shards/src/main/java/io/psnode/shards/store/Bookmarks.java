package io.psnode.shards.store;

import io.psnode.shards.index.RowIndex;
import io.psnode.shards.index.Scratch;
import java.util.Arrays;

/**
 * A cache of the index entries that a store's last pulls found. A push mostly names the keys of a
 * pull shortly before, and can then skip the index search. A bookmark is only a hint: each entry is
 * checked.
 */
final class Bookmarks {
  /** Fewer keys would not repay the search for their bookmark. */
  private static final int MIN_KEYS = 16;

  private static final int MAX_KEYS = 8_192;
  private static final int MAX_MARKS = 64;

  private static final class Mark {
    long generation;
    int start;
    int count;
  }

  private long[] entries = {};
  private int usedEntries;

  /** The sum of each mark's hashes, apart from the marks so that a search reads little. */
  private final long[] hashSums = new long[MAX_MARKS];

  private final Mark[] marks = new Mark[MAX_MARKS];
  private int markCount;

  /** Keeps one stage of a pull's entries. The stages come in order, and {@link #end} follows. */
  void keep(ParsedSection pull, int first, int count, Scratch scratch) {
    if (!fits(pull)) {
      return;
    }
    if (first == 0) {
      makeRoom(pull.count);
      hashSums[markCount] = 0;
    }
    hashSums[markCount] += sum(scratch.hashes, 0, count);
    System.arraycopy(scratch.entries, 0, entries, usedEntries + first, count);
  }

  /** Absent keys are searched again one by one, which is slow if they are many. */
  void end(ParsedSection pull, int missing) {
    if (!fits(pull) || missing > pull.count / 8) {
      return;
    }
    if (marks[markCount] == null) {
      marks[markCount] = new Mark();
    }
    Mark mark = marks[markCount++];
    mark.generation = pull.table.rows.index.generation();
    mark.start = usedEntries;
    mark.count = pull.count;
    usedEntries += pull.count;
  }

  /** Finds the keys of a valid write, if it has a bookmark, which is then spent. */
  void recall(ParsedSection write, Scratch scratch) {
    if (!fits(write)) {
      return;
    }
    RowIndex index = write.table.mapOf(write.op).index;
    int to = write.firstKey + write.count;
    long hashSum = sum(scratch.hashes, write.firstKey, to);
    for (int n = 0; n < markCount; n++) {
      if (hashSums[n] == hashSum
          && marks[n].count == write.count
          && marks[n].generation == index.generation()) {
        System.arraycopy(entries, marks[n].start, scratch.entries, write.firstKey, write.count);
        write.missing = index.findAgain(scratch, write.firstKey, to);
        write.indexVersion = index.version();
        remove(n);
        return;
      }
    }
  }

  private static long sum(long[] hashes, int from, int to) {
    long sum = 0;
    for (int i = from; i < to; i++) {
      sum += hashes[i];
    }
    return sum;
  }

  private static boolean fits(ParsedSection section) {
    return section.count >= MIN_KEYS && section.count <= MAX_KEYS;
  }

  private void makeRoom(int count) {
    if (markCount == MAX_MARKS || usedEntries + count > MAX_KEYS) {
      markCount = 0;
    }
    if (markCount == 0) {
      usedEntries = 0;
    }
    if (usedEntries + count > entries.length) {
      entries = Arrays.copyOf(entries, Math.min(MAX_KEYS, 2 * (usedEntries + count)));
    }
  }

  private void remove(int n) {
    Mark spent = marks[n];
    markCount--;
    hashSums[n] = hashSums[markCount];
    marks[n] = marks[markCount];
    marks[markCount] = spent;
  }
}
