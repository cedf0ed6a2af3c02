package io.psnode.testkit;

import static io.psnode.testkit.Models.counter;
import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.status;
import static io.psnode.testkit.Models.train;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.Checkpoint;
import io.psnode.client.CloneOptions;
import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.NamespaceSize;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Experiments that share one cluster. Each test has namespaces of its own. */
class NamespacesTest {
  private static final long[] KEYS = range(0, 100);

  @TempDir static Path folder;
  private static TestCluster cluster;

  @BeforeAll
  static void start() {
    cluster =
        TestCluster.builder().servers(2).checkpointDir(folder).checkpointKeep(1).build().start();
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @Test
  void aTableGivesTheSameNumbersInAnyNamespaceAndIsSeenInNoOther() throws Exception {
    try (PsClient one = cluster.connect("same-1");
        PsClient two = cluster.connect("same-2");
        PsClient plain = cluster.connect()) {
      train(one, 100, 1);
      train(two, 100, 1);

      assertThat(digest(two)).isEqualTo(digest(one));
      assertThat(two.table("users").pull(range(0, 200)))
          .isEqualTo(one.table("users").pull(range(0, 200)));
      assertThat(plain.tables()).isEmpty();
      assertThat(status(plain).tables()).isEmpty();
      assertThat(status(plain).namespaces())
          .anyMatch(each -> each.name().equals("same-1") && each.tables() == 2);

      train(two, 100, 2);
      two.drop("layer");
      assertThat(one.tables()).hasSize(2);
      assertThat(serializedAndBack(two.table("users")).pull(KEYS))
          .isEqualTo(two.table("users").pull(KEYS))
          .isNotEqualTo(serializedAndBack(one.table("users")).pull(KEYS));
    }
  }

  private static SparseTable serializedAndBack(SparseTable table) throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(table);
    }
    return (SparseTable)
        new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
  }

  @Test
  void aRestoreRewindsNoOtherNamespacesTablesGroupsOrQueues() {
    GroupSpec job = GroupSpec.sync("job").size(1);
    try (PsClient rewinder = cluster.connect("rewinder");
        PsClient bystander = cluster.connect("bystander");
        GroupMember own = rewinder.join(job);
        GroupMember member = bystander.join(job)) {
      SparseTable table = bystander.table(counter("t"));
      DataQueue queue = member.queue("files", "data", 3, 1);
      rewinder.table(counter("t")).assign(KEYS, filled(100, 5));
      assertThat(own.queue("files", "other data", 5, 1).next()).isPresent();
      assertThat(queue.next().orElseThrow().index()).isZero();
      member.endStep(Batch.create().push(table, KEYS, filled(100, 1)));
      Checkpoint saved = rewinder.checkpoints().save("monday");
      assertThat(queue.next().orElseThrow().index()).isOne();

      rewinder.checkpoints().restore();

      member.endStep(Batch.create().push(table, KEYS, filled(100, 1)));
      assertThat(table.pull(KEYS)).containsOnly(-2);
      assertThat(queue.next().orElseThrow().index()).isEqualTo(2);
      assertThat(saved.groupSteps()).isEqualTo(Map.of("job", 0L));
      assertThat(bystander.checkpoints().names()).isEmpty();
      assertThat(bystander.checkpoints().save("monday").groupSteps()).isEqualTo(Map.of("job", 2L));
      assertThat(status(rewinder).groups()).isEmpty();
    }
  }

  @Test
  void withinOneNamespaceTheWriteAfterAPullFailsAsRolledBack() throws Exception {
    try (PsClient rewinder = cluster.connect("shared");
        PsClient other = cluster.connect("shared")) {
      SparseTable own = rewinder.table(counter("t"));
      SparseTable table = other.table("t");
      other.table(counter("unrelated"));
      rewinder.checkpoints().save("empty");
      table.push(KEYS, filled(100, 1));
      rewinder.checkpoints().restore("empty", List.of("t"));
      other.checkpoints().restore("empty", List.of("unrelated"));

      assertThat(table.pull(KEYS)).containsOnly(0);
      assertThatThrownBy(() -> table.pushAsync(KEYS, filled(100, 1)).join())
          .hasCauseInstanceOf(PsException.RolledBack.class);
      table.push(KEYS, filled(100, 2));
      SparseTable copy = serializedAndBack(own);
      assertThat(copy.pull(KEYS)).containsOnly(-2);
      copy.push(KEYS, filled(100, 1));
      own.push(KEYS, filled(100, 1));
      assertThat(table.pull(KEYS)).containsOnly(-4);
    }
  }

  @Test
  void retentionIsEachNamespacesOwnAndNamesStayInTheirFolders() throws IOException {
    List<String> names = List.of("Odd", "odd", "../<b> \u00e9");
    for (String name : names) {
      try (PsClient ps = cluster.connect(name)) {
        ps.table(counter("t"));
        ps.checkpoints().save();
        ps.checkpoints().save();
        assertThatThrownBy(() -> ps.checkpoints().save("Namespaces"))
            .isInstanceOf(PsException.Invalid.class);
      }
    }
    for (String name : List.of("%4fdd", "odd", "%2e%2e%2f%3cb%3e%20%c3%a9")) {
      assertThat(Models.filesIn(folder.resolve("namespaces").resolve(name)))
          .containsExactly("auto-000002");
    }
    assertThatThrownBy(() -> cluster.connect("")).isInstanceOf(PsException.Invalid.class);
    assertThatThrownBy(() -> cluster.connect("x".repeat(81))).hasMessageContaining("80");
  }

  @Test
  void handlesAndIncrementsFollowARename() {
    try (PsClient ps = cluster.connect("rename");
        PsClient other = cluster.connect("rename")) {
      ps.table(TableSpec.sparse("users", 1).optimizer(Optimizer.sgd(1)))
          .assign(KEYS, filled(100, 5));
      SparseTable held = other.table("users");
      float[] absent = held.pull(range(500, 510));
      ps.checkpoints().save("base");
      ps.table(counter("taken"));

      assertThatThrownBy(() -> ps.rename("users", "taken"))
          .isInstanceOf(PsException.Conflict.class);
      ps.rename("users", "v2");
      ps.rename("taken", "users");

      held.push(range(0, 1), filled(1, 1));
      SparseTable declared = ps.table(TableSpec.sparse("v2", 1).optimizer(Optimizer.sgd(1)));
      assertThat(declared.pull(range(500, 510))).isEqualTo(absent);
      assertThatThrownBy(() -> ps.table(TableSpec.sparse("v2", 1).seed(7)))
          .hasMessageContaining("seed");
      Checkpoint increment = ps.checkpoints().save(SaveOptions.defaults().incremental(true));
      assertThat(increment.rows()).isOne();

      for (int restores = 0; restores < 2; restores++) {
        ps.checkpoints().restore(increment.name());
      }
      assertThat(held.pull(range(0, 2)))
          .as("not the table that has its old name")
          .containsExactly(4, 5);
      assertThat(held.name()).isEqualTo("v2");
    }
  }

  @Test
  void aRestoreUnderAnotherNameLeavesEveryLiveTableAlone() {
    try (PsClient ps = cluster.connect("beside")) {
      SparseTable users = ps.table(counter("users"));
      SparseTable items = ps.table(counter("items"));
      users.assign(KEYS, filled(100, 5));
      ps.checkpoints().save("monday");
      Batch.create().push(users, KEYS, filled(100, 1)).push(items, KEYS, filled(100, 1)).run();

      ps.checkpoints().restore("monday", Map.of("users", "users-monday"));

      assertThatThrownBy(() -> ps.checkpoints().restore("monday", Map.of("users", "items")))
          .isInstanceOf(PsException.Conflict.class);
      assertThatThrownBy(
              () -> ps.checkpoints().restore("monday", Map.of("users", "x", "items", "x")))
          .isInstanceOf(PsException.Invalid.class);
      assertThatThrownBy(() -> ps.checkpoints().restore("monday", Map.of("absent", "x")))
          .isInstanceOf(PsException.NotFound.class);
      assertThat(ps.table("users-monday").pull(KEYS)).containsOnly(5);
      assertThat(users.pull(KEYS)).containsOnly(4);
      assertThat(items.pull(KEYS)).containsOnly(-1);
    }
  }

  @Test
  void aNamespaceIsSizedAndDroppedWhole() throws IOException {
    try (PsClient ps = cluster.connect("doomed");
        PsClient plain = cluster.connect();
        GroupMember member = ps.join(GroupSpec.async("job"))) {
      SparseTable table = ps.table(counter("t"));
      table.assign(KEYS, filled(100, 1));
      long bytes = ps.checkpoints().save("full").bytes();
      bytes += ps.checkpoints().save(SaveOptions.defaults().incremental(true)).bytes();
      assertThat(plain.namespaces())
          .contains(new NamespaceSize("doomed", 1, 100, Models.stats(ps, "t").bytes(), 2, bytes));

      plain.dropNamespace("doomed");

      assertThat(plain.namespaces()).noneMatch(size -> size.name().equals("doomed"));
      assertThat(Models.filesIn(folder.resolve("namespaces"))).doesNotContain("doomed");
      assertThatThrownBy(() -> table.pull(KEYS)).isInstanceOf(PsException.NotFound.class);
      assertThatThrownBy(() -> member.barrier("b")).isInstanceOf(PsException.Dropped.class);
      assertThat(status(ps).lastCheckpoint()).isNull();
    }
  }

  @Test
  void aNewClusterBringsBackEveryNamespace(@TempDir Path own) {
    List<String> names = List.of("default", "Exp 7", "exp 7");
    Map<String, String> digests = new HashMap<>();
    try (TestCluster first = TestCluster.builder().servers(2).checkpointDir(own).build().start()) {
      for (String name : names) {
        try (PsClient ps = first.connect(name)) {
          train(ps, 100, name.hashCode());
          digests.put(name, digest(ps));
        }
      }
      first.stop(first.nodes().toArray(TestNode[]::new));
    }
    try (TestCluster second =
        TestCluster.builder()
            .shards(3)
            .checkpointDir(own)
            .checkpointInterval(Duration.ofMillis(200))
            .build()
            .start()) {
      for (String name : names) {
        try (PsClient ps = second.connect(name)) {
          assertThat(digest(ps)).as(name).isEqualTo(digests.get(name));
          Models.patiently().until(() -> ps.checkpoints().names().size() > 1);
        }
      }
    }
  }

  @Test
  void aNewClusterClosesANamespaceWhoseCheckpointsAreDamagedAndServesTheOthers(@TempDir Path own)
      throws IOException {
    TestCluster.Builder builder = TestCluster.builder().checkpointDir(own);
    try (TestCluster first = builder.build().start()) {
      for (String namespace : List.of("good", "mended", "dropped")) {
        try (PsClient ps = first.connect(namespace)) {
          ps.table(counter("t")).push(KEYS, filled(KEYS.length, -1));
        }
      }
      first.stop(first.nodes().toArray(TestNode[]::new));
    }
    Path file = own.resolve("namespaces/mended/auto-000001/shard-0000.rows");
    Path aside = Files.move(file, own.resolve(".aside"));
    Files.writeString(own.resolve("namespaces/dropped/auto-000001/manifest.json"), "{");

    try (TestCluster second = builder.build().start();
        PsClient good = second.connect("good");
        PsClient mended = second.connect("mended");
        PsClient dropped = second.connect("dropped")) {
      assertThat(good.table("t").pull(KEYS)).containsOnly(1);
      assertThat(status(good).warnings()).filteredOn(text -> text.contains("is closed")).hasSize(2);
      List<Runnable> refused =
          List.of(
              () -> mended.table(counter("t")),
              () -> mended.checkpoints().save(),
              () -> good.clone("t", "t", CloneOptions.defaults().toNamespace("mended")));
      for (Runnable call : refused) {
        assertThatThrownBy(call::run).hasMessageContainingAll("is closed", file.toString());
      }

      Files.move(aside, file);
      mended.checkpoints().restore();
      assertThat(good.namespaces()).anyMatch(listed -> listed.name().equals("dropped"));
      good.dropNamespace("dropped");

      assertThat(mended.table(counter("t")).pull(KEYS)).containsOnly(1);
      mended.table(counter("another"));
      assertThat(dropped.table(counter("t")).pull(KEYS)).containsOnly(0);
    }
  }

  @Test
  void aRestoreUnderItsOwnNameReplacesNoLiveTable() {
    try (PsClient ps = cluster.connect("own-name")) {
      ps.table(counter("t"));
      ps.checkpoints().save("then");
      assertThatThrownBy(() -> ps.checkpoints().restore("then", Map.of("t", "t")))
          .isInstanceOf(PsException.Conflict.class);
    }
  }
}
