package io.psnode.shards.memory;

import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Asks Linux for huge pages, which halve the cost of a random cache miss. On other systems it does
 * nothing.
 */
public final class HugePages {
  public static final long BYTES = 2 << 20;

  private static final int MADV_HUGEPAGE = 14;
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

  /** Loaded at its first use. */
  private static final class Bridge {
    static final Libc MADVISE = Libc.function("madvise");
  }
}
