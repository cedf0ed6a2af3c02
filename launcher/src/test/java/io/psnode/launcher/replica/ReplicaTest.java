package io.psnode.launcher.replica;

import static io.psnode.launcher.replica.TestReplica.patiently;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.ConnectOptions;
import io.psnode.client.DenseTensor;
import io.psnode.client.Metric;
import io.psnode.client.Missing;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.launcher.Main;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.testkit.TestCluster;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Replicas of one cluster, in which each test has a namespace. */
class ReplicaTest {
  private static final long[] KEYS = LongStream.range(0, 3_000).toArray();

  @TempDir static Path folder;
  private static TestCluster cluster;

  @BeforeAll
  static void start() {
    cluster = TestCluster.builder().checkpointDir(folder.resolve("saves")).build().start();
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  private static TestReplica follow(String namespace, String... more) {
    String[] flags = Arrays.copyOf(more, more.length + 2);
    flags[more.length] = "--seeds=" + cluster.seeds();
    flags[more.length + 1] = "--namespace=" + namespace;
    return TestReplica.start(flags);
  }

  private static float[] random(int count) {
    Random random = new Random(count);
    float[] values = new float[count];
    IntStream.range(0, count).forEach(i -> values[i] = random.nextFloat());
    return values;
  }

  private static float[] filled(int count, float value) {
    float[] values = new float[count];
    Arrays.fill(values, value);
    return values;
  }

  private static String run(String... arguments) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    assertThat(Main.run(new PrintWriter(out), new PrintWriter(err), arguments))
        .as("%s", err)
        .isZero();
    return out.toString();
  }

  @Test
  void readsAsItsClusterDoesAndTakesNoWrites() {
    try (PsClient ps = cluster.connect("same");
        TestReplica replica = follow("same").awaitReady();
        PsClient reader = replica.connect("same")) {
      SparseTable users = ps.table(TableSpec.sparse("users", 70));
      DenseTensor layer = ps.tensor(TableSpec.dense("layer", 50, 50));
      users.push(KEYS, random(KEYS.length * 70));
      replica.awaitFresh();
      users.delete(new long[] {5});
      users.push(new long[] {6}, random(70));
      replica.awaitFresh();

      SparseTable served = reader.table("users");
      long[] asked = LongStream.range(-10, 3_010).toArray();
      assertThat(served.pull(asked)).isEqualTo(users.pull(asked));
      boolean[] found = new boolean[2];
      float[] rows = new float[140];
      served.pull(new long[] {5, 6}, rows, Missing.ZEROS, found);
      assertThat(found).containsExactly(false, true);
      assertThat(rows).isEqualTo(users.pull(new long[] {5, 6}, Missing.ZEROS));
      assertThat(reader.tensor("layer").pull()).isEqualTo(layer.pull());
      long scanned = 0;
      for (Rows page : served.scan()) {
        assertThat(page.values()).isEqualTo(users.pull(page.keys()));
        scanned += page.keys().length;
      }
      assertThat(scanned).isEqualTo(KEYS.length - 1);
      float[] vector = users.pull(new long[] {6});
      assertThat(served.nearest(vector, 3, Metric.COSINE).keys()).hasSize(3).startsWith(6);

      assertThatThrownBy(() -> served.push(new long[] {1}, vector))
          .isInstanceOf(PsException.Denied.class)
          .hasMessageContaining("read-only");
      assertThatThrownBy(() -> reader.drop("users")).isInstanceOf(PsException.Denied.class);
      assertThatThrownBy(() -> users.nearest(vector, 3, Metric.DOT))
          .hasMessageContaining("--role replica");
      try (PsClient elsewhere = replica.connect("default")) {
        assertThatThrownBy(() -> elsewhere.table("users")).hasMessageContaining("'same'");
      }

      ps.rename("users", "people");
      ps.drop("layer");
      replica.awaitFresh();
      assertThat(reader.tables()).map(TableSpec::name).containsExactly("people");
      assertThat(served.pull(asked)).isEqualTo(users.pull(asked));
    }
  }

