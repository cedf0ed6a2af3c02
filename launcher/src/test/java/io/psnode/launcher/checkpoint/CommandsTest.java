package io.psnode.launcher.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.DenseTensor;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.launcher.export.SafetensorsFile;
import io.psnode.launcher.export.SafetensorsWriter;
import io.psnode.launcher.export.TensorSlices;
import io.psnode.launcher.train.Invocation;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.testkit.TestCluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The commands checkpoint, restore, export and import, run in this JVM. */
class CommandsTest {
  private static final int DIM = 16;

  @TempDir static Path checkpoints;
  private static TestCluster cluster;
  private static PsClient ps;

  @TempDir Path work;

  /** Leaves a checkpoint with an increment, from a cluster with another number of shards. */
  @BeforeAll
  static void start() {
    try (TestCluster earlier = TestCluster.builder().shards(3).checkpointDir(checkpoints).build();
        PsClient client = earlier.start().connect()) {
      SparseTable users = client.table(TableSpec.sparse("users", DIM).optimizer(Optimizer.adam(1)));
      push(users, 0, 59_000);
      client.checkpoints().save("sunday");
      push(users, 58_000, 60_100);
      users.delete(LongStream.range(60_000, 60_100).toArray());
      client.checkpoints().save(SaveOptions.defaults().name("monday").incremental(true));
    }
    cluster = TestCluster.builder().checkpointDir(checkpoints).build().start();
    ps = cluster.connect();
  }

  @AfterEach
  void dropCopies() {
    ps.tables().stream().map(TableSpec::name).filter(n -> !n.equals("users")).forEach(ps::drop);
  }

  @AfterAll
  static void stop() {
    ps.close();
    cluster.close();
  }

  private static void push(SparseTable table, long from, long to) {
    float[] gradients = new float[(int) (to - from) * table.dim()];
    Arrays.fill(gradients, 1);
    table.push(LongStream.range(from, to).toArray(), gradients);
  }

  private static Invocation run(String line, Object... values) {
    return Invocation.run(line + " --json --seeds " + cluster.seeds(), values);
  }

