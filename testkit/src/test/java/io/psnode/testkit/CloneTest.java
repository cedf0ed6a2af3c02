package io.psnode.testkit;

import static io.psnode.testkit.Models.counter;
import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.firstColumn;
import static io.psnode.testkit.Models.patiently;
import static io.psnode.testkit.Models.push;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.stats;
import static io.psnode.testkit.Models.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.CloneOptions;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.transport.Status;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Clones on servers that have data folders, and no checkpoint folder. */
class CloneTest {
  private static final CloneOptions TO_FORK = CloneOptions.defaults().toNamespace("fork");

  @TempDir static Path data;
  private static TestCluster cluster;
  private static PsClient ps;
  private static PsClient fork;

  @BeforeAll
  static void start() {
    cluster = TestCluster.builder().servers(2).memory(32 << 20).dataDir(data).build().start();
    ps = cluster.connect();
    fork = cluster.connect("fork");
  }

  @AfterEach
  void dropAll() {
    ps.namespaces().forEach(namespace -> ps.dropNamespace(namespace.name()));
    assertThat(ps.namespaces()).isEmpty();
  }

  @AfterAll
  static void stop() {
    ps.close();
    fork.close();
    cluster.close();
  }

  @Test
  void aCloneTrainsOnAsItsSourceWouldAndOutlivesEveryProcess() {
    List<TableSpec> specs =
        List.of(
            TableSpec.sparse("rare", 3)
                .optimizer(Optimizer.adam(0.1))
                .admitAfter(2)
                .expireAfterSteps(3),
            TableSpec.sparse("capped", 3).maxRows(900));
    Models.train(ps, 20_000, 1);
    specs.forEach(spec -> pushSteps(ps.table(spec), 0, 6));
    ps.tables().forEach(table -> ps.clone(table.name(), table.name(), TO_FORK));
    assertThat(digest(fork)).isEqualTo(digest(ps));

    cluster.restartAll();

    for (PsClient each : List.of(ps, fork)) {
      Models.train(each, 30_000, 2);
      specs.forEach(spec -> pushSteps(each.table(spec), 6, 8));
    }
    assertThat(digest(fork)).isEqualTo(digest(ps));
  }

  @Test
  void underAnotherOptimizerItTrainsAsATableThatWasAssignedTheWeights() {
    long[] keys = range(0, 5_000);
    SparseTable source =
        ps.table(TableSpec.sparse("users", 5).optimizer(Optimizer.adam(0.1)).expireAfterSteps(2));
    for (int step = 0; step < 5; step++) {
      push(source, keys, step);
    }
    for (Optimizer optimizer :
        List.of(
            Optimizer.sgd(0.1),
            Optimizer.adam(0.2),
            Optimizer.of("adagrad", 0.1).with("initial_accumulator_value", 2),
            Optimizer.of("rowwise_adagrad", 0.1).with("initial_accumulator_value", 3))) {
      String name = optimizer.kind();
      ps.clone("users", name, CloneOptions.defaults().optimizer(optimizer));
      assertThat(stats(ps, name).step()).isZero();
      TableSpec spec = TableSpec.sparse(name, 5).optimizer(optimizer).expireAfterSteps(2);
      SparseTable clone = ps.table(spec);
      SparseTable expected = fork.table(spec.seed(source.spec().seed()));
      expected.assign(keys, source.pull(keys));

      for (SparseTable table : List.of(clone, expected)) {
        push(table, range(2_000, 6_000), 7);
        push(table, range(2_000, 6_000), 8);
      }
      assertThat(clone.pull(range(0, 7_000))).as(name).isEqualTo(expected.pull(range(0, 7_000)));
    }
  }

  @Test
  void aSyncGroupIsClonedBetweenTwoSteps() {
    long[] keys = range(0, 50_000);
    SparseTable table = ps.table(counter("t"));
    AtomicBoolean cloning = new AtomicBoolean(true);
    CompletableFuture<Long> trainer =
        CompletableFuture.supplyAsync(
            () -> {
              try (GroupMember member = ps.join(GroupSpec.sync("job").size(1))) {
                while (cloning.get()) {
                  member.endStep(Batch.create().push(table, keys, filled(keys.length, 1)));
                }
                return member.step();
              }
            });
    try {
      patiently().until(() -> table.pull(range(0, 1))[0] < -1);
      for (int round = 0; round < 5; round++) {
        ps.clone("t", "copy");
        Map<Long, Float> rows = firstColumn(ps.table("copy"));
        assertThat(rows.size()).isEqualTo(keys.length);
        assertThat(Set.copyOf(rows.values())).hasSize(1);
        ps.drop("copy");
      }
    } finally {
      cloning.set(false);
    }
    float steps = trainer.join();
    assertThat(Set.copyOf(firstColumn(table).values())).containsExactly(-steps);
  }

  @Test
  void aRefusedCloneLeavesNothingBehind() {
    SparseTable big = ps.table(TableSpec.sparse("big", 256));
    big.assign(range(0, 9_000), filled(9_000 * 256, 1));
    ps.table(counter("taken"));
    long used = memoryUsed();

    assertThatThrownBy(
            () -> ps.clone("big", "x", CloneOptions.defaults().optimizer(Optimizer.adam(1))))
        .isInstanceOf(PsException.Full.class)
        .hasMessageContaining("Raise --memory");
    assertThatThrownBy(() -> ps.clone("big", "taken")).isInstanceOf(PsException.Conflict.class);
    assertThatThrownBy(() -> ps.clone("absent", "x")).isInstanceOf(PsException.NotFound.class);
    assertThatThrownBy(
            () ->
                ps.clone(
                    "big",
                    "x",
                    CloneOptions.defaults().optimizer(Optimizer.sgd(1).with("beta", 1))))
        .isInstanceOf(PsException.Invalid.class);

    assertThat(ps.tables()).hasSize(2);
    patiently().until(() -> memoryUsed() <= used);
    ps.clone("big", "x");
    assertThat(stats(ps, "x").rows()).isEqualTo(9_000);
  }

  private static void pushSteps(SparseTable table, long from, long to) {
    for (long step = from; step < to; step++) {
      push(table, range(200 * step, 200 * step + 700), step);
    }
  }

  private static long memoryUsed() {
    return status(ps).servers().stream().mapToLong(Status.Member::memoryUsed).sum();
  }
}
