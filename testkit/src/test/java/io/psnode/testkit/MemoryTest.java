package io.psnode.testkit;

import static io.psnode.testkit.Models.counter;
import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.firstColumn;
import static io.psnode.testkit.Models.patiently;
import static io.psnode.testkit.Models.push;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.stats;
import static io.psnode.testkit.Models.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The budget and the life cycle of rows, as clients see them. */
class MemoryTest {
  private static final long BUDGET = 8L << 20;
  private static final int BATCH_KEYS = 1_000;
  private static final int DIM = 64;

  @TempDir Path folder;

  private static long[] batch(int number) {
    return range((long) number * BATCH_KEYS, (number + 1L) * BATCH_KEYS);
  }

  private static PsException fillUntilRefused(SparseTable table) {
    for (int number = 0; number < 1_000; number++) {
      try {
        push(table, batch(number), number);
      } catch (PsException.Full full) {
        return full;
      }
    }
    throw new AssertionError("no push was refused");
  }

  private static void assertWithinBudget(PsClient ps) {
    assertThat(status(ps).servers())
        .allSatisfy(server -> assertThat(server.memoryUsed()).isLessThanOrEqualTo(BUDGET));
  }

  @Test
  void aFullServerRefusesSkipsOrEvictsAndItsModelStillFitsANewOne() {
    var small = TestCluster.builder().memory(BUDGET).checkpointDir(folder);
    String full;
    try (TestCluster cluster = small.build().start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", DIM));
      assertThat(fillUntilRefused(table))
          .hasMessageContaining("of its 8.0 MiB memory budget")
          .hasMessageContaining("Raise --memory");
      float[] before = table.pull(batch(0));
      push(table, batch(0), 1);
      assertThat(table.pull(batch(0))).isNotEqualTo(before);

      ps.alter(table.spec().whenFull(TableSpec.WhenFull.SKIP));
      IntStream.range(1_000, 1_010).forEach(number -> push(table, batch(number), 1));
      assertThat(stats(ps, "t").skipped()).isGreaterThan(8L * BATCH_KEYS);

      ps.alter(table.spec().whenFull(TableSpec.WhenFull.EVICT));
      IntStream.range(2_000, 2_005).forEach(number -> push(table, batch(number), 1));
      assertThat(firstColumn(table)).containsKeys(0L, 2_004_999L).doesNotContainKey(1_000L);
      assertWithinBudget(ps);

      full = digest(ps);
      ps.checkpoints().save();
      assertThatThrownBy(() -> ps.checkpoints().restore())
          .as("a restore holds the old rows until the new ones are in")
          .isInstanceOf(PsException.Full.class);
      assertThat(digest(ps)).isEqualTo(full);
    }
    try (TestCluster cluster = small.build().start();
        PsClient ps = cluster.connect()) {
      assertThat(digest(ps)).isEqualTo(full);
      assertWithinBudget(ps);
    }
  }

  @Test
  void backupsFollowTheLifeCycleAndRebuildingStaysWithinTheBudget() {
    try (TestCluster cluster = TestCluster.builder().servers(3).memory(BUDGET).build().start();
        PsClient ps = cluster.connect()) {
      SparseTable brief = ps.table(counter("brief").expireAfter(Duration.ofSeconds(1)));
      push(brief, batch(0), 1);
      SparseTable choosy =
          ps.table(counter("choosy").admitAfter(2).expireAfterSteps(8).maxRows(800));
      for (int step = 0; step < 30; step++) {
        push(choosy, new SplittableRandom(step).longs(400, 0, 2_000).toArray(), step);
      }
      assertThat(stats(ps, "choosy").evicted()).isPositive();
      patiently().until(() -> firstColumn(brief).isEmpty());
      SparseTable large = ps.table(TableSpec.sparse("large", DIM));
      fillUntilRefused(large);
      String before = digest(ps);

      cluster.crash(cluster.nodes().get(2));
      patiently()
          .ignoreExceptions()
          .until(() -> status(ps).servers().stream().filter(up -> !up.absent()).count() == 2);
      assertThat(digest(ps)).isEqualTo(before);
      for (int i = 0; i < 100; i++) {
        push(large, batch(0), i);
        assertWithinBudget(ps);
      }
      assertThat(status(ps).underReplicated()).isPositive();

      ps.drop("large");
      cluster.awaitSettled();
    }
  }

  @Test
  void memoryLevelsOffOverAMillionCallsAndThirtyTables() {
    try (TestCluster cluster = TestCluster.builder().build().start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(counter("t"));
      churn(ps, table, 6);
      long rowBytes = status(ps).servers().get(0).memoryUsed();
      long jvmBytes = heapAndBuffers();

      churn(ps, table, 24);
      patiently().until(() -> status(ps).servers().get(0).memoryUsed() <= rowBytes);
      // The samples of hot keys grow to 6 MiB. One small object for each call would add 12.

      assertThat(heapAndBuffers() - jvmBytes).isLessThan(9L << 20);
      assertThat(table.pull(batch(0))).containsOnly(30 * 17);
    }
  }

  /** Each round has 34,000 calls on one key each, and makes and drops a table. */
  private static void churn(PsClient ps, SparseTable table, int rounds) {
    float[] gradient = {-1};
    for (int round = 0; round < rounds; round++) {
      for (int pass = 0; pass < 17; pass++) {
        List<CompletableFuture<?>> calls = new ArrayList<>();
        for (long key : batch(0)) {
          calls.add(table.pushAsync(new long[] {key}, gradient));
          calls.add(table.pullAsync(new long[] {key}));
        }
        calls.forEach(CompletableFuture::join);
      }
      push(ps.table(TableSpec.sparse("scratch", DIM)), batch(0), round);
      ps.drop("scratch");
    }
  }

  /** Of the server and the client, which share this JVM. */
  private static long heapAndBuffers() {
    // The serial collector leaves some garbage in place, except at every fourth full collection.
    long heap = Long.MAX_VALUE;
    for (int i = 0; i < 4; i++) {
      ManagementFactory.getMemoryMXBean().gc();
      heap = Math.min(heap, ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
    }
    return heap
        + ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
            .mapToLong(BufferPoolMXBean::getMemoryUsed)
            .sum();
  }
}
