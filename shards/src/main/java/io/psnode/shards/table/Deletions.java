package io.psnode.shards.table;

import io.psnode.shards.memory.Arena;
import java.util.ArrayDeque;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The keys recently deleted from a table, for incremental checkpoints. Each copy keeps its own, and
 * forgets the oldest beyond half the table's rows or when memory is short. An increment that would
 * need forgotten ones saves this shard of the table whole.
 */
public final class Deletions {
  private static final int PAGE_KEYS = 128;
  private static final int PAGE_BYTES = PAGE_KEYS * 2 * Long.BYTES;
  private static final int MIN_PAGES = 32;

  /** Pairs of tick and key. Pages only grow at their end, so a checkpoint can share them. */
  private final ArrayDeque<long[]> pages = new ArrayDeque<>(1);

  private final Arena arena;
  private int keysInLastPage = PAGE_KEYS;
  private long forgottenTick;

  Deletions(Arena arena) {
    this.arena = arena;
  }

  void add(long key, long tick, long tableRows) {
    if (keysInLastPage == PAGE_KEYS) {
      while (pages.size() >= Math.max(MIN_PAGES, tableRows / 2 / PAGE_KEYS)) {
        forgetOldestPage();
      }
      if (!arena.tryCharge(PAGE_BYTES, arena.newRowsLimit())) {
        forgetUpTo(tick);
        return;
      }
      pages.addLast(new long[2 * PAGE_KEYS]);
      keysInLastPage = 0;
    }
    pages.getLast()[2 * keysInLastPage] = tick;
    pages.getLast()[2 * keysInLastPage++ + 1] = key;
  }

  private void forgetOldestPage() {
    forgottenTick = pages.removeFirst()[2 * PAGE_KEYS - 2];
    arena.refund(PAGE_BYTES);
  }

  void forgetUpTo(long tick) {
    arena.refund(bytes());
    pages.clear();
    keysInLastPage = PAGE_KEYS;
    forgottenTick = tick;
  }

  long bytes() {
    return (long) pages.size() * PAGE_BYTES;
  }

  /** The keys deleted after {@code tick} and until now, to read later; null if some are unknown. */
  public @Nullable LongStream since(long tick) {
    if (tick < forgottenTick) {
      return null;
    }
    long[] last = pages.peekLast();
    List<long[]> frozen = pages.stream().map(page -> page == last ? page.clone() : page).toList();
    return frozen.stream()
        .flatMapToLong(
            page ->
                IntStream.range(0, PAGE_KEYS)
                    .filter(pair -> page[2 * pair] > tick)
                    .mapToLong(pair -> page[2 * pair + 1]));
  }
}
