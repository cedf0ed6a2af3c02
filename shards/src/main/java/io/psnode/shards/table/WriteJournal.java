package io.psnode.shards.table;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The hashes that a table's latest writes named, kept only while a change stream reads it. It is a
 * cache: the rows' stamps say the same, but finding them takes a pass over the whole index.
 */
public final class WriteJournal {
  /** What an entry's objects take, counted in hashes. */
  private static final int ENTRY_OVERHEAD = 8;

  private static final int MIN_HASHES = 64;

  @SuppressWarnings("ArrayRecordComponent")
  private record Written(long tick, long[] hashes) {}

  private final ArrayDeque<Written> writes = new ArrayDeque<>();
  private long forgottenTick;
  private long size;
  private long maxHashes;

  /** Ticks of the shard's clock since it was last read. */
  public int idleTicks;

  public WriteJournal(long tick) {
    this.forgottenTick = tick;
  }

  /** Beyond a quarter of the table's rows, the pass over the index is the cheaper way. */
  public void add(long tick, long[] hashes, int from, int count, long tableRows) {
    long limit = Math.min(maxHashes, Math.max(MIN_HASHES, tableRows / 4));
    trimTo(limit - count - ENTRY_OVERHEAD);
    if (count + ENTRY_OVERHEAD > limit) {
      forgottenTick = tick;
    } else {
      writes.add(new Written(tick, Arrays.copyOfRange(hashes, from, from + count)));
      size += count + ENTRY_OVERHEAD;
    }
  }

  /** Sets this journal's share of the memory for all of them. */
  public void limitTo(long hashes) {
    maxHashes = hashes;
    trimTo(hashes);
  }

  private void trimTo(long hashes) {
    while (size > hashes && !writes.isEmpty()) {
      Written oldest = writes.removeFirst();
      size -= oldest.hashes().length + ENTRY_OVERHEAD;
      forgottenTick = oldest.tick();
    }
  }

  /** The hashes of each write in the ticks {@code (after, upTo]}; null if some are unknown. */
  public @Nullable List<long[]> between(long after, long upTo) {
    if (after < forgottenTick) {
      return null;
    }
    List<long[]> found = new ArrayList<>();
    for (Iterator<Written> newest = writes.descendingIterator(); newest.hasNext(); ) {
      Written write = newest.next();
      if (write.tick() <= after) {
        break;
      } else if (write.tick() <= upTo) {
        found.add(write.hashes());
      }
    }
    return found;
  }
}
