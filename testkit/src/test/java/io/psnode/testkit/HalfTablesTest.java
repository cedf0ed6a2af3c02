package io.psnode.testkit;

import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.noise;
import static io.psnode.testkit.Models.push;
import static io.psnode.testkit.Models.range;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.TableSpec.Dtype;
import io.psnode.client.Change;
import io.psnode.client.CloneOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tables whose weights are stored in 16 bits. */
class HalfTablesTest {
  private static final long[] KEYS = range(-500, 500);

  /** Logs are replayed by later releases, so these bits must never change. */
  private static final String DIGEST_AFTER_TWO_ROUNDS = "1a537b9a64bfd0da";

  @TempDir static Path data;
  @TempDir static Path saves;
  private static TestCluster cluster;
  private static PsClient ps;

  @BeforeAll
  static void start() {
    cluster = TestCluster.builder().servers(2).dataDir(data).checkpointDir(saves).build().start();
    ps = cluster.connect();
  }

  @AfterEach
  void dropAll() {
    ps.tables().forEach(table -> ps.drop(table.name()));
  }

  @AfterAll
  static void stop() {
    ps.close();
    cluster.close();
  }

  @ParameterizedTest
  @EnumSource(names = {"BFLOAT16", "FLOAT16"})
  void updatesFarBelowTheLastBitAddUp(Dtype dtype) {
    SparseTable table =
        ps.table(
            TableSpec.sparse("t", 7)
                .dtype(dtype)
                .optimizer(Optimizer.sgd(1))
                .init(Initializer.constant(1)));
    float[] tiny = filled(KEYS.length * 7, 1e-4f);
    for (int i = 0; i < 100; i++) {
      table.push(KEYS, tiny);
      table.add(KEYS, filled(tiny.length, -1e-4f));
    }
    float[] weights = table.pull(KEYS);
    var statistics =
        IntStream.range(0, weights.length).mapToDouble(i -> weights[i]).summaryStatistics();
    assertThat(statistics.getAverage()).isCloseTo(0.98, within(5e-4));
    assertThat(statistics.getMin())
        .as("a weight whose draws repeat would run away")
        .isGreaterThan(0.9);
  }

  @ParameterizedTest
  @EnumSource(names = {"BFLOAT16", "FLOAT16"})
  void everyOptimizerStaysCloseToFloat32AndEveryReadAgrees(Dtype dtype) {
    for (String kind : List.of("sgd", "adagrad", "rowwise_adagrad", "adam")) {
      TableSpec spec = TableSpec.sparse(kind, 9).optimizer(Optimizer.of(kind, 0.01)).seed(1);
      SparseTable half = ps.table(spec.dtype(dtype).expireAfterSteps(100));
      SparseTable full =
          ps.table(TableSpec.sparse(kind + "32", 9).optimizer(spec.optimizer()).seed(1));
      float[] absent = half.pull(KEYS);
      half.add(KEYS, new float[absent.length]);
      assertThat(half.pull(KEYS)).isEqualTo(absent);
      for (int step = 0; step < 5; step++) {
        push(half, KEYS, step);
        push(full, KEYS, step);
      }
      assertThat(half.pull(KEYS))
          .isNotEqualTo(full.pull(KEYS))
          .containsExactly(full.pull(KEYS), within(2e-3f));
      int streamed = 0;
      for (Change change : half.changes(null)) {
        assertThat(change.values()).isEqualTo(half.pull(change.keys()));
        streamed += change.keys().length;
      }
      assertThat(streamed).isEqualTo(KEYS.length);

      ps.clone(kind, kind + "-clone", CloneOptions.defaults().optimizer(Optimizer.adamax(0.1)));
      assertThat(ps.table(kind + "-clone").spec().dtype()).isEqualTo(dtype);
      assertThat(ps.table(kind + "-clone").pull(KEYS)).isEqualTo(half.pull(KEYS));
    }
  }

