package io.psnode.shards.table;

import static io.psnode.shards.store.Requests.filled;
import static io.psnode.shards.store.Requests.keysOfShard;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.scan;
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
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class LifeCycleTest {
  private static final TableSpec COUNTING =
      TableSpec.sparse("t", 1).optimizer(Optimizer.sgd(1)).init(Initializer.zeros());

  private final Arena arena = new Arena(1 << 30);
  private final RowStore store = new RowStore(arena, 0, 1);

  private TableDef define(TableSpec spec) {
    TableDef table = table(1, spec);
    store.define(table);
    return table;
  }

  @Test
  void aKeyGetsItsRowAtItsNthPush() {
    TableDef table = define(COUNTING.admitAfter(3));
    long[] keys = LongStream.range(0, 50_000).toArray();
    write(store, push(table, 1, keys));
    write(store, push(table, 1, keys));
    assertThat(stats(store, table).rows()).isZero();

    write(store, push(table, 1, keys));
    assertThat(pull(store, table, keys)).isEqualTo(filled(keys.length, -1));

    write(store, section(table, Section.ASSIGN, new long[] {-1}, 7));
    assertThat(pull(store, table, -1)).containsExactly(7);
  }

  @Test
  void aCrowdedSketchBlockForgetsItsLeastRecentKeyAndDoesNotGrow() {
    TableDef table = define(COUNTING.admitAfter(2));
    long[] neighbours = LongStream.range(0, 17).map(i -> Hashes.keyOf(i << 8)).toArray();
    write(store, push(table, 1, neighbours));
    write(store, push(table, 1, neighbours[1], neighbours[0]));
    assertThat(scan(store, table)).containsOnlyKeys(neighbours[1]);
  }

  @Test
  void expiredRowsDoNotCountTowardsMaxRowsWhetherOrNotTheyWereSwept() {
    TableDef table = table(1, COUNTING.expireAfterSteps(3).maxRows(900));
    RowStore swept = new RowStore(arena, 0, 8);
    RowStore unswept = new RowStore(arena, 0, 8);
    RowStore backup = new RowStore(arena, 0, 8);
    List.of(swept, unswept, backup).forEach(each -> each.define(table));
    long[] keys = keysOfShard(LongStream.range(0, 40_000), 0, 8);
    Random random = new Random(1);
    for (int step = 0, from = 0; step < 80; step++) {
      // Four steps' rows are sometimes below the shard's share, and sometimes past its margin.
      long[] fresh = Arrays.copyOfRange(keys, from, from += random.nextInt(1, 65));
      write(swept, push(table, 1, fresh));
      swept.maintain(0);
      ByteBuffer repeated = push(table, 1, fresh);
      backup.replay(repeated, 0, repeated.limit(), 0, write(unswept, push(table, 1, fresh)));

      assertThat(scan(unswept, table).keySet()).isEqualTo(scan(swept, table).keySet());
      assertThat(stats(backup, table).rows()).isEqualTo(stats(unswept, table).rows());
    }
  }

  @Test
  void aRowIsGoneAfterItsStepsWhetherOrNotItWasSwept() {
    TableDef table = define(COUNTING.expireAfterSteps(2));
    write(store, push(table, 1, 1, 2, 3));
    write(store, push(table, 1, 1));
    write(store, push(table, 1, 1));
    assertThat(pull(store, table, 1, 2, 3)).containsExactly(-3, -1, -1);

    write(store, push(table, 1, 2));
    assertThat(pull(store, table, 1, 2, 3)).containsExactly(-3, -1, 0);
    assertThat(scan(store, table)).containsOnlyKeys(1L, 2L);

    long digest = store.digest(1);
    store.maintain(0);
    assertThat(store.digest(1)).isEqualTo(digest);
    assertThat(stats(store, table).rows()).isEqualTo(2);
    assertThat(stats(store, table).evicted()).isEqualTo(2);
  }

  @Test
  void aPushsStepNumberMovesTheTablesStep() {
    TableDef table = define(COUNTING.expireAfterSteps(10));
    for (long key = 0; key < 20; key++) {
      write(store, push(table, 1, key).putLong(Section.STEP, 5));
    }
    write(store, push(table, 1, 0).putLong(Section.STEP, 15));
    assertThat(scan(store, table)).hasSize(20);
    write(store, push(table, 1, 1).putLong(Section.STEP, 16));
    assertThat(scan(store, table)).containsOnlyKeys(0L, 1L);
  }

  @Test
  void rowsExpireByTimeAndTheirMemoryGoesBack() {
    TableDef table = define(COUNTING.expireAfter(Duration.ofSeconds(60)));
    write(store, push(table, 1, LongStream.range(0, 100_000).toArray()));
    ByteBuffer later = push(table, 1, LongStream.range(0, 100).map(i -> 1_000 * i).toArray());
    store.write(later, 0, later.limit(), 30_000);
    long full = arena.used();

    maintainUntilQuiet(60_999);
    assertThat(stats(store, table).rows()).isEqualTo(100_000);
    maintainUntilQuiet(61_000);
    assertThat(scan(store, table).values()).hasSize(100).allMatch(row -> row[0] == -2);
    assertThat(arena.used()).isLessThan(full / 10);
    maintainUntilQuiet(91_000);
    assertThat(stats(store, table).rows()).isZero();
  }

  private void maintainUntilQuiet(long nowMillis) {
    for (int i = 0; i < 50; i++) {
      store.maintain(nowMillis);
    }
    assertThat(store.maintain(nowMillis)).isNull();
  }

  @Test
  void aCapEvictsExactlyTheLeastRecentlyUpdated() {
    TableDef table = define(COUNTING.maxRows(3_000));
    Map<Long, Integer> lastWrite = new HashMap<>();
    Comparator<Long> oldestFirst =
        Comparator.<Long, Integer>comparing(lastWrite::get)
            .thenComparing(Keys::hash, Long::compareUnsigned);
    Random random = new Random(4);
    for (int round = 0; round < 100; round++) {
      long[] keys = random.longs(round == 50 ? 6_000 : 200, 0, 10_000).distinct().toArray();
      write(store, push(table, 1, keys));
      for (long key : keys) {
        lastWrite.put(key, round);
      }
      int surplus = Math.max(0, lastWrite.size() - 3_000);
      lastWrite.keySet().stream()
          .sorted(oldestFirst)
          .limit(surplus)
          .toList()
          .forEach(lastWrite::remove);
      assertThat(scan(store, table).keySet()).isEqualTo(lastWrite.keySet());
    }
  }

  @Test
  void agesSurviveTheWrapOfTheirStamps() {
    TableDef table = table(1, COUNTING);
    Table rows = new Table(table, arena, 0, 1);
    rows.create(Keys.hash(1), new float[1]);
    for (int lap = 1; lap <= 20; lap++) {
      rows.rows.tick = lap * (1L << 29) - 1;
      rows.rows.advance();
    }
    rows.create(Keys.hash(2), new float[1]);
    assertThat(Arrays.stream(rows.evictOldest(2, hash -> false)).map(Hashes::keyOf))
        .containsExactly(1L, 2L);
  }
}
