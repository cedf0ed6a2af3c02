package io.psnode.shards.storage;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Asks Linux for huge pages, which halve the cost of a random cache miss. Elsewhere, nothing. */
final class HugePages {
  static final long BYTES = 2 << 20;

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

  static void advise(long address, long bytes) {
    if (Libc.MADVISE != null) {
      // A kernel without huge pages says no, and ordinary pages serve.
      Libc.MADVISE.invokeInt(new Object[] {address, bytes, MADV_HUGEPAGE});
    }
  }

  private static final class Libc {
    static final @Nullable Function MADVISE = find();

    private static @Nullable Function find() {
      try {
        return Platform.isLinux() && Platform.is64Bit()
            ? NativeLibrary.getProcess().getFunction("madvise")
            : null;
      } catch (LinkageError | IllegalCallerException noNativeAccess) {
        return null;
      }
    }
  }
}