  @Test
  void aReaderSeesTwoTablesBeforeARestoreOrAfterItAndNothingElse() {
    try (PsClient ps = cluster.connect("restore")) {
      SparseTable a = ps.table(TableSpec.sparse("a", 1));
      SparseTable b = ps.table(TableSpec.sparse("b", 512));
      a.assign(KEYS, filled(KEYS.length, 1));
      b.assign(KEYS, filled(KEYS.length * 512, 1));
      ps.checkpoints().save(SaveOptions.defaults().name("ones"));
      a.assign(KEYS, filled(KEYS.length, 2));
      b.assign(KEYS, filled(KEYS.length * 512, 2));
      try (TestReplica replica = follow("restore").awaitReady();
          PsClient reader = replica.connect("restore")) {
        SparseTable servedA = reader.table("a");
        SparseTable servedB = reader.table("b");
        SparseTable searched = reader.table("a");
        long[] some = LongStream.range(0, 100).map(i -> 30 * i).toArray();
        float[] ofA = new float[100];
        float[] ofB = new float[100 * 512];
        var restored = CompletableFuture.runAsync(() -> ps.checkpoints().restore("ones"));
        patiently()
            .pollInterval(Duration.ofMillis(1))
            .until(
                () -> {
                  Batch.create().pull(servedA, some, ofA).pull(servedB, some, ofB).run();
                  assertThat(ofA[0]).isIn(1f, 2f);
                  assertThat(ofA).isEqualTo(filled(ofA.length, ofA[0]));
                  assertThat(ofB).isEqualTo(filled(ofB.length, ofA[0]));
                  return ofA[0] == 1;
                });
        restored.join();
        assertThat(searched.nearest(new float[] {1}, 1, Metric.DOT).scores()).containsExactly(1);
      }
    }
  }

  @Test
  void aClientPassesOverALoadingReplicaAndFailsOverToAnother() {
    try (PsClient ps = cluster.connect("several")) {
      ps.table(TableSpec.sparse("t", 1)).assign(new long[] {1}, new float[] {7});
      try (TestReplica loading = follow("several", "--tables=t,absent");
          TestReplica first = follow("several", "--name=first").awaitReady();
          TestReplica second = follow("several", "--name=second").awaitReady();
          PsClient reader =
              PsClient.connect(
                  loading.address() + "," + first.address() + "," + second.address(),
                  ConnectOptions.defaults().namespace("several"))) {
        SparseTable table = reader.table("t");
        assertThat(table.pull(new long[] {1})).containsExactly(7);
        patiently()
            .untilAsserted(
                () ->
                    assertThat(run("status", "--seeds", cluster.seeds()))
                        .containsPattern(first.address() + " +ready +[0-9.]+ s +several .* first")
                        .containsPattern(second.address() + " +ready")
                        .contains("waits for the tables [absent]"));

        TestReplica used = first.node().traffic().requests.sum() > 0 ? first : second;
        used.close();

        assertThat(table.pull(new long[] {1})).containsExactly(7);
        assertThat(table.nearest(new float[] {2}, 1, Metric.DOT).scores()).containsExactly(14);
        assertThat(run("status", "--seeds", cluster.seeds())).doesNotContain(used.address() + " ");
        assertThat(run("status", "--seeds", loading.address()))
            .contains("is waiting for", "absent");
      }
    }
  }

  @Test
  void predictWorksOnAnInt8ReplicaAndOnACheckpoint() throws IOException {
    Path data = folder.resolve("clicks.csv");
    Files.writeString(
        data,
        IntStream.range(0, 200)
            .mapToObj(i -> "u" + i % 7 + ",é" + i % 5 + "," + (i % 7 < 3 ? 1 : 0))
            .collect(Collectors.joining("\n", "usér,item,clicked\n", "\n")));
    String in = "--namespace=predict";
    String seeds = "--seeds=" + cluster.seeds();
    run("train", seeds, in, "--train=" + data, "--label=clicked", "--model=fm", "--epochs=1");
    run("checkpoint", seeds, in);
    String expected = run("predict", seeds, in, "--input=" + data);

    try (TestReplica narrow = follow("predict", "--dtype=int8").awaitReady();
        TestReplica saved =
            TestReplica.start("--load=" + folder.resolve("saves"), in).awaitReady()) {
      assertThat(run("predict", "--seeds=" + saved.address(), in, "--input=" + data))
          .isEqualTo(expected);
      assertThat(scores(run("predict", "--seeds=" + narrow.address(), in, "--input=" + data)))
          .containsExactly(scores(expected), within(0.01));
    }
  }

