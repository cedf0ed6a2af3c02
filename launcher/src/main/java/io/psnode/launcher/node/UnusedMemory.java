package io.psnode.launcher.node;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.VMOption;
import io.psnode.shards.memory.Libc;
import java.lang.management.ManagementFactory;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * Gives the system back what a node's JVM took in a burst and would keep for good. A jar cannot set
 * JVM flags, so this sets those that a running JVM allows, unless the user has.
 */
final class UnusedMemory {
  /**
   * G1 shrinks the heap in a concurrent cycle, which it starts after so long with no collection.
   */
  private static final int QUIET_MILLIS = 1_500;

  /** A heap that has grown may be needed, so it gets such cycles for only part of each round. */
  private static final int EAGER_SECONDS = 40;

  private static final int ROUND_SECONDS = 120;

  private static final int MAX_FREE_HEAP_PERCENT = 50;

  /** A concurrent cycle leaves about so much more than the full collection at the start did. */
  private static final long SLACK_BYTES = 24 << 20;

  /**
   * While rows grow by more in a second, a cycle would delay pushes to free less than they take.
   */
  private static final long FILLING_BYTES = 32 << 20;

  private final LongSupplier rowBytesNow;
  private final Libc trim = Libc.function("malloc_trim");
  private final long firstHeapBytes;
  private long heapBytes;
  private long rowBytes;
  private long secondsSinceGrowth;

  private UnusedMemory(long firstHeapBytes, LongSupplier rowBytesNow) {
    this.rowBytesNow = rowBytesNow;
    this.firstHeapBytes = firstHeapBytes;
    this.heapBytes = firstHeapBytes;
  }

  static void keepReturning(LongSupplier rowBytes) {
    set("MaxHeapFreeRatio", MAX_FREE_HEAP_PERCENT);
    // The JVM sizes its first heap for the machine, and garbage would make all of it resident.
    System.gc();
    long heapBytes = Runtime.getRuntime().totalMemory();
    Thread thread =
        new Thread(() -> new UnusedMemory(heapBytes, rowBytes).run(), "ps-node-unused-memory");
    thread.setDaemon(true);
    thread.start();
  }

  private void run() {
    try {
      while (true) {
        check();
        TimeUnit.SECONDS.sleep(1);
      }
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
  }

  private void check() {
    // The compiler's working memory stays with glibc once it is freed.
    trim.call(0L);

    // A few close collections make G1 triple a small heap, however little is alive in it.
    long before = heapBytes;
    heapBytes = Runtime.getRuntime().totalMemory();
    secondsSinceGrowth = heapBytes > before ? 0 : secondsSinceGrowth + 1;
    boolean grown = heapBytes > firstHeapBytes + SLACK_BYTES;
    boolean eager = grown && secondsSinceGrowth % ROUND_SECONDS < EAGER_SECONDS;

    long rowBytesBefore = rowBytes;
    rowBytes = rowBytesNow.getAsLong();
    boolean filling = rowBytes - rowBytesBefore > FILLING_BYTES;
    set("G1PeriodicGCInterval", eager && !filling ? QUIET_MILLIS : 0);
  }

  private static void set(String flag, int value) {
    try {
      var jvm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
      VMOption.Origin origin = jvm.getVMOption(flag).getOrigin();
      if (origin == VMOption.Origin.DEFAULT || origin == VMOption.Origin.MANAGEMENT) {
        jvm.setVMOption(flag, Integer.toString(value));
      }
    } catch (IllegalArgumentException unfit) {
      // This JVM has no such flag, or the user's other flags rule the value out.
    }
  }
}
