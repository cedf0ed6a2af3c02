package io.psnode.shards.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Asks Linux itself which pages are resident. */
class FreshPagesTest {
  private static final long PAGE = HugePages.BYTES;
  private static final int PAGES = 48;
  private static final Duration BRIEF = Duration.ofMillis(1);
  private static final Duration ENDLESS = Duration.ofDays(1);
  private static final Duration A_WHILE = Duration.ofMillis(200);
  private static final Libc MINCORE = Libc.function("mincore");

  private final long allocation = Memory.allocate((PAGES + 1) * PAGE);
  private final long start = (allocation + PAGE) & -PAGE;
  private final AtomicInteger askedForMore = new AtomicInteger();
  private FreshPages fresh;

  @BeforeEach
  void startWithNothingResident() {
    assumeTrue(HugePages.fetch(start));
    pages().forEach(HugePages::discard);
  }

  @AfterEach
  void free() {
    if (fresh != null) {
      fresh.forget(start, PAGES * PAGE);
    }
    Memory.free(allocation);
  }

  @Test
  void theLeadDoublesWithEachPageUpToItsLimit() {
    watch(ENDLESS);
    for (int used = 1; used <= 12; used++) {
      use(used - 1);
      int expected = used + Math.min((1 << used) - 1, FreshPages.MAX_LEAD_PAGES);
      await().pollInterval(BRIEF).until(() -> residentPages() == expected);
    }
    await().during(A_WHILE).until(() -> residentPages() == 12 + FreshPages.MAX_LEAD_PAGES);
    assertThat(askedForMore).hasValue(0);
  }

  @Test
  void pagesFetchedInVainGoBackAndThoseInUseStay() {
    watch(BRIEF);
    for (int used = 1; used <= 4; used++) {
      use(used - 1);
      int expected = used;
      await().during(A_WHILE).until(() -> residentPages() == expected);
    }
    pages().limit(4).forEach(page -> assertThat(Memory.getLong(page)).isEqualTo(page));
  }

  @Test
  void aBlockReachesEveryPageThatItOverlapsAndNoOther() {
    watch(ENDLESS);
    assertThat(fresh.forget(start - PAGE, PAGE)).isFalse();
    assertThat(fresh.forget(start + PAGES * PAGE, PAGE)).isFalse();
    assertThat(fresh.forget(start + PAGE - 1, 2)).isTrue();
    assertThat(fresh.forget(start, 2 * PAGE)).isFalse();
    assertThat(fresh.forget(start + 3 * PAGE - 1, 1)).isTrue();
  }

  @Test
  void moreIsAskedForWhenNoFreshPageIsLeft() {
    watch(ENDLESS);
    fresh.reach(start, PAGES * PAGE);
    await().until(() -> askedForMore.get() == 1);
  }

  private void watch(Duration patience) {
    fresh = new FreshPages(askedForMore::incrementAndGet, HugePages::fetch, patience, BRIEF);
    // The half page at the end belongs to someone else.
    fresh.add(start, PAGES * PAGE + PAGE / 2);
  }

  private void use(int number) {
    long page = start + number * PAGE;
    fresh.reach(page, Long.BYTES);
    Memory.putLong(page, page);
  }

  private LongStream pages() {
    return LongStream.range(0, PAGES).map(number -> start + number * PAGE);
  }

  private long residentPages() {
    byte[] state = new byte[1];
    return pages()
        .filter(page -> MINCORE.call(page, 1L, state) == 0 && (state[0] & 1) != 0)
        .count();
  }
}
