package io.psnode.launcher.settings;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;

/** How much memory rows may take when {@code --memory} does not say. */
public final class MachineMemory {
  private static final long LARGEST_DEFAULT = 8L << 30;
  private static final long SMALLEST_DEFAULT = 16L << 20;

  /** The JVM's code, classes and threads. */
  private static final long FIXED_OVERHEAD = 256L << 20;

  private MachineMemory() {}

  /** The container's limit if there is one, and otherwise the machine's memory. */
  public static long totalBytes() {
    return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
  }

  /**
   * About half of the total, because the heap may take a quarter, and network buffers need some of
   * the rest.
   */
  public static long defaultBudgetBytes(long totalBytes) {
    long half = (totalBytes - FIXED_OVERHEAD) / 2;
    return Math.max(SMALLEST_DEFAULT, Math.min(LARGEST_DEFAULT, half));
  }
}
