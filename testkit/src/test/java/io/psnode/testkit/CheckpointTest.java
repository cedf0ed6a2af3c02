package io.psnode.testkit;

import static io.psnode.testkit.Models.counter;
import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.filesIn;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.firstColumn;
import static io.psnode.testkit.Models.flipLastByte;
import static io.psnode.testkit.Models.patiently;
import static io.psnode.testkit.Models.push;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.status;
import static io.psnode.testkit.Models.train;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.actors.node.Node;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.Checkpoint;
import io.psnode.client.Checkpoints;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.transport.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Saves and restores on a cluster that keeps running. */
class CheckpointTest {
  private static final SaveOptions ALL = SaveOptions.defaults();
  private static final SaveOptions CHANGES = ALL.incremental(true);

  @TempDir static Path folder;
  private static TestCluster cluster;
  private static PsClient ps;
  private static Checkpoints checkpoints;

  @BeforeAll
  static void start() {
    cluster = TestCluster.builder().servers(2).checkpointDir(folder).checkpointKeep(2).build();
    ps = cluster.start().connect();
    checkpoints = ps.checkpoints();
  }

  @AfterEach
  void clear() {
    ps.tables().forEach(table -> ps.drop(table.name()));
    List<String> names = checkpoints.names();
    for (int i = names.size() - 1; i >= 0; i--) {
      checkpoints.delete(names.get(i));
    }
  }

  @AfterAll
  static void stop() {
    ps.close();
    cluster.close();
  }

  @Test
  void aRestoreBringsBackRowsStateSpecsAndTheBlob() {
    train(ps, 2_000, 1);
    String before = digest(ps);
    byte[] blob = new byte[64 << 10];
    new SplittableRandom(1).nextBytes(blob);
    Checkpoint saved = checkpoints.save(ALL.name("first").blob(blob));
    assertThat(saved.tables()).containsExactlyInAnyOrder("users", "layer");
    assertThat(saved.rows()).isEqualTo(2_000 + 7);

    train(ps, 4_000, 2);
    ps.alter(ps.table("users").spec().optimizer(Optimizer.adam(0.5)));
    ps.drop("layer");
    assertThat(digest(ps)).isNotEqualTo(before);

    assertThat(checkpoints.restore().blob()).isEqualTo(blob);
    assertThat(digest(ps)).isEqualTo(before);
    assertThat(ps.table("users").spec().optimizer().settings()).containsEntry("lr", 0.1);
    assertThatThrownBy(() -> checkpoints.save("first")).isInstanceOf(PsException.Conflict.class);
    assertThatThrownBy(() -> ALL.blob(new byte[blob.length + 1]))
        .isInstanceOf(PsException.Invalid.class);
  }

  @Test
  void pickedTablesLeaveTheOthersAlone() {
    long[] key = {1};
    List<String> names = List.of("a", "b");
    names.forEach(name -> ps.table(counter(name)).assign(key, filled(1, 1)));
    checkpoints.save("both");
    assertThat(checkpoints.save(ALL.name("only-a").tables(List.of("a"))).tables())
        .containsExactly("a");
    assertThat(checkpoints.latest().orElseThrow().name()).isEqualTo("both");

    names.forEach(name -> ps.table(name).assign(key, filled(1, 2)));
    checkpoints.restore("only-a");
    assertThat(names.stream().map(name -> ps.table(name).pull(key)[0])).containsExactly(1f, 2f);
    ps.table("a").assign(key, filled(1, 3));
    checkpoints.restore("both", List.of("b"));
    assertThat(names.stream().map(name -> ps.table(name).pull(key)[0])).containsExactly(3f, 1f);

    assertThatThrownBy(() -> checkpoints.restore("only-a", List.of("b")))
        .isInstanceOf(PsException.NotFound.class)
        .hasMessageContaining("no table 'b'; it has [a]");
    assertThatThrownBy(() -> checkpoints.save(ALL.tables(List.of("c"))))
        .isInstanceOf(PsException.NotFound.class);
    assertThatThrownBy(() -> ALL.tables(List.of())).isInstanceOf(PsException.Invalid.class);
    assertThatThrownBy(() -> checkpoints.restore("both", List.of()))
        .isInstanceOf(PsException.Invalid.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"../up", "a/b", "..", ".owners", "", "a\\b"})
  void aNameIsNeverAPath(String name) {
    assertThatThrownBy(() -> checkpoints.save(name)).isInstanceOf(PsException.Invalid.class);
    assertThatThrownBy(() -> checkpoints.restore(name)).isInstanceOf(PsException.Invalid.class);
    assertThatThrownBy(() -> checkpoints.delete(name)).isInstanceOf(PsException.Invalid.class);
  }

  @Test
  void retentionSparesNamedCheckpointsAndBases() throws IOException {
    train(ps, 100, 1);
    checkpoints.save("named");
    String base = checkpoints.save().name();
    String first = checkpoints.save(CHANGES).name();
    String second = checkpoints.save(CHANGES).name();
    String full = checkpoints.save().name();
    assertThat(checkpoints.names()).containsExactly("named", base, first, second, full);
    assertThatThrownBy(() -> checkpoints.delete(base))
        .isInstanceOf(PsException.Conflict.class)
        .hasMessageContaining(first);

    String last = checkpoints.save().name();
    assertThat(filesIn(folder)).containsExactly(".owners", full, last, "named");
  }

