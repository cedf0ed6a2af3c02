package io.psnode.launcher.node;

import io.psnode.shards.kernel.DotProducts;
import io.psnode.shards.kernel.InPlaceOptimizers;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Warms up vector kernels in the background. Until then, scalar code gives the same results. */
final class VectorWarmUp {
  private static final Logger LOG = LoggerFactory.getLogger(VectorWarmUp.class);

  /**
   * A server's warm-up starts late, so that it slows neither servers that start beside this one nor
   * a first restore.
   */
  private static final int DELAY_MILLIS = 3_000;

  private interface Kernels {
    boolean compile() throws InterruptedException, ReflectiveOperationException;
  }

  private VectorWarmUp() {}

  static void ofOptimizers() {
    start("SGD and Adagrad", InPlaceOptimizers::compile, DELAY_MILLIS);
  }

  static void ofSearch() {
    start("Searches", DotProducts::compile, 0);
  }

  private static void start(String what, Kernels kernels, int delayMillis) {
    // HotSpot says so when it runs without its optimizing compiler.
    if (System.getProperty("java.vm.info", "").matches(".*(emulated-client|interpreted).*")) {
      return;
    }
    Thread thread = new Thread(() -> run(what, kernels, delayMillis), "ps-node-vector-warm-up");
    thread.setDaemon(true);
    thread.start();
  }

  private static void run(String what, Kernels kernels, int delayMillis) {
    try {
      Thread.sleep(delayMillis);
      if (kernels.compile()) {
        LOG.debug("{} now run in place, on vector instructions", what);
      } else {
        LOG.debug("{} will not run in place: the JVM has not compiled them well", what);
      }
    } catch (ReflectiveOperationException
        | UnsupportedOperationException
        | LinkageError unavailable) {
      LOG.debug("{} will not run in place", what, unavailable);
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
  }
}
