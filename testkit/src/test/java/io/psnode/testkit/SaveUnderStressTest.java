package io.psnode.testkit;

import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.filesIn;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.patiently;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.train;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.shards.storage.LocalLocation;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Saves while clients write, and while servers fail. */
class SaveUnderStressTest {
  private static final int SHARDS = 8;
  private static final int CLIENTS = 4;
  private static final int BATCH_KEYS = 10_000;
  private static final int BATCHES = 50;
  private static final int MAX_PUSHES = 200;
  private static final TableSpec ADAM =
      TableSpec.sparse("t", 1).optimizer(Optimizer.adam(0.01)).init(Initializer.zeros());

  @TempDir Path folder;

  @Test
  void twoMillionRowsAreEachSavedWholeAndEachShardAtOneInstant() throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(CLIENTS);
    try (TestCluster cluster =
            TestCluster.builder().shards(SHARDS).memory(1L << 30).checkpointDir(folder).build();
        PsClient ps = cluster.start().connect()) {
      SparseTable table = ps.table(ADAM);
      CountDownLatch filled = new CountDownLatch(CLIENTS);
      AtomicBoolean saved = new AtomicBoolean();
      List<Future<?>> clients = new ArrayList<>();
      for (int client = 0; client < CLIENTS; client++) {
        int own = client;
        clients.add(threads.submit(() -> sweep(cluster, own, filled, saved)));
      }
      assertThat(filled.await(2, TimeUnit.MINUTES)).isTrue();
      ps.checkpoints().save();
      saved.set(true);
      for (Future<?> client : clients) {
        client.get(2, TimeUnit.MINUTES);
      }
      ps.checkpoints().restore();

      Reference reference = new Reference(ps);
      for (int client = 0; client < CLIENTS; client++) {
        checkSweeps(table, client, reference);
      }
    } finally {
      threads.shutdownNow();
    }
  }

  private static long[] keysOf(int client, int batch) {
    long first = ((long) client * BATCHES + batch) * BATCH_KEYS;
    return range(first, first + BATCH_KEYS);
  }

  /** Pushes to its batches in turn, and inserts new keys beside them. */
  private static void sweep(
      TestCluster cluster, int client, CountDownLatch filled, AtomicBoolean saved) {
    try (PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(ADAM);
      for (int call = 0; call < BATCHES * MAX_PUSHES && !saved.get(); call++) {
        long[] keys = keysOf(client, call % BATCHES);
        long fresh = -100L * (1 + call * CLIENTS + client);
        table.push(keys, filled(BATCH_KEYS, 1));
        table.push(range(fresh, fresh + 100), filled(100, 1));
        assertThat(table.pull(Arrays.copyOf(keys, 1))[0]).isNegative();
        if (call == BATCHES) {
          filled.countDown();
        }
      }
    }
  }

  /** Key n has had n pushes. One more, with another gradient, shows its optimizer's state. */
  private static final class Reference {
    final Map<Float, Integer> pushesByWeight = new HashMap<>();
    final float[] probed;

    Reference(PsClient ps) {
      SparseTable table =
          ps.table(TableSpec.sparse("reference", 1).optimizer(ADAM.optimizer()).init(ADAM.init()));
      for (int n = 1; n <= MAX_PUSHES; n++) {
        table.push(range(n, MAX_PUSHES + 1), filled(MAX_PUSHES + 1 - n, 1));
        pushesByWeight.put(table.pull(new long[] {n})[0], n);
      }
      probed = probe(table, range(0, MAX_PUSHES + 1));
    }
  }

  private static float[] probe(SparseTable table, long[] keys) {
    table.push(keys, filled(keys.length, -3));
    return table.pull(keys);
  }

  /** At one instant, a shard has one more push for the batches up to some point than after it. */
  private static void checkSweeps(SparseTable table, int client, Reference reference) {
    int[] most = new int[SHARDS];
    int[] previous = new int[SHARDS];
    for (int batch = 0; batch < BATCHES; batch++) {
      long[] keys = keysOf(client, batch);
      float[] weights = table.pull(keys);
      float[] probed = probe(table, keys);
      for (int i = 0; i < keys.length; i++) {
        int shard = Keys.shardOf(keys[i], SHARDS);
        int pushes = reference.pushesByWeight.getOrDefault(weights[i], 0);
        if (most[shard] == 0) {
          most[shard] = pushes;
          previous[shard] = pushes;
        }
        if (pushes == 0 || probed[i] != reference.probed[pushes]) {
          throw new AssertionError("key " + keys[i] + " is torn at " + weights[i]);
        }
        if (pushes > previous[shard] || pushes < most[shard] - 1) {
          throw new AssertionError("shard " + shard + " spans several instants at " + keys[i]);
        }
        previous[shard] = pushes;
      }
    }
  }

  @Test
  void aSaveOutlivesTheServerThatDirectsIt() throws Exception {
    try (TestCluster cluster = TestCluster.builder().servers(3).checkpointDir(folder).build();
        PsClient ps = cluster.start().connect()) {
      train(ps, 200_000, 1);
      String before = digest(ps);
      var save = CompletableFuture.supplyAsync(() -> ps.checkpoints().save("saved"));
      patiently().pollInterval(Duration.ofMillis(1)).until(() -> filesIn(folder).size() > 1);
      cluster.crash(cluster.nodes().get(0));

      assertThat(save.get(2, TimeUnit.MINUTES).rows()).isEqualTo(200_000 + 7);
      cluster.awaitSettled();
      train(ps, 100, 2);
      ps.checkpoints().restore();
      assertThat(digest(ps)).isEqualTo(before);
      assertThat(ps.checkpoints().names()).containsExactly("saved");
    }
  }

  @Test
  void aServerThatCannotWriteIsNamedAndNothingIsPublished(@TempDir Path own) throws IOException {
    var folders = List.of(folder, own).iterator();
    var apart =
        TestCluster.builder()
            .servers(2)
            .configure(s -> s.checkpointDir = new LocalLocation(folders.next()));
    try (TestCluster cluster = apart.build().start();
        PsClient ps = cluster.connect()) {
      train(ps, 1_000, 1);
      String before = digest(ps);
      assertThatThrownBy(() -> ps.checkpoints().save())
          .hasMessageContaining(cluster.nodes().get(1).address())
          .hasMessageContaining("must share one --checkpoint-dir");
      assertThat(ps.checkpoints().latest()).isEmpty();
      assertThat(filesIn(folder)).noneMatch(name -> !name.startsWith("."));
      assertThat(digest(ps)).isEqualTo(before);
      train(ps, 1_000, 2);
      assertThat(digest(ps)).isNotEqualTo(before);
    }
  }
}