  @Test
  void theSameWritesGiveTheSameBitsAfterAReplayAndOnOtherShards(@TempDir Path elsewhere)
      throws IOException {
    train(ps, 1);
    String saved = digest(ps);
    cluster.restartAll();
    assertThat(digest(ps)).isEqualTo(saved);
    ps.checkpoints().save("half-way");
    train(ps, 2);
    assertThat(digest(ps)).isEqualTo(DIGEST_AFTER_TWO_ROUNDS);

    Files.move(saves.resolve("half-way"), elsewhere.resolve("half-way"));
    try (TestCluster other =
            TestCluster.builder().shards(3).checkpointDir(elsewhere).build().start();
        PsClient restored = other.connect()) {
      assertThat(digest(restored)).isEqualTo(saved);
      train(restored, 2);
      assertThat(digest(restored)).isEqualTo(digest(ps));
    }
  }

  /** The stored checkpoint is the one that the test above takes. */
  @Test
  void aStoredCheckpointOpensAndTrainsOnToTheSameBits(@TempDir Path folder) throws IOException {
    Path copy = Files.createDirectory(folder.resolve("half-way"));
    try (Stream<Path> files =
        Files.list(Path.of("src/test/resources/checkpoints-16-bit/half-way"))) {
      for (Path file : files.toList()) {
        Files.copy(file, copy.resolve(file.getFileName()));
      }
    }
    try (TestCluster other = TestCluster.builder().checkpointDir(folder).build().start();
        PsClient restored = other.connect()) {
      train(restored, 2);
      assertThat(digest(restored)).isEqualTo(DIGEST_AFTER_TWO_ROUNDS);
    }
  }

  private static void train(PsClient client, int seed) {
    push(
        client.table(
            TableSpec.sparse("brain", 5).dtype(Dtype.BFLOAT16).optimizer(Optimizer.adam(0.1))),
        KEYS,
        seed);
    push(client.table(TableSpec.sparse("half", 8).dtype(Dtype.FLOAT16)), KEYS, seed);
    client.tensor(TableSpec.dense("layer", 30, 50).dtype(Dtype.BFLOAT16)).push(noise(1_500, seed));
  }

  @Test
  void whatFloat16CannotHoldIsReportedAndLeavesItsRow() {
    TableSpec spec = TableSpec.sparse("t", 1).dtype(Dtype.FLOAT16);
    SparseTable table = ps.table(spec.optimizer(Optimizer.sgd(1).with("momentum", 0.5)));
    long[] keys = {1, 2};
    table.assign(keys, new float[] {65_504, 2_049.5f});
    List<Runnable> writes =
        List.of(
            () -> table.assign(keys, new float[] {70_000, 2_050}),
            () -> table.add(keys, new float[] {100, 0}),
            () -> table.push(keys, new float[] {-100, 0}));
    for (Runnable write : writes) {
      assertThatThrownBy(write::run).isInstanceOf(PsException.Overflow.class);
      assertThat(table.pull(keys)).containsExactly(65_504, 2_050);
    }
    table.push(keys, new float[] {32, 0});
    assertThat(table.pull(keys))
        .as("the refused push left no momentum")
        .containsExactly(65_472, 2_050);

    assertThatThrownBy(
            () ->
                ps.table(
                    TableSpec.sparse("u", 1)
                        .dtype(Dtype.FLOAT16)
                        .init(Initializer.uniform(0, 1e5))))
        .hasMessageContaining("overflow float16");
  }

  @Test
  void aDeclarationWithoutADtypeKeepsTheStoredOneAndAnotherIsRefused() {
    TableSpec plain = TableSpec.sparse("t", 4);
    ps.table(plain.dtype(Dtype.BFLOAT16));
    assertThat(ps.table(plain).spec().dtype()).isEqualTo(Dtype.BFLOAT16);
    assertThat(ps.alter(plain.maxRows(9)).dtype()).isEqualTo(Dtype.BFLOAT16);
    assertThatThrownBy(() -> ps.table(plain.dtype(Dtype.FLOAT16)))
        .isInstanceOf(PsException.Conflict.class)
        .hasMessageContaining("dtype bfloat16, not float16");
  }
}
