package io.psnode.testkit;

import static io.psnode.testkit.Models.counter;
import static io.psnode.testkit.Models.digest;
import static io.psnode.testkit.Models.events;
import static io.psnode.testkit.Models.filesIn;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.firstColumn;
import static io.psnode.testkit.Models.flipLastByte;
import static io.psnode.testkit.Models.noise;
import static io.psnode.testkit.Models.patiently;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.status;
import static io.psnode.testkit.Models.train;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.group.PartialStep;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.format.Manifest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a new cluster makes of the folder that an earlier one left. */
class ColdStartTest {
  private static final List<Optimizer> OPTIMIZERS =
      List.of(
          Optimizer.sgd(0.1),
          Optimizer.sgd(0.1).momentum(0.9).nesterov(),
          Optimizer.adagrad(0.1),
          Optimizer.rowwiseAdagrad(0.1),
          Optimizer.rmsprop(0.1).momentum(0.5).with("centered", 1),
          Optimizer.adadelta(1),
          Optimizer.adam(0.1),
          Optimizer.adamw(0.1),
          Optimizer.sparseAdam(0.1),
          Optimizer.adamax(0.1),
          Optimizer.ftrl(0.1).with("l1", 0.01));

  @TempDir Path folder;

  private TestCluster.Builder cluster() {
    return TestCluster.builder().checkpointDir(folder);
  }

  @Test
  void tenStepsAndTenMoreEqualTwentyOnAnyNumberOfServersAndShards() {
    String atTen;
    String atTwenty;
    try (TestCluster first = cluster().shards(4).build().start();
        PsClient ps = first.connect()) {
      steps(ps, 1, 7);
      ps.checkpoints().save();
      steps(ps, 8, 10);
      assertThat(ps.checkpoints().save(SaveOptions.defaults().incremental(true)).base())
          .isPresent();
      atTen = digest(ps);
      steps(ps, 11, 20);
      atTwenty = digest(ps);
      assertThat(firstColumn(ps.table("choosy0")))
          .as("admission and expiry have kept rows out")
          .hasSizeBetween(100, firstColumn(ps.table("plain0")).size() / 2);
    }
    for (var next :
        List.of(cluster().shards(4), cluster().servers(3).shards(7), cluster().shards(1))) {
      try (TestCluster later = next.build().start();
          PsClient ps = later.connect()) {
        assertThat(digest(ps)).isEqualTo(atTen);
        steps(ps, 11, 20);
        assertThat(digest(ps)).isEqualTo(atTwenty);
      }
    }
  }

  /** Each optimizer has a plain table, one with admission and expiry, and a tensor. */
  private static void steps(PsClient ps, int first, int last) {
    for (int i = 0; i < OPTIMIZERS.size(); i++) {
      Optimizer optimizer = OPTIMIZERS.get(i);
      SparseTable plain = ps.table(TableSpec.sparse("plain" + i, 3).optimizer(optimizer));
      SparseTable choosy =
          ps.table(
              TableSpec.sparse("choosy" + i, 3)
                  .optimizer(optimizer)
                  .admitAfter(3)
                  .expireAfterSteps(3));
      var tensor = ps.tensor(TableSpec.dense("tensor" + i, 1_500).optimizer(optimizer));
      for (int step = first; step <= last; step++) {
        long[] keys = new SplittableRandom(step).longs(300, 0, 1_500).toArray();
        float[] gradients = noise(3 * keys.length, step);
        Batch.create()
            .push(plain, keys, gradients)
            .push(choosy, keys, gradients)
            .push(tensor, noise(tensor.size(), step))
            .run();
      }
    }
  }

