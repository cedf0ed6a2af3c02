package io.psnode.launcher.node;

import io.psnode.shards.kernel.InPlaceOptimizers;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Warms up the optimizers' vector kernels in the background. Until they are ready, the server
 * computes the same results with scalar code.
 */
final class VectorWarmUp {
  private static final Logger LOG = LoggerFactory.getLogger(VectorWarmUp.class);

  /**
   * The warm-up starts late, so that it slows neither servers that start beside this one nor a
   * first restore.
   */
  private static final int DELAY_MILLIS = 3_000;

  private VectorWarmUp() {}

  static void start() {
    // HotSpot says so when it runs without its optimizing compiler.
    if (System.getProperty("java.vm.info", "").matches(".*(emulated-client|interpreted).*")) {
      return;
    }
    Thread thread = new Thread(VectorWarmUp::run, "ps-node-vector-warm-up");
    thread.setDaemon(true);
    thread.start();
  }

  private static void run() {
    try {
      Thread.sleep(DELAY_MILLIS);
      if (InPlaceOptimizers.compile()) {
        LOG.debug("SGD and Adagrad now run in place, on vector instructions");
      } else {
        LOG.debug("SGD and Adagrad will not run in place: the JVM has not compiled them well");
      }
    } catch (ReflectiveOperationException
        | UnsupportedOperationException
        | LinkageError unavailable) {
      LOG.debug("SGD and Adagrad will not run in place", unavailable);
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
  }
}