  private static Map<Long, String> rowsOf(String table) {
    Map<Long, String> rows = new HashMap<>();
    for (Rows page : ps.table(table).scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        float[] row = Arrays.copyOfRange(page.values(), i * DIM, (i + 1) * DIM);
        rows.put(page.keys()[i], Integer.toHexString(Arrays.hashCode(row)));
      }
    }
    return rows;
  }

  private static void assertRefused(Invocation run, int exitCode, String message) {
    assertThat(run.err()).contains(message).doesNotContain("\tat ");
    assertThat(run.exitCode()).isEqualTo(exitCode);
    assertThat(run.out()).isEmpty();
  }

  @Test
  void aWholeExportAndItsChangesMakeAnExactCopy() throws IOException {
    Path whole = work.resolve("whole");
    Invocation exported = run("export --table users --part-mib 1 --output %s", whole);
    assertThat(exported.number("rows")).isEqualTo(60_000);
    assertThat(exported.number("parts")).isEqualTo(5);
    assertThat(Files.size(whole.resolve("part-00000.safetensors"))).isLessThan((1 << 20) + 256);
    run("import --table copy --input %s", whole).succeeded();
    assertThat(ps.table("copy").spec().optimizer()).isEqualTo(ps.table("users").spec().optimizer());
    assertThat(ps.table("copy").pull(new long[] {-1}))
        .as("a key that has no row")
        .isEqualTo(ps.table("users").pull(new long[] {-1}));

    push(ps.table("users"), 59_500, 60_700);
    ps.table("users").delete(LongStream.range(0, 300).toArray());
    Path changes = work.resolve("changes");
    Invocation changed = run("export --table users --since monday --output %s", changes);
    assertThat(changed.number("rows")).isEqualTo(1_200);
    assertThat(changed.number("deleted_keys")).isEqualTo(300);
    assertRefused(run("import --table new --input %s", changes), 2, "import a whole export first");
    run("import --table stray --input %s", whole).succeeded();
    push(ps.table("stray"), 0, 1);
    assertRefused(run("import --table stray --input %s", changes), 2, "it has other rows");
    run("import --table copy --input %s", changes).succeeded();
    assertThat(rowsOf("copy").equals(rowsOf("users"))).as("the same rows").isTrue();
    run("restore --name monday").succeeded();
  }

  @Test
  void changesAreExactUnderTrainingAndImportedOnlyInOrder() {
    SparseTable table = ps.table(TableSpec.sparse("live", DIM));
    push(table, 0, 5_000);
    // Each day, rows come and go between the checkpoint and the export, and again after it.
    for (int day = 0; day < 3; day++) {
      run("checkpoint --tables live --name day" + day).succeeded();
      push(table, 10_000 + day, 10_001 + day);
      String since = day == 0 ? "" : " --since day" + (day - 1);
      Invocation export = run("export --table live --output %s" + since, work.resolve("d" + day));
      assertThat(export.number("rows")).isEqualTo(day == 0 ? 5_001 : 11);
      if (day < 2) {
        table.delete(new long[] {10_000 + day, day});
        push(table, 100, 110);
      }
    }
    run("import --table copy --input %s", work.resolve("d0")).succeeded();
    assertRefused(run("import --table copy --input %s", work.resolve("d2")), 2, "in between first");
    run("checkpoint --tables copy --name copy").succeeded();
    run("restore --name copy").succeeded();
    for (String day : List.of("d1", "d2", "d2")) {
      run("import --table copy --input %s", work.resolve(day)).succeeded();
    }
    assertRefused(run("import --table copy --input %s", work.resolve("d1")), 2, "a later export");
    Map<Long, String> last = rowsOf("live");
    assertThat(rowsOf("copy").equals(last)).isTrue();

    push(ps.table(TableSpec.sparse("other", DIM)), 0, 1);
    assertRefused(run("import --table other --input %s", work.resolve("d2")), 2, "holds no export");
    run("import --table other --force --input %s", work.resolve("d2")).succeeded();

    run("restore --name day1").succeeded();
    run("import --table live --input %s", work.resolve("d2")).succeeded();
    assertThat(rowsOf("live").equals(last)).as("onto the restored checkpoint").isTrue();
    List.of("day0", "day1", "day2", "copy").forEach(ps.checkpoints()::delete);
  }

  /** Every step lowers every weight by 1, in every shard. */
  @Test
  void anExportShowsASyncGroupBetweenTwoSteps() throws IOException {
    SparseTable table =
        ps.table(
            TableSpec.sparse("live", DIM).optimizer(Optimizer.sgd(1)).init(Initializer.zeros()));
    long[] keys = LongStream.range(0, 3_000).toArray();
    float[] ones = new float[keys.length * DIM];
    Arrays.fill(ones, 1);
    AtomicBoolean stop = new AtomicBoolean();
    try (GroupMember member = ps.join(GroupSpec.sync("job").size(1))) {
      member.endStep(Batch.create().push(table, keys, ones));
      CompletableFuture<Void> training =
          CompletableFuture.runAsync(
              () -> {
                while (!stop.get()) {
                  member.endStep(Batch.create().push(table, keys, ones));
                }
              });
      try {
        for (int round = 0; round < 5; round++) {
          Path folder = work.resolve("round" + round);
          run("export --table live --output %s", folder).succeeded();
          try (SafetensorsFile part =
              SafetensorsFile.open(new LocalLocation(folder.resolve("part-00000.safetensors")))) {
            float[] weights = part.readWeights(0, ones.length);
            assertThat(IntStream.range(0, ones.length).mapToDouble(i -> weights[i]).distinct())
                .hasSize(1);
          }
        }
      } finally {
        stop.set(true);
        training.join();
      }
    }
  }

  @Test
  void idsUnderAnotherNameAreNotTakenForADenseTensor() throws IOException {
    for (String name : List.of("ids", "Keys", "index")) {
      Path folder = Files.createDirectory(work.resolve(name));
      new SafetensorsWriter()
          .int64(name, new long[] {1, 2}, 2)
          .float32("weights", List.of(2L, 1L), new float[] {1, 2})
          .write(new LocalLocation(folder.resolve("a.safetensors")));
      assertRefused(
          run("import --table copy --input %s", folder), 2, name + ", and none called keys");
    }
    assertThat(ps.tables()).hasSize(1);
  }

  /** It has several slices, and its last block is not full. */
  @Test
  void aDenseTensorGoesOutInItsShapeAndComesBack() throws IOException {
    DenseTensor tensor = ps.tensor(TableSpec.dense("layer", 1_500, 1_401));
    float[] values = new float[tensor.size()];
    for (int i = 0; i < values.length; i++) {
      values[i] = i;
    }
    run("export --table layer --output %s", work.resolve("fresh")).succeeded();
    try (SafetensorsFile part =
        SafetensorsFile.open(new LocalLocation(work.resolve("fresh/part-00000.safetensors")))) {
      assertThat(Arrays.mismatch(part.readWeights(0, values.length), tensor.pull()))
          .as("blocks that were never written")
          .isNegative();
    }
    Path work = this.work.resolve("assigned");
    tensor.assign(values);
    run("export --table layer --output %s", work).succeeded();
    try (SafetensorsFile part =
        SafetensorsFile.open(new LocalLocation(work.resolve("part-00000.safetensors")))) {
      assertThat(part.weights().shape()).containsExactly(1_500L, 1_401L);
      assertThat(Arrays.mismatch(part.readWeights(0, values.length), values)).isNegative();
    }
    run("import --table copy --input %s", work).succeeded();
    assertThat(Arrays.mismatch(ps.tensor("copy").pull(), values)).isNegative();
  }

  @Test
  void aRestoreBetweenTheSlicesOfATensorFailsItsImport() {
    DenseTensor tensor = ps.tensor(TableSpec.dense("layer", 1_100_000));
    run("checkpoint --name layer --tables layer").succeeded();
    LongConsumer restoreHalfWay =
        bytes -> {
          if (bytes > 0) {
            run("restore --name layer").succeeded();
          }
        };
    assertThatThrownBy(
            () ->
                new TensorSlices(ps, tensor, restoreHalfWay)
                    .assign((first, count) -> new float[count]))
        .isInstanceOf(PsException.RolledBack.class);
    run("checkpoint --delete layer").succeeded();
  }

  @Test
  void checkpointsAreSavedListedRestoredAndDeleted() {
    push(ps.table(TableSpec.sparse("small", DIM)), 0, 10);
    Map<Long, String> before = rowsOf("small");
    assertThat(run("checkpoint --name mine --tables small").number("rows")).isEqualTo(10);
    push(ps.table("small"), 5, 20);
    assertThat(run("restore --name mine --tables small").json().get("name").getAsString())
        .isEqualTo("mine");
    assertThat(rowsOf("small")).isEqualTo(before);
    assertThat(run("checkpoint --list").json().getAsJsonArray("checkpoints")).hasSize(3);
    run("checkpoint --delete mine").succeeded();
    assertRefused(run("restore --name mine"), 1, "the newest are [sunday, monday]");
    assertRefused(run("checkpoint --name ../mine"), 2, "is no path");
    assertRefused(run("checkpoint --list --name mine"), 2, "go alone");
  }

  @Test
  void anExportOverwritesNothing() throws IOException {
    Path file = Files.writeString(work.resolve("manifest.json"), "mine");
    assertRefused(run("export --table users --output %s", work), 2, "is not empty");
    assertRefused(run("export --table users --output %s", file), 2, "is a file");
    assertThat(file).hasContent("mine");
  }

  @ParameterizedTest
  @CsvSource({
    "flipped, fails the checksum",
    "cut, cut short",
    "missing, no such file",
    "later, needs a newer release",
    "outside, no plain file name"
  })
  void aFaultInTheLastPartImportsNothing(String fault, String message) throws IOException {
    run("export --table users --part-mib 3 --output %s", work).succeeded();
    Path part = work.resolve("part-00001.safetensors");
    Path manifest = work.resolve("manifest.json");
    byte[] bytes = Files.readAllBytes(part);
    String json = Files.readString(manifest);
    bytes[bytes.length - 2] ^= 1;
    switch (fault) {
      case "flipped" -> Files.write(part, bytes);
      case "cut" -> Files.write(part, Arrays.copyOf(bytes, bytes.length / 2));
      case "missing" -> Files.delete(part);
      case "later" -> Files.writeString(manifest, json.replace("\"format\":1", "\"format\":2"));
      default -> Files.writeString(manifest, json.replace("part-00001", "../part-00001"));
    }
    assertRefused(run("import --table copy --input %s", work), 2, message);
    assertThat(ps.tables()).hasSize(1);
  }

  @Test
  void ownFilesWithWrongContentsAreRefused() throws IOException {
    long[] keys = {1, 2};
    new SafetensorsWriter()
        .int64("keys", keys, 2)
        .float32("weights", List.of(2L, 1L), new float[] {1, 2})
        .write(new LocalLocation(work.resolve("a.safetensors")));
    assertRefused(run("import --table users --input %s", work), 2, "holds rows of dim 16, but");
    new SafetensorsWriter()
        .int64("keys", keys, 2)
        .float32("weights", List.of(2L, 1L), new float[] {1, Float.NaN})
        .write(new LocalLocation(work.resolve("b.safetensors")));
    assertRefused(
        run("import --table copy --input %s", work),
        2,
        "b.safetensors: element 1 of weights is NaN");
    assertThat(ps.tables()).hasSize(1);
  }

  /** Users keep such folders, so this one must never be made anew. */
  @Test
  void anExportOfFormatOneStillLoads() {
    run("import --table old --input src/test/resources/export-v1").succeeded();
    assertThat(ps.table("old").pull(new long[] {Long.MIN_VALUE, 7}))
        .containsExactly(1.5f, -2, 3, 4.25f);
    assertThat(ps.table("old").spec().optimizer().kind()).isEqualTo("adagrad");
  }
}
