package io.psnode.shards.table;

import io.psnode.shards.index.Entry;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.rows.RowMap;
import java.util.Arrays;
import java.util.function.LongPredicate;
import java.util.stream.LongStream;

/**
 * Picks the least recently written rows, ties going to the lower hash. Linking rows into a list
 * would cost every push more misses, so one pass over the index queues the oldest sixteenth. Writes
 * only make rows younger, so the choice is exact whenever the queue was filled.
 */
public final class EvictionQueue {
  private static final int SAMPLE_ROWS = 1_024;

  private final RowMap rows;
  private long[] hashes = {};
  private int[] stamps = {};
  private int next;

  EvictionQueue(RowMap rows) {
    this.rows = rows;
  }

  /** The hash of the next victim. Some row must exist that is not {@code spared}. */
  long next(LongPredicate spared) {
    long hash = peek(spared);
    next++;
    return hash;
  }

  /** Like {@link #next}, but the row stays in the queue. */
  long peek(LongPredicate spared) {
    while (true) {
      for (; next < hashes.length; next++) {
        long entry = rows.index.find(hashes[next]);
        if (entry != 0 && Entry.stamp(entry) == stamps[next] && !spared.test(hashes[next])) {
          return hashes[next];
        }
      }
      refill(spared);
    }
  }

  /**
   * Call it after rows were loaded, since they keep their old stamps and the queue may have missed
   * some.
   */
  public void reset() {
    next = hashes.length;
  }

  private void refill(LongPredicate spared) {
    int threshold = thresholdAge(spared);
    LongStream.Builder chosen = LongStream.builder();
    long[] tiesLeft = {Math.max(SAMPLE_ROWS, rows.size() / 16)};
    rows.forEach(
        entry -> {
          int age = rows.age(entry);
          if (age >= threshold
              && !spared.test(Entry.hash(entry))
              && (age > threshold || tiesLeft[0]-- > 0)) {
            chosen.add(entry);
          }
        });
    long[] entries = chosen.build().toArray();
    long[] ranking = new long[entries.length];
    Arrays.setAll(ranking, i -> ((long) -rows.age(entries[i]) << 32) | i);
    Arrays.sort(ranking);
    hashes = new long[entries.length];
    stamps = new int[entries.length];
    for (int i = 0; i < entries.length; i++) {
      hashes[i] = Entry.hash(entries[(int) ranking[i]]);
      stamps[i] = Entry.stamp(entries[(int) ranking[i]]);
    }
    next = 0;
  }

  /** The first rows in hash order are a random sample. */
  private int thresholdAge(LongPredicate spared) {
    int[] ages = new int[SAMPLE_ROWS];
    int sampled = 0;
    IndexWalk walk = new IndexWalk(rows.index, rows.index.firstHash());
    while (sampled < SAMPLE_ROWS && !walk.ended()) {
      int count = walk.next();
      for (int i = 0; i < count && sampled < SAMPLE_ROWS; i++) {
        if (!spared.test(Entry.hash(walk.entries[i]))) {
          ages[sampled++] = rows.age(walk.entries[i]);
        }
      }
    }
    Arrays.sort(ages, 0, sampled);
    return ages[sampled - 1 - sampled / 16];
  }
}