  @Test
  void incrementsHoldOnlyChangesAndNeedTheirWholeChain(@TempDir Path away) throws IOException {
    SparseTable table =
        ps.table(TableSpec.sparse("t", 4).optimizer(Optimizer.adam(0.1)).maxRows(4_000));
    push(table, range(0, 3_000), 1);
    checkpoints.save("full");
    push(table, range(0, 100), 2);
    push(table, range(3_000, 3_050), 3);
    table.delete(range(200, 300));
    Checkpoint middle = checkpoints.save(CHANGES.name("middle"));
    assertThat(middle.base()).contains("full");
    assertThat(middle.rows()).isEqualTo(150);

    push(table, range(250, 260), 4);
    push(table, range(10_000, 13_000), 5);
    assertThat(checkpoints.save(CHANGES.name("last")).rows()).isEqualTo(3_010);
    Map<Long, Float> rows = firstColumn(table);
    assertThat(rows).as("the cap has evicted some").hasSize(4_000);
    String before = digest(ps);

    push(table, range(0, 3_000), 6);
    checkpoints.restore("last");
    assertThat(digest(ps)).isEqualTo(before);
    assertThat(firstColumn(table)).isEqualTo(rows);

    Files.move(folder.resolve("middle"), away.resolve("middle"));
    assertThatThrownBy(() -> checkpoints.restore("last"))
        .hasMessageContaining("its base " + folder.resolve("middle") + " is missing");
    assertThat(digest(ps)).isEqualTo(before);
  }

  @ParameterizedTest
  @ValueSource(strings = {"truncated", "flipped", "missing"})
  void aDamagedFileIsNamedAndChangesNothing(String damage) throws IOException {
    train(ps, 2_000, 1);
    checkpoints.save("saved");
    train(ps, 2_000, 2);
    String live = digest(ps);
    long used = memoryUsed();
    Path file = folder.resolve("saved/shard-0007.rows");
    switch (damage) {
      case "truncated" -> Files.write(file, Arrays.copyOf(Files.readAllBytes(file), 1_000));
      case "flipped" -> flipLastByte(file);
      default -> Files.delete(file);
    }

    assertThatThrownBy(checkpoints::restore).hasMessageContaining(file.toString());
    assertThat(digest(ps)).isEqualTo(live);
    patiently().untilAsserted(() -> assertThat(memoryUsed()).isLessThanOrEqualTo(used));
  }

  private static long memoryUsed() {
    return status(ps).servers().stream().mapToLong(Status.Member::memoryUsed).sum();
  }

  @Test
  void aWriteFromBeforeARestoreFailsAsRolledBack() {
    long[] keys = range(0, 100);
    SparseTable own = ps.table(counter("t"));
    own.assign(keys, filled(100, 5));
    checkpoints.save();
    try (PsClient other = cluster.connect()) {
      SparseTable stale = other.table("t");
      stale.push(keys, filled(100, 1));
      checkpoints.restore();

      assertThatThrownBy(() -> stale.push(keys, filled(100, 1)))
          .isInstanceOf(PsException.RolledBack.class);
      assertThat(stale.pull(keys)).containsOnly(5);
      stale.push(keys, filled(100, 2));
      assertThat(stale.pull(keys)).containsOnly(3);
      own.push(keys, filled(100, 1));
      assertThat(stale.pull(keys)).as("the restoring client's handle follows").containsOnly(2);
    }
  }

  @Test
  void aSyncGroupIsCutBetweenTwoSteps() throws Exception {
    long[] keys = range(0, 100);
    SparseTable table = ps.table(counter("t"));
    AtomicBoolean saved = new AtomicBoolean();
    Checkpoint checkpoint;
    try (GroupMember member = ps.join(GroupSpec.sync("job").size(1), 0)) {
      Runnable step = () -> member.endStep(Batch.create().push(table, keys, filled(100, -1)));
      step.run();
      CompletableFuture<Void> training =
          CompletableFuture.runAsync(
              () -> {
                while (!saved.get()) {
                  step.run();
                }
              });
      try {
        checkpoint = checkpoints.save();
      } finally {
        saved.set(true);
      }
      training.get(2, TimeUnit.MINUTES);
      member.finish();
    }
    checkpoints.restore();
    assertThat(table.pull(keys)).containsOnly(checkpoint.groupSteps().get("job").floatValue());
  }

  @Test
  void aSecondClusterWaitsForTheFolder() {
    train(ps, 100, 1);
    checkpoints.save();
    var settings = TestCluster.builder().checkpointDir(folder).build().settings(true);
    Node rival = Node.start(settings);
    try (PsClient other = PsClient.connect(rival.address().toString())) {
      patiently()
          .untilAsserted(
              () -> assertThat(status(other).waitingFor()).contains("another running cluster"));
      assertThat(status(other).ready()).isFalse();
      assertThatThrownBy(() -> other.checkpoints().save()).isInstanceOf(PsException.Conflict.class);
    } finally {
      Waits.get("the rival to end", rival.abort());
    }
  }
}
