package io.psnode.shards.memory;

import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Asks Linux for huge pages, which halve the cost of a random cache miss. On other systems it does
 * nothing.
 */
public final class HugePages {
  public static final long BYTES = 2 << 20;

  private static final int MADV_DONTNEED = 4;
  private static final int MADV_HUGEPAGE = 14;
  private static final int MADV_POPULATE_WRITE = 23;
  private static final AtomicBoolean LOADING = new AtomicBoolean();

  private HugePages() {}

  /** Loading the native bridge takes a tenth of a second, which no write should wait for. */
  static void loadInBackground() {
    if (LOADING.compareAndSet(false, true)) {
      Thread loader = new Thread(() -> advise(0, 0), "ps-node-huge-pages");
      loader.setDaemon(true);
      loader.start();
    }
  }

  public static void advise(long address, long bytes) {
    // A kernel without huge pages says no, and ordinary pages serve.
    Bridge.MADVISE.call(address, bytes, MADV_HUGEPAGE);
  }

  /**
   * Makes a page resident, from Linux 5.14 on, and returns whether it did. Unlike a touch, this is
   * harmless if the page has been freed meanwhile, and does not hold up a garbage collection.
   */
  static boolean fetch(long page) {
    return Bridge.MADVISE.call(page, BYTES, MADV_POPULATE_WRITE) == 0;
  }

  /** Gives a page back to the system, and loses what it holds. */
  static void discard(long page) {
    Bridge.MADVISE.call(page, BYTES, MADV_DONTNEED);
  }

  /** Loaded at its first use. */
  private static final class Bridge {
    static final Libc MADVISE = Libc.function("madvise");
  }
}
