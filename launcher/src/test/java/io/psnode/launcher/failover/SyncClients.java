package io.psnode.launcher.failover;

import static org.awaitility.Awaitility.await;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** The two ranks of a sync group, which check every row at every step, until the JVM ends. */
final class SyncClients {
  private static final long[] KEYS = LongStream.range(0, 256).toArray();
  private static final int RANKS = 2;

  private final AtomicLong longestCallNanos = new AtomicLong();
  private final AtomicLong steps = new AtomicLong();
  private volatile Throwable failure;

  SyncClients(String seeds, Duration rest) {
    for (int rank = 0; rank < RANKS; rank++) {
      int own = rank;
      Thread thread = new Thread(() -> train(seeds, own, rest));
      thread.setUncaughtExceptionHandler((dead, cause) -> failure = cause);
      thread.setDaemon(true);
      thread.start();
    }
  }

  void awaitStep() {
    long goal = steps.get() + RANKS;
    await()
        .atMost(Duration.ofMinutes(2))
        .pollInterval(Duration.ofMillis(10))
        .until(() -> steps.get() >= goal || failure != null);
  }

  /** The longest call since this was last asked. */
  Duration takeLongestPause() {
    if (failure != null) {
      throw new AssertionError("a rank has failed", failure);
    }
    return Duration.ofNanos(longestCallNanos.getAndSet(0));
  }

  private void time(Runnable call) {
    long startNanos = System.nanoTime();
    call.run();
    longestCallNanos.accumulateAndGet(System.nanoTime() - startNanos, Math::max);
  }

  private void train(String seeds, int rank, Duration rest) {
    PsClient ps = PsClient.connect(seeds);
    SparseTable table =
        ps.table(
            TableSpec.sparse("java-sync", 1).optimizer(Optimizer.sgd(1)).init(Initializer.zeros()));
    GroupMember me = ps.join(GroupSpec.sync("java").size(RANKS), rank);
    float[] rows = new float[KEYS.length];
    float[] ones = new float[KEYS.length];
    Arrays.fill(ones, 1);
    while (true) {
      time(() -> me.pull(Batch.create().pull(table, KEYS, rows)));
      for (float value : rows) {
        if (value != -me.step()) {
          throw new IllegalStateException("a row is " + value + " at step " + me.step());
        }
      }
      time(() -> me.endStep(Batch.create().push(table, KEYS, ones)));
      steps.incrementAndGet();
      LockSupport.parkNanos(rest.toNanos());
    }
  }
}
