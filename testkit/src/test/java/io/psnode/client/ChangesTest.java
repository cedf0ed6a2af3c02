package io.psnode.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.internal.table.ChangeStream;
import io.psnode.testkit.TestCluster;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ChangesTest {
  private static final int DIM = 32;

  private final Map<Long, Float> copy = new HashMap<>();
  private String cursor;

  private static void push(SparseTable table, long from, long to) {
    float[] gradients = new float[(int) (to - from) * DIM];
    Arrays.fill(gradients, 1);
    table.push(LongStream.range(from, to).toArray(), gradients);
  }

  /** Returns how many snapshots began, and how many keys came. */
  private List<Integer> follow(SparseTable table) {
    int resets = 0;
    int keys = 0;
    for (Change change : table.changes(cursor)) {
      if (change.reset()) {
        resets++;
        copy.clear();
      }
      Arrays.stream(change.deleted()).forEach(copy::remove);
      for (int i = 0; i < change.keys().length; i++) {
        copy.put(change.keys()[i], change.values()[i * DIM + DIM - 1]);
      }
      keys += change.keys().length + change.deleted().length;
      cursor = change.cursor();
    }
    Map<Long, Float> stored = new HashMap<>();
    for (Rows page : table.scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        stored.put(page.keys()[i], page.values()[i * DIM + DIM - 1]);
      }
    }
    assertThat(copy.equals(stored)).as("the reader equals the table").isTrue();
    return List.of(resets, keys);
  }

  @Test
  void aCursorSurvivesAllButARestore(@TempDir Path data, @TempDir Path saves) {
    try (TestCluster cluster =
            TestCluster.builder().servers(2).shards(4).dataDir(data).checkpointDir(saves).build();
        PsClient ps = cluster.start().connect();
        PsClient reading = cluster.connect()) {
      SparseTable table = ps.table(TableSpec.sparse("t", DIM));
      SparseTable followed = reading.table("t");
      push(table, 0, 20_000);
      ps.checkpoints().save("early");
      assertThat(follow(followed)).containsExactly(1, 20_000);
      assertThat(follow(followed)).containsExactly(0, 0);

      table.delete(LongStream.range(0, 100).toArray());
      push(table, 19_900, 20_100);
      cluster.addServer();
      cluster.awaitSettled();
      cluster.crash(cluster.nodes().get(1));
      assertThat(follow(followed)).containsExactly(0, 300);

      ps.checkpoints().restore("early");
      assertThat(follow(followed)).containsExactly(1, 20_000);
      pollsManyTablesInOneCall(ps, table);

      ps.drop("t");
      assertThatThrownBy(() -> follow(followed)).isInstanceOf(PsException.NotFound.class);
      ps.table(TableSpec.sparse("t", DIM));
      assertThat(follow(followed)).containsExactly(1, 0);
      assertThatThrownBy(() -> followed.changes(cursor.substring(4)))
          .isInstanceOf(PsException.Invalid.class);
    }
  }

  private void pollsManyTablesInOneCall(PsClient ps, SparseTable table) {
    DenseTensor tensor = ps.tensor(TableSpec.dense("layer", 300, 77));
    ChangeStream dense = ChangeStream.of(tensor, null);
    List<ChangeStream> behind = new ArrayList<>(List.of(ChangeStream.of(table, null), dense));
    float[] blocks = new float[23 * 1_024];
    while (!behind.isEmpty()) {
      ChangeStream.poll(behind)
          .forEach(
              (stream, change) -> {
                for (int i = 0; stream.equals(dense) && i < change.keys().length; i++) {
                  int at = 1_024 * (int) change.keys()[i];
                  System.arraycopy(change.values(), 1_024 * i, blocks, at, 1_024);
                }
                behind.removeIf(other -> other.equals(stream) && change.caughtUp());
              });
    }
    assertThat(Arrays.copyOf(blocks, tensor.size())).isEqualTo(tensor.pull());
  }
}
