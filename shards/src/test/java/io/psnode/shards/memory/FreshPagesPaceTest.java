package io.psnode.shards.memory;

import static io.psnode.shards.memory.FreshPages.MAX_LEAD_PAGES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Here the system supplies a page only when the test lets it. */
@Timeout(60)
class FreshPagesPaceTest {
  private static final long PAGE = HugePages.BYTES;
  private static final int PAGES = 100;
  private static final int PAGES_TO_FULL_LEAD = 6;
  private static final Duration ENDLESS = Duration.ofDays(1);

  private final Semaphore supply = new Semaphore(0);
  private final AtomicInteger fetchesBegun = new AtomicInteger();
  private FreshPages fresh;

  @AfterEach
  void endTheFetching() {
    fresh.forget(0, PAGES * PAGE);
    supply.release(PAGES);
  }

  @Test
  void aBlockThatCatchesUpWaitsForOnePageAndThoseRightAfterItDoNot() throws InterruptedException {
    reachPages(PAGES_TO_FULL_LEAD, ENDLESS);
    Thread taker = new Thread(fresh::pace);
    taker.start();
    await().until(() -> taker.getState() == Thread.State.TIMED_WAITING);
    supplyPages(1);
    taker.join();
    assertThat(pauses()).isFalse();
  }

  @Test
  void aPauseEndsThoughThePageNeverComes() {
    Duration longest = Duration.ofMillis(20);
    reachPages(PAGES_TO_FULL_LEAD, longest);
    long start = System.nanoTime();
    fresh.pace();
    assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(longest.dividedBy(2));
  }

  @Test
  void growthThatHasJustBegunDoesNotPause() {
    reachPages(1, ENDLESS);
    assertThat(pauses()).isFalse();
  }

  @Test
  void aGoodLeadDoesNotPause() {
    reachPages(PAGES_TO_FULL_LEAD, ENDLESS);
    supplyPages(MAX_LEAD_PAGES - 2);
    assertThat(pauses()).isFalse();
  }

  @Test
  void nothingPausesWhenNoPageIsLeftToFetch() {
    AtomicInteger askedForMore = new AtomicInteger();
    FreshPages pages = new FreshPages(askedForMore::incrementAndGet, page -> {}, ENDLESS, ENDLESS);
    fresh = pages;
    // The lock keeps the fetching thread out until every page is taken.
    synchronized (pages) {
      pages.add(0, PAGES_TO_FULL_LEAD * PAGE);
      for (int page = 0; page < PAGES_TO_FULL_LEAD; page++) {
        pages.reach(page * PAGE, 1);
      }
    }
    await().until(() -> askedForMore.get() > 0);
    assertThat(pauses()).isFalse();
  }

  /** Ends with the first page after these being fetched. */
  private void reachPages(int count, Duration longestPause) {
    fresh = new FreshPages(() -> {}, this::fetch, ENDLESS, longestPause);
    fresh.add(0, PAGES * PAGE);
    for (int page = 0; page < count; page++) {
      fresh.reach(page * PAGE, 1);
    }
    await().until(() -> fetchesBegun.get() == 1);
  }

  private void fetch(long unusedPage) {
    fetchesBegun.incrementAndGet();
    supply.acquireUninterruptibly();
  }

  private void supplyPages(int count) {
    int expected = fetchesBegun.get() + count;
    supply.release(count);
    await().until(() -> fetchesBegun.get() == expected);
  }

  private boolean pauses() {
    Thread taker = new Thread(fresh::pace);
    taker.setDaemon(true);
    taker.start();
    await().until(() -> !taker.isAlive() || taker.getState() == Thread.State.TIMED_WAITING);
    return taker.isAlive();
  }
}
