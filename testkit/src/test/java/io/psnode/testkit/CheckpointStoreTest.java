package io.psnode.testkit;

import static io.psnode.testkit.Models.events;
import static io.psnode.testkit.Models.filesIn;
import static io.psnode.testkit.Models.filled;
import static io.psnode.testkit.Models.range;
import static io.psnode.testkit.Models.status;
import static io.psnode.testkit.Models.train;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.client.SparseTable;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A store that hangs, and what the cluster says of the checkpoints in it. */
class CheckpointStoreTest {
  @TempDir Path folder;

  private final CompletableFuture<Void> hanging = new CompletableFuture<>();
  private final CompletableFuture<Void> mended = new CompletableFuture<>();

  private interface Watcher {
    void before(String method, Object[] args) throws IOException;
  }

  /** A folder that tells of each call to it and to its files. */
  private static <T> T watched(Class<T> type, T real, Watcher watcher) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (proxy, method, args) -> {
              watcher.before(method.getName(), args);
              if (method.getName().equals("renameTo")) {
                args[0] = new LocalLocation(Path.of(args[0].toString()));
              }
              try {
                Object result = method.invoke(real, args);
                return result instanceof Location location
                    ? watched(Location.class, location, watcher)
                    : result instanceof Location.Output file
                        ? watched(Location.Output.class, file, watcher)
                        : result;
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            }));
  }

  private void hangOnWrites(String method, Object[] args) {
    if (method.equals("write") && ((ByteBuffer) args[0]).remaining() > 1_000) {
      hanging.complete(null);
      mended.join();
    }
  }

  @Test
  void aFolderThatHangsFailsTheSaveAndTrainingGoesOn() throws Exception {
    Location store = watched(Location.class, new LocalLocation(folder), this::hangOnWrites);
    var builder = TestCluster.builder().shards(2).configure(s -> s.checkpointDir = store);
    try (TestCluster cluster = builder.build().start();
        PsClient ps = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", 64));
      long[] keys = range(0, 40_000);
      float[] gradients = filled(64 * keys.length, 1);
      table.push(keys, gradients);
      var save = CompletableFuture.supplyAsync(() -> ps.checkpoints().save("a"));
      try {
        hanging.get(2, TimeUnit.MINUTES);
        for (int step = 0; step < 3; step++) {
          table.push(keys, gradients);
        }
        assertThatThrownBy(() -> save.get(2, TimeUnit.MINUTES))
            .hasMessageContaining("--checkpoint-dir hangs or is too slow");
        assertThat(filesIn(folder)).containsExactly(".owners");
      } finally {
        mended.complete(null);
      }
      assertThat(ps.checkpoints().save("a").rows()).isEqualTo(keys.length);
    }
  }

  @Test
  void aDroppedTableOutlastsRetentionAndANewTableOfItsName() {
    var builder =
        TestCluster.builder().shards(1).checkpointDir(folder).configure(s -> s.checkpointKeep = 1);
    try (TestCluster cluster = builder.build().start();
        PsClient ps = cluster.connect()) {
      TableSpec spec = TableSpec.sparse("t", 1);
      long[] keys = {7};
      ps.table(spec).push(keys, new float[] {1});
      float[] trained = ps.table(spec).pull(keys);
      ps.checkpoints().save();
      ps.checkpoints().restore();
      String last = ps.checkpoints().save().name();
      ps.drop("t");
      ps.checkpoints().save();
      ps.table(spec);
      ps.checkpoints().save();
      String newest = ps.checkpoints().save().name();

      assertThat(ps.checkpoints().names()).containsExactly(last, newest);
      ps.checkpoints().restore(last);
      assertThat(ps.table(spec).pull(keys)).isEqualTo(trained);
    }
  }

  @Test
  void aDroppedForkOutlastsRetentionAndANewForkOfItsName() {
    var builder =
        TestCluster.builder().shards(1).checkpointDir(folder).configure(s -> s.checkpointKeep = 1);
    try (TestCluster cluster = builder.build().start();
        PsClient ps = cluster.connect()) {
      ps.table(TableSpec.sparse("base", 1));
      ps.checkpoints().save("yesterday");
      for (Runnable fork :
          List.<Runnable>of(
              () -> ps.clone("base", "fork"),
              () -> ps.checkpoints().restore("yesterday", Map.of("base", "fork")))) {
        fork.run();
        ps.table("fork").push(new long[] {7}, new float[] {1});
        String trained = ps.checkpoints().save().name();
        ps.drop("fork");
        fork.run();
        ps.checkpoints().save();
        assertThat(ps.checkpoints().names()).contains(trained);
        ps.drop("fork");
      }
    }
  }

  /** As if the cluster were paused within a rename, for so long that another took the folder. */
  @Test
  void aClusterThatHasLostTheFolderDeletesNoMoreFromIt() throws IOException {
    Path rival = folder.resolve(".owners/rival_unknown_1_1");
    AtomicBoolean pausing = new AtomicBoolean();
    Watcher takeOver =
        (method, args) -> {
          if (method.equals("renameTo") && pausing.getAndSet(false)) {
            Files.createFile(rival);
            for (String lease : filesIn(rival.getParent())) {
              if (!rival.endsWith(lease)) {
                Files.deleteIfExists(rival.resolveSibling(lease));
              }
            }
          }
        };
    Location store = watched(Location.class, new LocalLocation(folder), takeOver);
    var builder = TestCluster.builder().shards(1).checkpointKeep(1);
    try (TestCluster cluster = builder.configure(s -> s.checkpointDir = store).build().start();
        PsClient ps = cluster.connect()) {
      ps.table(TableSpec.sparse("t", 1));
      String first = ps.checkpoints().save().name();
      pausing.set(true);
      String second = ps.checkpoints().save().name();
      assertThat(ps.checkpoints().names()).containsExactly(first, second);

      Files.delete(rival);
      pausing.set(true);
      assertThatThrownBy(() -> ps.dropNamespace("default"))
          .hasMessageContaining("another running cluster owns");
      assertThat(ps.checkpoints().names()).containsExactly(first);
    }
  }

  @Test
  void theLatestCheckpointExistsAndAStartSaysWhatItLeftOut() throws IOException {
    var builder = TestCluster.builder().shards(1).checkpointDir(folder);
    try (TestCluster first = builder.build().start();
        PsClient ps = first.connect()) {
      train(ps, 100, 1);
      ps.checkpoints().save("only");
      ps.checkpoints().delete("only");
      assertThat(status(ps).lastCheckpoint()).isNull();

      ps.checkpoints().save(SaveOptions.defaults().name("early").tables(List.of("layer")));
      ps.checkpoints().save("whole");
      ps.checkpoints().save("deleted");
      ps.checkpoints().delete("deleted");
      assertThat(status(ps).lastCheckpoint().name()).isEqualTo("whole");
      ps.checkpoints().save(SaveOptions.defaults().name("late").tables(List.of("users")));
    }
    Files.createFile(
        Files.createDirectory(folder.resolve(".partial-1")).resolve("shard-0000.rows"));
    try (TestCluster second = builder.build().start();
        PsClient ps = second.connect()) {
      assertThat(events(ps))
          .filteredOn(event -> event.contains("left out"))
          .singleElement()
          .asString()
          .contains("from checkpoint whole", "checkpoint late has [users]")
          .doesNotContain("early");
      assertThat(filesIn(folder)).containsExactly(".owners", "early", "late", "whole");
    }
  }
}
