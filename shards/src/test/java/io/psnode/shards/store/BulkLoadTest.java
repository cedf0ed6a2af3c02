package io.psnode.shards.store;

import static io.psnode.shards.store.Requests.keysOfShard;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.stats;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.snapshot.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The short way for new rows must end as the general one does. */
class BulkLoadTest {
  private static final int SHARD = 1;
  private static final int SHARDS = 3;
  private static final TableDef TABLE = tableOf(16);

  private static TableDef tableOf(int dim) {
    return table(
        1, TableSpec.sparse("t", dim).optimizer(Optimizer.adagrad(1)).init(Initializer.zeros()));
  }

  private static RowStore store(TableDef table, Arena arena) {
    RowStore store = new RowStore(arena, SHARD, SHARDS);
    store.define(table);
    return store;
  }

  private static RowStore store(TableDef table) {
    return store(table, new Arena(1 << 30));
  }

  private static long[] keys(long from, long to) {
    return keysOfShard(LongStream.range(from, to), SHARD, SHARDS);
  }

  /** Gives the rows values and stamps that differ. */
  private static RowStore filled(TableDef table, long[] keys) {
    RowStore store = store(table);
    Random random = new Random(1);
    for (int first = 0; first < keys.length; first += 1_000) {
      long[] some = Arrays.copyOfRange(keys, first, Math.min(keys.length, first + 1_000));
      float[] values = new float[some.length * table.dim()];
      for (int i = 0; i < values.length; i++) {
        values[i] = random.nextFloat();
      }
      write(store, section(table, Section.PUSH, some, values));
    }
    return store;
  }

  private static List<ByteBuffer> rowsOf(RowStore store) {
    try (Snapshot snapshot = store.snapshot()) {
      return remainingRows(snapshot).map(Records::wrap).toList();
    }
  }

  /** Leaves out the chunks of recent deletions, which follow the rows. */
  private static Stream<byte[]> remainingRows(Snapshot snapshot) {
    return Stream.generate(snapshot::next)
        .takeWhile(Objects::nonNull)
        .filter(chunk -> Section.op(Records.wrap(chunk), 0) == Records.ROWS);
  }

  private static RowStore emptyCopyOf(RowStore source) {
    RowStore copy = new RowStore(new Arena(1 << 30), SHARD, SHARDS);
    try (Snapshot snapshot = source.snapshot()) {
      snapshot.drainPreserved().forEach(copy::install);
    }
    return copy;
  }

  /** Records of zeros for these hashes, in a table that is said to have so many rows. */
  private static ByteBuffer records(long expectedRows, long... hashes) {
    int width = Records.width(Records.ROWS, RowLayout.of(TABLE));
    ByteBuffer section = Records.allocate(1, Records.ROWS, hashes.length, width, 0);
    Records.putExpectedRows(section, expectedRows);
    for (int i = 0; i < hashes.length; i++) {
      section.putLong(Records.keyAt(i), Hashes.keyOf(hashes[i]));
    }
    return section;
  }

  /** Rows of dim 15 are padded, and the table has several segments. */
  @ParameterizedTest
  @ValueSource(ints = {1, 15, 16})
  void orderedRowsWorkLikeAnyOthers(int dim) {
    TableDef table = tableOf(dim);
    long[] keys = keys(0, 230_000);
    try (RowStore source = filled(table, keys);
        RowStore copy = emptyCopyOf(source)) {
      assertThat(rowsOf(source)).allMatch(copy::tryBulkLoad);
      assertThat(Arrays.equals(pull(copy, table, keys), pull(source, table, keys))).isTrue();
      for (RowStore store : List.of(source, copy)) {
        write(store, section(table, Section.DELETE, keys(0, 9_000)));
        write(store, push(table, 1, keys(220_000, 280_000)));
      }
      assertThat(rowsOf(copy).equals(rowsOf(source))).as("every row and stamp").isTrue();
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4})
  void sectionsInAnyOrderAndBetweenOtherWritesEndAsWritesWould(int seed) {
    Random random = new Random(seed);
    try (RowStore source = filled(TABLE, keys(0, 120_000));
        RowStore quick = emptyCopyOf(source);
        RowStore general = emptyCopyOf(source)) {
      List<ByteBuffer> chunks = rowsOf(source);
      for (ByteBuffer next : chunks) {
        ByteBuffer other =
            switch (random.nextInt(8)) {
              case 0 -> chunks.get(random.nextInt(chunks.size()));
              case 1, 2 -> section(TABLE, Section.DELETE, keys(0, random.nextInt(120_000)));
              default -> next;
            };
        for (ByteBuffer section : List.of(next, other)) {
          quick.load(section);
          write(general, section);
        }
      }
      assertThat(rowsOf(quick).equals(rowsOf(general))).as("every row and stamp").isTrue();
      long[] all = keys(0, 120_000);
      assertThat(Arrays.equals(pull(quick, TABLE, all), pull(general, TABLE, all))).isTrue();
    }
  }

