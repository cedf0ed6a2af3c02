package io.psnode.shards.memory;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.LongConsumer;
import java.util.function.Predicate;

/**
 * Pre-faults the huge pages of {@link Regions} that no block has used yet. A first touch can take
 * many milliseconds, when Linux must compact memory or a virtual machine must get it from its host.
 * So while blocks keep reaching fresh pages, a thread fetches the next few. When that stops, it
 * gives them back and ends. Thread-safe.
 */
final class FreshPages {
  /** An index grows in bursts, since its segments fill up at about the same time. */
  static final int MAX_LEAD_PAGES = 32;

  private final Runnable addMore;
  private final LongConsumer fetch;
  private final Duration idleTimeout;
  private final Duration longestPause;

  // Both in the order in which blocks will reach them.
  private final Deque<Long> fetched = new ArrayDeque<>();
  private final Deque<Long> unfetched = new ArrayDeque<>();

  /** Grows with each page that is reached, so that slow growth wastes little. 0 with no thread. */
  private int leadPages;

  private boolean reached;
  private boolean fetching;
  private long noPauseUntil = System.nanoTime();

  /** {@code addMore} may call {@link #add}, and runs without this object's lock. */
  FreshPages(Runnable addMore, LongConsumer fetch, Duration idleTimeout, Duration longestPause) {
    this.addMore = addMore;
    this.fetch = fetch;
    this.idleTimeout = idleTimeout;
    this.longestPause = longestPause;
  }

  /** Takes in a new region that starts on a huge page. */
  synchronized void add(long start, long bytes) {
    for (long page = start; page + HugePages.BYTES <= start + bytes; page += HugePages.BYTES) {
      unfetched.add(page);
    }
  }

  /**
   * Waits for the page that is being fetched, if blocks are catching up with it. Where the system
   * is slower than the tables' growth, many pushes then wait a little, and none for a whole burst.
   */
  @SuppressWarnings("WaitNotInLoop") // Waking early only shortens the pause.
  synchronized void pace() {
    boolean catchingUp = leadPages == MAX_LEAD_PAGES && fetched.size() < MAX_LEAD_PAGES * 3 / 4;
    if (!fetching || !catchingUp || System.nanoTime() - noPauseUntil < 0) {
      return;
    }
    try {
      wait(longestPause.toMillis());
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
    noPauseUntil = System.nanoTime() + longestPause.toNanos() / 2;
  }

  /** Must come before the first write to a block, which giving its page back would erase. */
  synchronized void reach(long address, long bytes) {
    if (!forget(address, bytes)) {
      return;
    }
    if (leadPages == 0) {
      Thread thread = new Thread(this::keepAhead, "ps-node-fresh-pages");
      thread.setDaemon(true);
      thread.start();
    }
    leadPages = Math.min(MAX_LEAD_PAGES, 2 * leadPages + 1);
    reached = true;
    notifyAll();
  }

  /** Must come before a region is freed. Returns whether the range met a fresh page. */
  synchronized boolean forget(long address, long bytes) {
    Predicate<Long> met = page -> page < address + bytes && address < page + HugePages.BYTES;
    boolean metFetched = fetched.removeIf(met);
    return unfetched.removeIf(met) || metFetched;
  }

  private void keepAhead() {
    while (awaitReach()) {
      while (isBehind()) {
        if (!fetchNext()) {
          addMore.run();
          if (!fetchNext()) {
            break;
          }
        }
      }
    }
  }

  /**
   * Returns false once no fresh page has been reached for the idle timeout, and the fetched pages
   * have gone back.
   */
  @SuppressWarnings("WaitNotInLoop") // Waking early only ends the thread early.
  private synchronized boolean awaitReach() {
    try {
      if (!reached) {
        wait(idleTimeout.toMillis());
      }
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
    if (reached) {
      reached = false;
      return true;
    }
    while (!fetched.isEmpty()) {
      long page = fetched.removeLast();
      HugePages.discard(page);
      unfetched.addFirst(page);
    }
    leadPages = 0;
    return false;
  }

  private synchronized boolean isBehind() {
    return fetched.size() < leadPages;
  }

  private boolean fetchNext() {
    long page;
    synchronized (this) {
      if (unfetched.isEmpty()) {
        return false;
      }
      page = unfetched.remove();
      fetched.add(page);
      fetching = true;
    }
    fetch.accept(page);
    synchronized (this) {
      fetching = false;
      notifyAll();
    }
    return true;
  }
}
