package io.psnode.shards.memory;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Asks Linux for huge pages, which halve the cost of a random cache miss. On other systems it does
 * nothing.
 */
public final class HugePages {
  public static final long BYTES = 2 << 20;

  private static final int MADV_HUGEPAGE = 14;
  private static final int LOAD_DELAY_SECONDS = 5;
  private static final AtomicBoolean LOADING = new AtomicBoolean();

  private HugePages() {}

  /**
   * Loading the native bridge takes a tenth of a second, which no write should wait for, and no
   * start either.
   */
  static void loadInBackground() {
    if (LOADING.compareAndSet(false, true)) {
      CompletableFuture.delayedExecutor(LOAD_DELAY_SECONDS, TimeUnit.SECONDS)
          .execute(() -> advise(0, 0));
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
