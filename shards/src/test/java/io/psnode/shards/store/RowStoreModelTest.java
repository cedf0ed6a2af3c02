package io.psnode.shards.store;

import static io.psnode.shards.store.Requests.filled;
import static io.psnode.shards.store.Requests.join;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.scan;
import static io.psnode.shards.store.Requests.scanPage;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.stats;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.memory.Arena;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The store against a plain map. */
class RowStoreModelTest {
  private static final int[] WRITES = {Section.PUSH, Section.ASSIGN, Section.ADD, Section.DELETE};

  static IntStream seeds() {
    return IntStream.range(0, 40);
  }

  private static TableDef counting(int dim) {
    return table(
        1, TableSpec.sparse("t", dim).optimizer(Optimizer.sgd(1)).init(Initializer.constant(2)));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void randomWritesMatchAMap(int seed) {
    Random random = new Random(Keys.hash(seed));
    int shards = new int[] {1, 3, 32, 1_000}[random.nextInt(4)];
    int shard = random.nextBoolean() ? shards - 1 : random.nextInt(shards);
    long[] universe = universe(random, shard, shards);
    TableDef table = counting(new int[] {1, 3, 8, 16, 70}[random.nextInt(5)]);
    Arena arena = new Arena(1 << 30);
    Map<Long, float[]> model = new HashMap<>();
    try (RowStore store = new RowStore(arena, shard, shards)) {
      store.define(table);
      for (int round = 0; round < 60; round++) {
        ByteBuffer[] sections = new ByteBuffer[1 + random.nextInt(3)];
        Arrays.setAll(sections, i -> randomWrite(random, table, universe, model));
        write(store, join(sections));
        store.maintain(0);
        long[] keys = pick(random, universe);
        float[] pulled = pull(store, table, keys);
        for (int i = 0; i < keys.length; i++) {
          assertThat(Arrays.copyOfRange(pulled, i * table.dim(), (i + 1) * table.dim()))
              .isEqualTo(model.getOrDefault(keys[i], filled(table.dim(), 2)));
        }
      }
      Map<Long, float[]> scanned = scan(store, table);
      assertThat(scanned.keySet()).isEqualTo(model.keySet());
      scanned.forEach((key, row) -> assertThat(row).isEqualTo(model.get(key)));
      assertThat(stats(store, table).bytes()).isEqualTo(arena.used());
    }
    assertThat(arena.used()).isZero();
    assertThat(arena.mappedBytes()).isZero();
  }

  /** Random keys, and clusters at both ends of the shard's hashes. */
  private static long[] universe(Random random, int shard, int shards) {
    long first = Hashes.firstOf(shard, shards);
    long last = Hashes.firstOf(shard + 1, shards) - 1;
    int clustered = 1 + random.nextInt(100);
    LongStream ends =
        LongStream.range(0, clustered).flatMap(i -> LongStream.of(first + i, last - i));
    LongStream spread =
        random
            .longs(random.nextInt(3_000))
            .map(n -> first + Long.remainderUnsigned(n, last - first));
    return LongStream.concat(ends, spread).map(Hashes::keyOf).toArray();
  }

  private static long[] pick(Random random, long[] universe) {
    return random
        .ints(random.nextInt(300), 0, universe.length)
        .mapToLong(i -> universe[i])
        .distinct()
        .toArray();
  }

  private static ByteBuffer randomWrite(
      Random random, TableDef table, long[] universe, Map<Long, float[]> model) {
    int op = WRITES[random.nextInt(WRITES.length)];
    long[] keys = pick(random, universe);
    if (op == Section.DELETE) {
      Arrays.stream(keys).forEach(model::remove);
      return section(table, op, keys);
    }
    int dim = table.dim();
    float[] values = new float[keys.length * dim];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextInt(200) - 100;
      float[] row = model.computeIfAbsent(keys[i / dim], key -> filled(dim, 2));
      row[i % dim] =
          op == Section.ASSIGN
              ? values[i]
              : row[i % dim] + (op == Section.ADD ? 1 : -1) * values[i];
    }
    return section(table, op, random.nextInt(3), keys, values);
  }

  @ParameterizedTest
  @ValueSource(strings = {"random", "ascending", "descending"})
  void aLargeTableKeepsEveryRowInWhicheverOrderTheyCome(String order) {
    int rows = order.equals("descending") ? 10_000 : 200_000;
    LongStream hashes = new Random(1).longs(rows);
    long[] keys =
        (order.equals("random") ? hashes : hashes.sorted())
            .map(hash -> order.equals("descending") ? ~hash : hash)
            .map(hash -> Hashes.keyOf(hash ^ Long.MIN_VALUE))
            .toArray();
    TableDef table = counting(1);
    try (RowStore store = new RowStore(new Arena(1 << 30), 0, 1)) {
      store.define(table);
      float[] values = new float[rows];
      for (int i = 0; i < rows; i++) {
        values[i] = i;
      }
      for (int i = 0; i < rows; i += 1_000) {
        long[] some = Arrays.copyOfRange(keys, i, i + 1_000);
        write(
            store, section(table, Section.ASSIGN, some, Arrays.copyOfRange(values, i, i + 1_000)));
      }
      assertThat(pull(store, table, keys)).isEqualTo(values);
      assertThat(scan(store, table).size()).isEqualTo(rows);
    }
  }

  @Test
  void aScanSeesEachLastingRowOnceWhileItHopsBetweenChangingCopies() {
    TableDef table = counting(2);
    Arena arena = new Arena(1 << 30);
    long[] lasting = LongStream.range(0, 2_000).toArray();
    try (RowStore first = new RowStore(arena, 0, 1);
        RowStore second = new RowStore(arena, 0, 1)) {
      RowStore[] copies = {first, second};
      for (RowStore copy : copies) {
        copy.define(table);
        write(copy, push(table, 1, lasting));
      }
      Map<Long, float[]> seen = new HashMap<>();
      Random random = new Random(2);
      for (Long cursor = 0L; cursor != null; ) {
        RowStore copy = copies[random.nextInt(2)];
        write(copy, push(table, 1, random.longs(100).toArray()));
        cursor = scanPage(copy, table, cursor, 100, seen);
      }
      assertThat(Arrays.stream(lasting).filter(seen::containsKey).count()).isEqualTo(2_000);
    }
  }

  @Test
  void keysComeBackFromTheirHashes() {
    LongStream.concat(LongStream.of(0, -1, Long.MIN_VALUE), new Random(3).longs(1_000))
        .forEach(key -> assertThat(Hashes.keyOf(Keys.hash(key))).isEqualTo(key));
  }
}