  @Test
  void aDamagedCheckpointIsPassedOverLoudlyAndIsNotTheLatest() throws IOException {
    String sound;
    try (TestCluster first = cluster().build().start();
        PsClient ps = first.connect()) {
      train(ps, 1_000, 1);
      sound = digest(ps);
      for (String name : List.of("sound", "flipped", "unlisted")) {
        ps.checkpoints().save(name);
        train(ps, 1_000, 2);
      }
    }
    flipLastByte(folder.resolve("flipped/shard-0003.rows"));
    flipLastByte(folder.resolve("unlisted/manifest.json"));

    try (TestCluster second = cluster().build().start();
        PsClient ps = second.connect()) {
      assertThat(digest(ps)).isEqualTo(sound);
      assertThat(events(ps))
          .anyMatch(event -> event.contains("flipped/shard-0003.rows is damaged"))
          .anyMatch(event -> event.contains("unlisted/manifest.json"));
      assertThat(ps.checkpoints().latest().orElseThrow().name()).isEqualTo("sound");
      assertThat(ps.checkpoints().restore().name()).isEqualTo("sound");
    }

    Path file = folder.resolve("sound/shard-0000.rows");
    flipLastByte(file);
    Node third = Node.start(cluster().build().settings(true));
    try (PsClient ps = PsClient.connect(third.address().toString())) {
      patiently()
          .untilAsserted(
              () -> assertThat(status(ps).waitingFor()).contains("no checkpoint can be restored"));
      flipLastByte(file);
      patiently().until(third::ready);
      assertThat(digest(ps)).as("after the repair").isEqualTo(sound);
    } finally {
      Waits.get("the node to end", third.abort());
    }
  }

  /** Users keep such folders, so this one must never be made anew. */
  @Test
  void aCheckpointOfFormatOneStillLoads() throws IOException {
    Path fixture = Path.of("src/test/resources/checkpoints-v1");
    for (String name : filesIn(fixture)) {
      Path copy = Files.createDirectory(folder.resolve(name));
      for (String file : filesIn(fixture.resolve(name))) {
        Files.copy(fixture.resolve(name).resolve(file), copy.resolve(file));
      }
    }
    try (TestCluster cluster = cluster().build().start();
        PsClient ps = cluster.connect()) {
      assertThat(digest(ps)).isEqualTo("9d6d4d9e3c1b2712");
      assertThat(ps.checkpoints().latest().orElseThrow().blob()).asString().isEqualTo("step 4");
      assertThat(ps.tensor("layer").pull()).containsExactly(0.5f, 0.5f, 0, -0.5f, -0.5f, -0.5f);
      SparseTable users = ps.table("users");
      assertThat(firstColumn(users))
          .containsOnlyKeys(Long.MIN_VALUE, -1L, 0L, 1L, 3L, Long.MAX_VALUE);
      // Key 1 has Adam's state, and key 99 is one push short of a row.
      long[] keys = {1, 99};
      users.push(keys, filled(4, 1));
      assertThat(users.pull(keys))
          .containsExactly(-0.24075782f, -1.4141212f, -0.49951962f, -0.50389993f);
    }
  }

  @Test
  void theIntervalSavesAndKeepsTheLastFew() {
    var often = cluster().shards(1).checkpointInterval(Duration.ofMillis(100)).checkpointKeep(2);
    try (TestCluster cluster = often.build().start();
        PsClient ps = cluster.connect()) {
      train(ps, 100, 1);
      patiently()
          .untilAsserted(
              () ->
                  assertThat(ps.checkpoints().names())
                      .hasSize(2)
                      .doesNotContain("auto-000001", "auto-000002"));

      ps.tables().forEach(table -> ps.drop(table.name()));
      patiently().until(() -> ps.checkpoints().latest().orElseThrow().tables().isEmpty());
      String empty = ps.checkpoints().latest().orElseThrow().name();
      patiently()
          .during(Duration.ofMillis(600))
          .untilAsserted(() -> assertThat(ps.checkpoints().names()).hasSize(3).endsWith(empty));
    }
  }

  @Test
  void aFailedIntervalSaveIsAWarningUntilOneWorks() throws IOException {
    Path saves = folder.resolve("saves");
    var often = TestCluster.builder().shards(1).checkpointInterval(Duration.ofMillis(100));
    try (TestCluster cluster =
            often
                .checkpointDir(
                    Files.createSymbolicLink(saves, Files.createDirectory(folder.resolve("disk"))))
                .build()
                .start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", 1));
      repoint(saves, Files.writeString(folder.resolve("file"), "no folder"));
      patiently()
          .untilAsserted(
              () -> {
                table.push(new long[] {1}, new float[] {1});
                assertThat(status(ps).warnings().toString())
                    .contains("checkpoint", "failed", saves.toString());
              });

      repoint(saves, folder.resolve("disk"));
      patiently().untilAsserted(() -> assertThat(status(ps).warnings()).isEmpty());
    }
  }

