package io.psnode.launcher.export;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.client.DenseTensor;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import io.psnode.launcher.train.Invocation;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.testkit.TestCluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Which exports keep a copy exact, and which tables an import must not take for a copy. */
class CopiesTest {
  private static TestCluster cluster;
  private static PsClient ps;

  @TempDir Path work;

  @BeforeAll
  static void start(@TempDir Path checkpoints) {
    cluster = TestCluster.builder().shards(3).checkpointDir(checkpoints).build().start();
    ps = cluster.connect();
  }

  @BeforeEach
  void fillSource() {
    write("source", 0, 100);
  }

  @AfterEach
  void clear() {
    ps.tables().stream().map(TableSpec::name).forEach(ps::drop);
    ps.checkpoints().names().forEach(ps.checkpoints()::delete);
  }

  @AfterAll
  static void stop() {
    ps.close();
    cluster.close();
  }

  private static void write(String name, long from, long to) {
    float[] ones = new float[(int) (to - from)];
    Arrays.fill(ones, 1);
    boolean exists = ps.tables().stream().anyMatch(spec -> spec.name().equals(name));
    SparseTable table = exists ? ps.table(name) : ps.table(TableSpec.sparse(name, 1));
    table.add(LongStream.range(from, to).toArray(), ones);
  }

  private static void delete(String name, long... keys) {
    ps.table(name).delete(keys);
  }

