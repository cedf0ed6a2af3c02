package io.psnode.shards.table;

import io.psnode.shards.memory.Arena;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The keys recently deleted from a table, in order, for incremental checkpoints, exports and change
 * streams. Each copy forgets the oldest beyond half the table's rows, or when memory is short.
 * Whoever would need forgotten ones takes the table whole.
 */
public final class Deletions {
  private static final int PAGE_KEYS = 128;
  private static final int PAGE_BYTES = PAGE_KEYS * 2 * Long.BYTES;
  private static final int MIN_PAGES = 32;

  /** Pairs of tick and key. A page only grows at its end, so a frozen view can share its array. */
  public static final class Page {
    private final long[] pairs;
    private int size;

    /** With the page and all later ones, every deletion after this tick is known. */
    private final long knownAfter;

    public Page(long[] pairs, long knownAfter) {
      this(Arrays.copyOf(pairs, 2 * PAGE_KEYS), pairs.length / 2, knownAfter);
    }

    private Page(long[] pairs, int size, long knownAfter) {
      this.pairs = pairs;
      this.size = size;
      this.knownAfter = knownAfter;
    }

    public long[] pairs() {
      return Arrays.copyOf(pairs, 2 * size);
    }

    public long knownAfter() {
      return knownAfter;
    }

    private long lastTick() {
      return pairs[2 * size - 2];
    }

    private int countUpTo(long tick) {
      int count = size == 0 || lastTick() <= tick ? size : 0;
      while (count < size && pairs[2 * count] <= tick) {
        count++;
      }
      return count;
    }

    private Page frozen() {
      return new Page(pairs, size, knownAfter);
    }
  }

  private final ArrayDeque<Page> pages = new ArrayDeque<>(1);
  private final Arena arena;
  private long forgottenTick;

  /** Whether another copy's pages still join up with the oldest here. */
  private boolean inheriting;

  Deletions(Arena arena) {
    this.arena = arena;
  }

  /** {@code limit} is how much of the arena may be in use. */
  void add(long key, long tick, long tableRows, long limit) {
    if (pages.isEmpty() || pages.getLast().size == PAGE_KEYS) {
      while (pages.size() >= Math.max(MIN_PAGES, tableRows / 2 / PAGE_KEYS)) {
        forgetOldestPage();
      }
      while (!arena.tryCharge(PAGE_BYTES, limit)) {
        if (pages.isEmpty()) {
          forgetUpTo(tick);
          return;
        }
        forgetOldestPage();
      }
      long knownAfter = pages.isEmpty() ? forgottenTick : pages.getLast().lastTick();
      pages.addLast(new Page(new long[2 * PAGE_KEYS], 0, knownAfter));
    }
    Page last = pages.getLast();
    last.pairs[2 * last.size] = tick;
    last.pairs[2 * last.size++ + 1] = key;
  }

  /** Forgets the oldest for as long as more than {@code limit} of the arena is in use. */
  void shrinkTo(long limit) {
    while (!pages.isEmpty() && arena.used() > limit) {
      forgetOldestPage();
    }
  }

  private void forgetOldestPage() {
    forgottenTick = Math.max(forgottenTick, pages.removeFirst().lastTick());
    inheriting = false;
    arena.refund(PAGE_BYTES);
  }

  void forgetUpTo(long tick) {
    arena.refund(bytes());
    pages.clear();
    forgottenTick = tick;
    inheriting = false;
  }

  long bytes() {
    return (long) pages.size() * PAGE_BYTES;
  }

  /** Whether every deletion after this tick is known. */
  public boolean knownAfter(long tick) {
    return tick >= forgottenTick;
  }

  /** The keys deleted after {@code tick} and until now, to read later; null if some are unknown. */
  public @Nullable LongStream since(long tick) {
    if (!knownAfter(tick)) {
      return null;
    }
    return pagesAfter(tick).stream()
        .flatMapToLong(
            page ->
                IntStream.range(page.countUpTo(tick), page.size)
                    .mapToLong(pair -> page.pairs[2 * pair + 1]));
  }

  /** How many deletions there were in the ticks {@code (after, upTo]}. */
  public long count(long after, long upTo) {
    long count = 0;
    for (Page page : pagesAfter(after)) {
      count += page.countUpTo(upTo) - page.countUpTo(after);
    }
    return count;
  }

  /** The keys of {@code count} deletions after a tick, once {@code skip} of them are passed. */
  public long[] list(long after, long skip, int count) {
    long[] keys = new long[count];
    int listed = 0;
    long toSkip = skip;
    for (Iterator<Page> later = pagesAfter(after).iterator(); listed < count; ) {
      Page page = later.next();
      long first = page.countUpTo(after) + toSkip;
      toSkip = Math.max(0, first - page.size);
      for (long pair = first; pair < page.size && listed < count; pair++) {
        keys[listed++] = page.pairs[2 * (int) pair + 1];
      }
    }
    return keys;
  }

  private List<Page> pagesAfter(long tick) {
    List<Page> later = new ArrayList<>();
    for (Iterator<Page> newest = pages.descendingIterator(); newest.hasNext(); ) {
      Page page = newest.next();
      if (page.lastTick() <= tick) {
        break;
      }
      later.add(page.frozen());
    }
    Collections.reverse(later);
    return later;
  }

  /** What a new copy should {@link #inherit}, the newest first. An empty page ends it. */
  public List<Page> history() {
    List<Page> history = new ArrayList<>();
    for (Page page : pagesAfter(forgottenTick)) {
      history.add(new Page(page.pairs, page.size, Math.max(page.knownAfter, forgottenTick)));
    }
    Collections.reverse(history);
    history.add(new Page(new long[0], 0, forgottenTick));
    return history;
  }

  /** Starts a new copy at this tick, with the earlier deletions still to come. */
  void startAt(long tick) {
    forgetUpTo(tick);
    inheriting = true;
  }

  /** Takes the next page of another copy's {@link #history}, as far as memory allows. */
  void inherit(Page older, long limit) {
    inheriting = inheriting && (older.size == 0 || arena.tryCharge(PAGE_BYTES, limit));
    if (inheriting) {
      forgottenTick = older.knownAfter;
      if (older.size > 0) {
        pages.addFirst(older);
      }
    }
  }
}
