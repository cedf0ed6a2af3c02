package io.psnode.testkit;

import static io.psnode.testkit.Models.counter;
import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.events;
import static io.psnode.testkit.Models.filesIn;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.firstColumn;
import static io.psnode.testkit.Models.flipLastByte;
import static io.psnode.testkit.Models.patiently;
import static io.psnode.testkit.Models.push;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.stats;
import static io.psnode.testkit.Models.train;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Restores near the memory budget, and through crashes. */
class RestoreTest {
  private static final long BUDGET = 8L << 20;
  private static final TableSpec MODEL = TableSpec.sparse("model", 64);

  @TempDir Path folder;
  @TempDir Path data;

  private TestCluster.Builder small() {
    return TestCluster.builder().shards(4).memory(BUDGET).checkpointDir(folder);
  }

  /** A thousand rows take about 280 kB. */
  private static void fill(SparseTable table, int thousands, long seed) {
    for (long first = 0; first < 1_000L * thousands; first += 1_000) {
      push(table, range(first, first + 1_000), seed);
    }
  }

  @Test
  void aRestoredStateSurvivesACrashOfEverythingThoughANewerCheckpointExists() {
    try (TestCluster cluster = small().dataDir(data).servers(2).build().start();
        PsClient ps = cluster.connect()) {
      train(ps, 1_000, 1);
      String older = digest(ps);
      ps.checkpoints().save("older");
      train(ps, 2_000, 2);
      ps.checkpoints().save("newer");
      ps.checkpoints().restore("older");

      cluster.restartAll();

      assertThat(digest(ps)).isEqualTo(older);
    }
  }

  @Test
  void aRestoreThatOneBackupHasNoRoomForDropsNoCopy() {
    var budgets = List.of(4 * BUDGET, 4 * BUDGET, BUDGET).iterator();
    var uneven = small().servers(3).copies(3).configure(s -> s.memoryBytes = budgets.next());
    try (TestCluster cluster = uneven.build().start();
        PsClient ps = cluster.connect()) {
      fill(ps.table(MODEL), 18, 1);
      ps.checkpoints().save();
      fill(ps.table(MODEL), 18, 2);
      String live = digest(ps);
      var state = cluster.nodes().get(0).run().runtime().context().state();

      assertThatThrownBy(() -> ps.checkpoints().restore())
          .isInstanceOf(PsException.Full.class)
          .hasMessageContaining(cluster.nodes().get(2).address() + " has no room");

      var after = cluster.nodes().get(0).run().runtime().context().state();
      assertThat(after.placements()).isEqualTo(state.placements());
      assertThat(after.catalog()).isEqualTo(state.catalog());
      cluster.crash(cluster.nodes().get(1));
      assertThat(digest(ps)).isEqualTo(live);
    }
  }

  @ParameterizedTest
  @EnumSource(TableSpec.WhenFull.class)
  void aTableThatGrowsBesideARestoreLosesNothing(TableSpec.WhenFull whenFull) throws Exception {
    try (TestCluster cluster = small().dataDir(data).servers(2).build().start();
        PsClient ps = cluster.connect();
        PsClient trainer = cluster.connect()) {
      fill(ps.table(MODEL), 10, 1);
      ps.checkpoints().save(SaveOptions.defaults().name("model"));
      SparseTable other = trainer.table(TableSpec.sparse("other", 64).whenFull(whenFull));

      // The model fits twice at first, and only once by the time that the other table is full.
      var training =
          CompletableFuture.runAsync(
              () -> {
                for (long first = 0; first < 14_000; first += 50) {
                  push(other, range(first, first + 50), first);
                }
              });
      while (!training.isDone()) {
        ps.checkpoints().restore("model");
      }
      training.get();
      ps.checkpoints().restore("model");

      assertThat(firstColumn(other)).hasSize(14_000);
      assertThat(stats(ps, "other").skipped() + stats(ps, "other").evicted()).isZero();
      assertThat(events(ps))
          .anyMatch(event -> event.contains("in place"))
          .noneMatch(event -> event.contains("set aside"));
    }
  }

  @Test
  void aFullClusterRestoresInPlaceAndFinishesThatAfterACrashOfEverything() throws Exception {
    try (TestCluster cluster = small().dataDir(data).servers(2).build().start();
        PsClient ps = cluster.connect()) {
      SparseTable model = ps.table(MODEL);
      assertThatThrownBy(() -> fill(model, 100, 1)).isInstanceOf(PsException.Full.class);
      String saved = digest(ps);
      ps.checkpoints().save("full");
      fill(model, 5, 2);
      String live = digest(ps);

      Path file = folder.resolve("full/shard-0003.rows");
      flipLastByte(file);
      assertThatThrownBy(() -> ps.checkpoints().restore()).hasMessageContaining(file.toString());
      assertThat(digest(ps)).as("it is verified before anything is freed").isEqualTo(live);
      flipLastByte(file);

      ps.checkpoints().restore();
      assertThat(digest(ps)).isEqualTo(saved);

      fill(model, 5, 3);
      crashOnceFreed(cluster);
      Files.move(folder.resolve("full"), data.resolve("out-of-reach"));
      cluster.restartAll();

      assertThat(digest(ps)).isEqualTo(saved);
      for (String node : List.of("node-0", "node-1")) {
        patiently().until(() -> filesIn(data.resolve(node).resolve("restore")).isEmpty());
      }
    }
  }

  /** Starts a restore, and ends every server after the old tables are freed and before the swap. */
  private static void crashOnceFreed(TestCluster cluster) {
    var node = cluster.nodes().get(0).run().runtime().context();
    try (PsClient impatient = cluster.connect()) {
      CompletableFuture.runAsync(() -> impatient.checkpoints().restore());
      patiently()
          .pollDelay(Duration.ZERO)
          .pollInterval(Duration.ofMillis(1))
          .until(() -> !node.state().catalog().freed().isEmpty());
      cluster.cutRows(cluster.nodes().get(0), cluster.nodes().get(1));
    }
    cluster.nodes().forEach(cluster::crash);
  }

  @Test
  void noRowGoesWhileATableIsWithinItsMaxRows() {
    String full;
    String trainedOn;
    try (TestCluster cluster = small().shards(8).build().start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(counter("t").maxRows(900));
      push(table, range(0, 900), 1);
      assertThat(firstColumn(table)).hasSize(900);
      push(table, range(900, 5_000), 2);
      assertThat(firstColumn(table)).hasSize(900);
      full = digest(ps);
      ps.checkpoints().save();
      push(table, range(5_000, 5_050), 3);
      trainedOn = digest(ps);

      ps.checkpoints().restore();
      push(table, range(5_000, 5_050), 3);
      assertThat(digest(ps)).as("a resumed run evicts the same rows").isEqualTo(trainedOn);
    }
    try (TestCluster cluster = small().shards(5).build().start();
        PsClient ps = cluster.connect()) {
      assertThat(digest(ps)).isEqualTo(full);
      SparseTable table = ps.table("t");
      long[] keys = firstColumn(table).keySet().stream().mapToLong(Long::longValue).toArray();
      table.push(keys, filled(keys.length, 0));
      assertThat(digest(ps)).isEqualTo(full);
    }
  }
}