  /** Rows that a save set aside come early, and in the order of the writes. */
  @ParameterizedTest
  @ValueSource(ints = {5, 40, 95})
  void orderedRowsJoinThoseThatCameEarly(int earlyPercent) {
    long[] keys = keys(0, 230_000);
    try (RowStore source = filled(TABLE, keys);
        RowStore copy = emptyCopyOf(source);
        RowStore general = emptyCopyOf(source)) {
      List<byte[]> chunks = new ArrayList<>();
      try (Snapshot snapshot = source.snapshot()) {
        snapshot.drainPreserved();
        write(source, push(TABLE, 1, Arrays.copyOf(keys, keys.length * earlyPercent / 100)));
        chunks.addAll(snapshot.drainPreserved());
        remainingRows(snapshot).forEach(chunks::add);
      }
      for (byte[] chunk : chunks) {
        assertThat(copy.tryBulkLoad(Records.wrap(chunk))).isTrue();
        write(general, Records.wrap(chunk));
      }
      for (RowStore store : List.of(general, copy)) {
        write(store, section(TABLE, Section.DELETE, keys(0, 9_000)));
        write(store, push(TABLE, 1, keys(220_000, 240_000)));
      }
      assertThat(Arrays.equals(pull(copy, TABLE, keys), pull(general, TABLE, keys))).isTrue();
      assertThat(rowsOf(copy).equals(rowsOf(general))).as("every row and stamp").isTrue();
    }
  }

  /** Neighbouring hashes make long runs, which push entries far beyond their homes. */
  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void crowdedHashesAreAllFound(int seed) {
    Random random = new Random(seed);
    long first = Hashes.firstOf(SHARD, SHARDS);
    long stride = (Hashes.firstOf(SHARD + 1, SHARDS) - first) / 40;
    Set<Long> keys = new HashSet<>();
    try (RowStore store = store(TABLE)) {
      for (int round = 0; round < 150; round++) {
        long from = first + stride * random.nextInt(40);
        long[] hashes =
            random
                .longs(random.nextInt(200), from, from + (stride >> random.nextInt(56)))
                .sorted()
                .distinct()
                .toArray();
        store.load(records(30_000, hashes));
        Arrays.stream(hashes).map(Hashes::keyOf).forEach(keys::add);
      }
      assertThat(Requests.scan(store, TABLE).keySet().equals(keys)).isTrue();
      long[] all = keys.stream().mapToLong(Long::longValue).toArray();
      write(store, section(TABLE, Section.DELETE, all));
      assertThat(stats(store, TABLE).rows()).isZero();
    }
  }

  @Test
  void aRepeatedOrForeignKeyIsRefused() {
    long first = Hashes.firstOf(SHARD, SHARDS);
    try (RowStore store = store(TABLE)) {
      assertThatThrownBy(() -> store.load(records(5_000, first, first + 1, first + 1)))
          .hasMessageContaining("appears twice");
      assertThatThrownBy(() -> store.load(records(5_000, first - 1, first)))
          .hasMessageContaining("belongs to another shard");
      assertThat(stats(store, TABLE).rows()).isZero();
    }
  }

  @Test
  void hashesThatCrowdTheEndOfASegmentAreKept() {
    long end = Hashes.firstOf(SHARD + 1, SHARDS);
    long[] hashes = LongStream.range(end - 500, end).toArray();
    try (RowStore store = store(TABLE)) {
      store.load(records(5_000, hashes));
      assertThat(Requests.scan(store, TABLE)).hasSize(500);
    }
  }

  @Test
  void theBudgetHolds() {
    Arena small = new Arena(2 << 20);
    try (RowStore source = filled(TABLE, keys(0, 60_000));
        RowStore copy = store(TABLE, small)) {
      assertThatThrownBy(() -> rowsOf(source).forEach(section -> copy.load(section)))
          .hasMessageContaining("Raise --memory");
      assertThat(small.used()).isBetween(small.budget() / 2, small.budget());
      assertThat(Requests.scan(copy, TABLE)).hasSize((int) stats(copy, TABLE).rows());
    }
  }
}
