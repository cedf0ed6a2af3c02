package io.psnode.client;

import static io.psnode.client.Trainers.KEYS;
import static io.psnode.client.Trainers.ONES;
import static io.psnode.client.Trainers.counters;
import static io.psnode.client.Trainers.counting;
import static io.psnode.client.Trainers.filled;
import static io.psnode.client.Trainers.startAll;
import static io.psnode.client.Trainers.status;
import static io.psnode.client.Trainers.uniqueName;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.testkit.TestCluster;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class TablesOnAClusterTest {
  @RegisterExtension static TestCluster cluster = TestCluster.builder().servers(2).build();

  @AutoClose private final PsClient ps = cluster.connect();

  @Test
  void aPullCreatesNothingAndAPushStartsFromWhatItReturned() {
    SparseTable table = ps.table(TableSpec.sparse(uniqueName(), 2).optimizer(Optimizer.sgd(0.5)));
    long[] keys = {Long.MIN_VALUE, 0, -1};
    float[] initial = table.pull(keys);
    assertThat(initial).doesNotContain(0).doesNotHaveDuplicates();
    assertThat(table.scan()).isEmpty();

    table.push(new long[] {0}, new float[] {2, 4});
    table.push(new long[] {0}, new float[] {1, 1}, 3);
    float[] rows = new float[6];
    boolean[] found = new boolean[3];
    table.pull(keys, rows, Missing.ZEROS, found);
    assertThat(found).containsExactly(false, true, false);
    assertThat(rows).containsExactly(0, 0, initial[2] - 1 - 3, initial[3] - 2 - 3, 0, 0);

    table.delete(keys);
    assertArrayEquals(initial, table.pull(keys));
  }

  @Test
  void aKeyThatSeveralFeaturesHoldTakesOneStep() {
    var spec = TableSpec.sparse(uniqueName(), 1).init(Initializer.zeros());
    SparseTable table = ps.table(spec.optimizer(Optimizer.adagrad(1)));
    Batch.create()
        .push(table, new long[] {7, 3, 7, 7}, filled(4, 1))
        .push(table, new long[] {3, 9}, filled(2, 1))
        .run();
    assertThat(table.pull(new long[] {7, 3, 9})).containsExactly(filled(3, -1), within(1e-6f));
  }

  @Test
  void twoMillionKeysInOneCallAndThenAFloodLeaveTheClusterAsItWas() {
    List<Status.Shard> placement = status(ps).shards();
    SparseTable table = ps.table(counting(TableSpec.sparse(uniqueName(), 2)));
    long[] keys = LongStream.range(0, 2_000_000).map(key -> key << 32).toArray();
    float[] values = new float[2 * keys.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = i;
    }
    table.assign(keys, values);
    assertArrayEquals(values, table.pull(keys));
    ps.drop(table.name());

    SparseTable counters = counters(ps);
    List<CompletableFuture<Void>> pushes = new ArrayList<>();
    for (int i = 0; i < 10_000; i++) {
      pushes.add(counters.pushAsync(KEYS, ONES));
    }
    pushes.forEach(CompletableFuture::join);
    assertThat(counters.pull(KEYS)).containsOnly(-10_000);
    assertThat(status(ps).shards()).isEqualTo(placement);
  }

  @Test
  void aScanReturnsEveryRowOnce() {
    SparseTable table = ps.table(TableSpec.sparse(uniqueName(), 300));
    long[] keys = LongStream.range(0, 5_000).toArray();
    float[] values = new float[300 * keys.length];
    for (int row = 0; row < keys.length; row++) {
      values[300 * row + 299] = row;
    }
    table.assign(keys, values);
    Map<Long, Float> seen = new HashMap<>();
    for (Rows page : table.scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        assertThat(seen.put(page.keys()[i], page.values()[300 * i + 299])).isNull();
      }
    }
    assertThat(seen).hasSize(5_000).allSatisfy((key, last) -> assertThat(last).isEqualTo(0f + key));
  }

  @Test
  void noGradientMakesARowOrItsStateNonFinite() {
    var spec = TableSpec.sparse(uniqueName(), 1).init(Initializer.zeros());
    SparseTable table = ps.table(spec.optimizer(Optimizer.adagrad(1)));
    long[] key = {1};
    for (float bad : new float[] {Float.NaN, Float.POSITIVE_INFINITY}) {
      assertThatThrownBy(() -> table.push(key, filled(1, bad)))
          .isInstanceOf(PsException.Invalid.class);
    }
    assertThatThrownBy(() -> table.push(key, filled(1, 1e30f)))
        .isInstanceOf(PsException.Overflow.class);
    table.push(key, filled(1, 1));
    assertThat(table.pull(key)).containsExactly(filled(1, -1), within(1e-6f));
    await()
        .atMost(Duration.ofMinutes(1))
        .untilAsserted(
            () ->
                assertThat(status(ps).tables())
                    .anyMatch(known -> known.name().equals(table.name()) && known.skipped() == 1));
  }

  @Test
  void racingDeclarationsGiveOneTableAndARepeatedOneKeepsItsRows() {
    TableSpec spec = counting(TableSpec.sparse(uniqueName(), 1));
    startAll(
            12,
            racer -> {
              try (PsClient own = PsClient.connect(cluster.nodes().get(racer % 2).address())) {
                own.table(spec).push(KEYS, ONES);
              }
            })
        .join();
    assertThat(ps.tables()).filteredOn(table -> table.name().equals(spec.name())).hasSize(1);
    assertThat(ps.table(spec).pull(KEYS)).containsOnly(-12);
    assertThatThrownBy(() -> ps.table(spec.seed(5)))
        .isInstanceOf(PsException.Conflict.class)
        .hasMessageContaining("seed");
    assertThatThrownBy(() -> ps.table(counting(TableSpec.sparse(spec.name(), 2))))
        .hasMessageContaining("dim");
  }

  @Test
  void alterChangesTheRateAndDropEndsOldHandles() {
    DenseTensor tensor = ps.tensor(counting(TableSpec.dense(uniqueName(), 3, 1_000)));
    TableSpec altered = ps.alter(tensor.spec().optimizer(Optimizer.sgd(4)));
    assertThat(altered.optimizer().settings()).containsEntry("lr", 4.0);
    tensor.push(filled(3_000, 1));
    assertThat(ps.tensor(tensor.name()).pullAsync().join()).hasSize(3_000).containsOnly(-4);

    ps.drop(tensor.name());
    assertThatThrownBy(() -> ps.drop(tensor.name())).isInstanceOf(PsException.NotFound.class);
    assertThat(ps.tensor(altered).pull()).containsOnly(0);
    assertThatThrownBy(() -> tensor.push(filled(3_000, 1)))
        .isInstanceOf(PsException.NotFound.class);
  }

  @Test
  void serversKeepTheirRowsAndFreeTheSessionsOfClientsThatComeAndGo() {
    SparseTable table = counters(ps);
    for (int i = 0; i < 300; i++) {
      try (PsClient visitor = cluster.connect()) {
        visitor.table(table.name()).push(KEYS, ONES);
      }
    }
    assertThat(table.pull(KEYS)).containsOnly(-300);
    await()
        .atMost(Duration.ofMinutes(1))
        .untilAsserted(
            () -> assertThat(status(ps).servers()).allMatch(server -> server.sessions() < 10));
  }
}