  /** In one step, so that no save finds the path free and makes a folder there. */
  private void repoint(Path link, Path target) throws IOException {
    Path next = Files.createSymbolicLink(folder.resolve("next"), target);
    Files.move(next, link, StandardCopyOption.ATOMIC_MOVE);
  }

  @Test
  void aFaultThatMayPassIsWaitedOut(@TempDir Path away) throws IOException {
    String newest;
    try (TestCluster first = cluster().shards(1).build().start();
        PsClient ps = first.connect()) {
      ps.checkpoints().save("older");
      train(ps, 100, 1);
      ps.checkpoints().save("newest");
      newest = digest(ps);
    }
    // A link to itself cannot be read, and is neither missing nor wrong.
    Path file = folder.resolve("newest/shard-0000.rows");
    Path sound = Files.move(file, away.resolve("rows"));
    Files.createSymbolicLink(file, file);
    try (Node second = Node.start(cluster().shards(1).build().settings(true));
        PsClient ps = PsClient.connect(second.address().toString())) {
      patiently().untilAsserted(() -> assertThat(status(ps).waitingFor()).contains(file + ":"));
      Files.move(sound, file, StandardCopyOption.ATOMIC_MOVE);
      patiently().until(second::ready);
      assertThat(digest(ps)).isEqualTo(newest);
    }
  }

  @Test
  void aServerThatCannotHandOverSavesBeforeItGivesUp() {
    var hasty =
        cluster().servers(2).copies(1).configure(s -> s.stopTimeout = Duration.ofSeconds(8));
    try (TestCluster cluster = hasty.build().start();
        PsClient ps = cluster.connect()) {
      train(ps, 100, 1);
      TestNode leaving = cluster.nodes().get(1);
      cluster.cutRows(cluster.nodes().get(0), leaving);

      Ending ending = Waits.get("the server to give up", leaving.run().stop());

      assertThat(ending.cause()).isEqualTo(Ending.Cause.FAILED);
      assertThat(ending.message()).endsWith("restore --name auto-000001");
      assertThat(new CheckpointFolder(folder).chain("auto-000001").last().shards())
          .extracting(Manifest.Part::rows)
          .hasSize(8)
          .doesNotContain(0L);
    }
  }

  @Test
  void theLastCheckpointLetsASyncStepReachEveryShard() {
    try (TestCluster cluster = cluster().shards(2).build().start();
        PsClient ps = cluster.connect()) {
      ps.table(counter("t"));
      GroupMember member = ps.join(GroupSpec.sync("job").size(1), 0);
      PartialStep.endOnlyAt(member, 0);
      Node node = cluster.nodes().get(0).run();
      CompletableFuture<Ending> ending = node.stop();
      patiently().until(() -> !node.runtime().ready());

      PartialStep.endOnlyAt(member, 1);

      assertThat(Waits.get("the server to stop", ending).cause()).isEqualTo(Ending.Cause.STOPPED);
    }
    assertThat(new CheckpointFolder(folder).read("auto-000001").training().groupSteps())
        .containsEntry("job", 1L);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void stoppingEveryServerLosesNoAcknowledgedPush(int servers) throws Exception {
    long[] keys = range(0, 200);
    AtomicInteger acknowledged = new AtomicInteger();
    try (TestCluster first = cluster().servers(servers).build().start()) {
      CompletableFuture<Void> training;
      try (PsClient ps = first.connect()) {
        SparseTable table = ps.table(counter("t"));
        training =
            CompletableFuture.runAsync(
                () -> {
                  while (true) {
                    table.push(keys, filled(keys.length, -1));
                    acknowledged.incrementAndGet();
                  }
                });
        patiently().until(() -> acknowledged.get() > 10);
        first.stop(first.nodes().toArray(TestNode[]::new));
      }
      assertThatThrownBy(() -> training.get(2, TimeUnit.MINUTES))
          .hasCauseInstanceOf(PsException.class);
    }
    try (TestCluster second = cluster().build().start();
        PsClient ps = second.connect()) {
      assertThat(firstColumn(ps.table("t")).values())
          .hasSize(keys.length)
          .isSubsetOf(acknowledged.floatValue(), acknowledged.floatValue() + 1);
    }
  }
}