  private static double[] scores(String lines) {
    return lines.lines().mapToDouble(Double::parseDouble).toArray();
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "BFLOAT16"})
  void loadsAnIncrementalCheckpointOrExportsWithNoCluster(
      TableSpec.Dtype dtype, @TempDir Path work) {
    try (TestCluster own =
            TestCluster.builder().checkpointDir(work.resolve("saves")).build().start();
        PsClient ps = own.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", 8).dtype(dtype).expireAfterSteps(5));
      DenseTensor layer = ps.tensor(TableSpec.dense("layer", 1_500));
      layer.assign(random(1_500));
      table.push(KEYS, random(KEYS.length * 8), 0.1, 1);
      ps.checkpoints().save(SaveOptions.defaults().name("base"));
      long[] kept = Arrays.copyOf(KEYS, 2_000);
      table.push(kept, random(kept.length * 8), 0.1, 20);
      table.delete(new long[] {3});
      ps.checkpoints().save(SaveOptions.defaults().name("more").incremental(true));
      Path exports = work.resolve("exports");
      for (String name : new String[] {"t", "layer"}) {
        run("export", "--seeds", own.seeds(), "--table", name, "--output", exports + "/" + name);
      }

      for (Path saved : new Path[] {work.resolve("saves/more"), exports}) {
        try (TestReplica replica = TestReplica.start("--load=" + saved).awaitReady();
            PsClient reader = replica.connect("default")) {
          assertThat(reader.table("t").pull(KEYS)).isEqualTo(table.pull(KEYS));
          assertThat(reader.tensor("layer").pull()).isEqualTo(layer.pull());
          assertThat(replica.node().status().tables())
              .anyMatch(each -> each.name().equals("t") && each.rows() == 1_999);
        }
      }
      assertThatThrownBy(TestReplica.start("--load=" + exports + "/t", "--tables=u")::awaitReady)
          .hasMessageContaining("no table 'u'");
      assertThatThrownBy(TestReplica.start("--load=" + folder.resolve("none"))::awaitReady)
          .hasMessageContaining("no checkpoint and no export");
    }
  }

  @Test
  void aModelPastItsMemoryIsRefusedWithBothSizes() {
    try (PsClient ps = cluster.connect("large")) {
      ps.table(TableSpec.sparse("t", 256)).assign(KEYS, new float[KEYS.length * 256]);
      ps.checkpoints().save();
    }
    String saves = "--load=" + folder.resolve("saves");
    assertThatThrownBy(follow("large", "--memory=2m")::awaitReady)
        .hasMessageContainingAll("needs about 3.0 MiB", "--memory is 2.0 MiB");
    assertThatThrownBy(TestReplica.start(saves, "--namespace=large", "--memory=2m")::awaitReady)
        .hasMessageContainingAll("needs about 3.0 MiB", "--memory is 2.0 MiB");
    follow("large", "--memory=2m", "--dtype=int8").awaitReady().close();
  }

  @Test
  void flagsThatMakeNoReplicaAreRefused() {
    assertThatThrownBy(TestReplica::start).hasMessageContaining("either --seeds");
    assertThatThrownBy(() -> follow("x", "--load=x")).hasMessageContaining("either --seeds");
    assertThatThrownBy(() -> follow("x", "--dtype=int4")).hasMessageContaining("int8");
    assertThatThrownBy(() -> follow("x", "--tables=a,,b")).hasMessageContaining("--tables");
    assertThatThrownBy(() -> follow("x", "--bind-host=0.0.0.0")).hasMessageContaining("TLS");
    assertThatThrownBy(() -> NodeCommand.plan(Map.of(), "--tables=a"))
        .hasMessageContaining("only for --role replica");
  }
}
