package io.psnode.launcher.node;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.HotSpotDiagnosticMXBean;
import io.psnode.launcher.cli.Jar;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class UnusedMemoryTest {
  /**
   * Grows its heap, and ends once that has shrunk again, though it makes no more garbage. Its rows
   * grow quickly for the first few checks.
   */
  static final class Burst {
    private static final int BYTES = 160 << 20;
    private static final int FILLING_CHECKS = 4;

    private Burst() {}

    private static void holdThroughTheCycleThatThisStarts() throws InterruptedException {
      byte[] burst = new byte[BYTES];
      try {
        Thread.sleep(700);
      } finally {
        Reference.reachabilityFence(burst);
      }
    }

    public static void main(String[] args) throws InterruptedException {
      AtomicInteger checks = new AtomicInteger();
      UnusedMemory.keepReturning(
          () -> (long) BYTES * Math.min(FILLING_CHECKS, checks.incrementAndGet()));
      holdThroughTheCycleThatThisStarts();
      while (Runtime.getRuntime().totalMemory() > BYTES) {
        Thread.sleep(50);
      }
      System.out.println("afterFilling=" + (checks.get() > FILLING_CHECKS));
      var jvm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
      System.out.println("MaxHeapFreeRatio=" + jvm.getVMOption("MaxHeapFreeRatio").getValue());
    }
  }

  @Test
  void aGrownHeapShrinksOnceTablesHaveFilledAndTheUsersFlagStays(@TempDir Path folder)
      throws IOException, InterruptedException {
    Path output = folder.resolve("output");
    Process child =
        new ProcessBuilder(
                Jar.JAVA.toString(),
                "-XX:+UseG1GC",
                "-Xmx512m",
                "-XX:MaxHeapFreeRatio=61",
                "-cp",
                System.getProperty("java.class.path"),
                Burst.class.getName())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      assertThat(child.waitFor(90, TimeUnit.SECONDS)).as("the heap has shrunk").isTrue();
      assertThat(Files.readString(output)).contains("afterFilling=true", "MaxHeapFreeRatio=61");
    } finally {
      child.destroyForcibly();
    }
  }
}