  private static Map<Long, Float> rowsOf(String table) {
    Map<Long, Float> rows = new TreeMap<>();
    for (Rows page : ps.table(table).scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        rows.put(page.keys()[i], page.values()[i]);
      }
    }
    return rows;
  }

  private Invocation export(String table, String folder, String flags) {
    String line = "export --json --table %s --output %s --seeds %s " + flags;
    return Invocation.run(line.strip(), table, work.resolve(folder), cluster.seeds()).succeeded();
  }

  /** Takes a checkpoint of the same name first. */
  private void exportDay(String table, String day, String flags) {
    ps.checkpoints().save(day);
    export(table, day, flags);
  }

  private Invocation load(String table, String folder, String... flags) {
    String line = "import --json --table %s --input %s --seeds %s " + String.join(" ", flags);
    return Invocation.run(line.strip(), table, work.resolve(folder), cluster.seeds());
  }

  private static void assertRefused(Invocation run, String message) {
    assertThat(run.err()).contains(message);
    assertThat(run.exitCode()).isEqualTo(2);
  }

  @Test
  void aTensorTakesNoChangesThatAreOlderThanIt() {
    DenseTensor layer = ps.tensor(TableSpec.dense("layer", 2).init(Initializer.zeros()));
    exportDay("layer", "sunday", "");
    layer.add(new float[] {1, 1});
    exportDay("layer", "monday", "--since sunday");
    layer.add(new float[] {1, 1});
    exportDay("layer", "tuesday", "--since monday");

    load("copy", "tuesday").succeeded();
    load("copy", "tuesday").succeeded();
    assertRefused(load("copy", "monday"), "a later export");
    assertThat(ps.tensor("copy").pull()).containsExactly(2, 2);
    load("copy", "monday", "--force").succeeded();
    assertThat(ps.tensor("copy").pull()).containsExactly(1, 1);
    load("copy", "sunday").succeeded();
    assertThat(ps.tensor("copy").pull()).containsExactly(0, 0);
    assertThat(SavedModels.open(work.resolve("monday").toString(), "default", Set.of()).tables())
        .as("what a replica loads")
        .hasSize(1);

    ps.drop("copy");
    ps.checkpoints().restore("tuesday");
    export("layer", "restored", "--since tuesday");
    load("copy", "tuesday").succeeded();
    load("copy", "restored").succeeded();
    assertRefused(load("copy", "monday"), "a later export");
  }

  @Test
  void aWholeExportDeletesOtherRowsOnlyWithReplace() {
    exportDay("source", "sunday", "");
    Map<Long, Float> sunday = rowsOf("source");
    delete("source", 1, 2, 3);
    write("source", 90, 110);
    exportDay("source", "monday", "");
    write("source", 7, 8);
    exportDay("source", "tuesday", "--since monday");

    load("copy", "sunday").succeeded();
    assertThat(load("copy", "monday").succeeded().err()).contains("is no copy");
    assertThat(rowsOf("copy")).containsKeys(1L, 2L, 3L);
    assertRefused(load("copy", "tuesday"), "Import a whole export with --replace");
    assertRefused(load("copy", "tuesday", "--replace"), "needs a whole export");
    assertThat(load("copy", "monday", "--replace").number("deleted_keys")).isEqualTo(3);
    load("copy", "tuesday").succeeded();
    assertThat(rowsOf("copy")).isEqualTo(rowsOf("source"));
    load("copy", "sunday", "--replace").succeeded();
    assertThat(rowsOf("copy")).isEqualTo(sunday);

    ps.checkpoints().restore("monday");
    ps.rename("source", "renamed");
    export("renamed", "later", "");
    load("copy", "later", "--replace").succeeded();
    assertThat(rowsOf("copy")).as("after the source's restore").isEqualTo(rowsOf("renamed"));
  }

  @Test
  void aTableWithRowsOfItsOwnKeepsThemAndIsNoCopy() throws IOException {
    exportDay("source", "sunday", "");
    write("source", 7, 8);
    exportDay("source", "monday", "--since sunday");

    write("declared", 500, 501);
    load("trained", "sunday").succeeded();
    write("trained", 500, 501);
    assertRefused(load("trained", "monday"), "written since its last import");
    write("another", 500, 501);
    export("another", "another", "");
    load("mixed", "another").succeeded();
    load("patched", "sunday").succeeded();
    new SafetensorsWriter()
        .int64("keys", new long[] {500}, 1)
        .float32("weights", List.of(1L), new float[] {1})
        .write(
            new LocalLocation(Files.createDirectory(work.resolve("own")).resolve("a.safetensors")));
    load("patched", "own").succeeded();

    for (String table : List.of("declared", "trained", "mixed", "patched")) {
      assertThat(load(table, "sunday").succeeded().err()).contains("is no copy");
      load(table, "sunday").succeeded();
      assertRefused(load(table, "monday"), "Import a whole export with --replace");
      load(table, "monday", "--force").succeeded();
      load(table, "sunday").succeeded();
      assertThat(rowsOf(table)).as(table).hasSize(101).containsKey(500L);
    }

    write("covered", 0, 10);
    load("covered", "sunday").succeeded();
    load("covered", "monday").succeeded();
    assertThat(rowsOf("covered")).isEqualTo(rowsOf("source"));
  }

  @Test
  void aCopyThatWasForcedPastAGapNeedsAWholeExport() {
    exportDay("source", "sunday", "");
    delete("source", 1);
    exportDay("source", "monday", "--since sunday");
    delete("source", 2);
    exportDay("source", "tuesday", "--since monday");
    delete("source", 3);
    exportDay("source", "wednesday", "--since tuesday");
    export("source", "whole", "");

    load("copy", "sunday").succeeded();
    load("copy", "tuesday", "--force").succeeded();
    assertRefused(load("copy", "wednesday"), "did not fit. Import a whole export");
    load("copy", "whole", "--replace").succeeded();
    assertThat(rowsOf("copy")).isEqualTo(rowsOf("source"));
  }

  @Test
  void otherRowsAreFoundInSeveralPasses() throws IOException {
    export("source", "whole", "");
    write("source", 100, 150);
    SparseTable table = ps.table("source");
    var others =
        new OtherRows(new ImportFolder(new LocalLocation(work.resolve("whole"))), table, 30);
    assertThat(others.delete()).isEqualTo(50);
    assertThat(rowsOf("source")).hasSize(100);
  }

  @Test
  void changesFollowATableThroughRenames() {
    write("other", 50, 300);
    ps.rename("source", "saved");
    ps.tensor(TableSpec.dense("layer", 2));
    exportDay("saved", "sunday", "");
    load("copy", "sunday").succeeded();
    delete("saved", 1);
    write("saved", 7, 9);
    ps.rename("other", "spare");
    ps.rename("saved", "other");
    ps.rename("layer", "layer2");

    Invocation followed = export("other", "monday", "--since sunday");
    assertThat(followed.number("rows")).isEqualTo(2);
    assertThat(followed.err()).doesNotContain("every row is compared");
    load("copy", "monday").succeeded();
    assertThat(rowsOf("copy")).isEqualTo(rowsOf("other"));
    export("layer2", "layer", "--since sunday");

    write("saved", 95, 105);
    assertThat(export("saved", "namesake", "--since sunday").err())
        .contains("every row is compared");
    load("second", "sunday").succeeded();
    load("second", "namesake").succeeded();
    assertThat(rowsOf("second")).isEqualTo(rowsOf("saved"));
  }
}
