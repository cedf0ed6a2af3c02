package io.psnode.shards.store;

import static io.psnode.shards.store.Requests.filled;
import static io.psnode.shards.store.Requests.join;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.read;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.stats;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.sun.management.ThreadMXBean;
import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.snapshot.Snapshot;
import io.psnode.shards.table.TableStats;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BudgetTest {
  private static final TableSpec SPEC =
      TableSpec.sparse("users", 16).optimizer(Optimizer.adagrad(1)).init(Initializer.zeros());

  private final Arena arena = new Arena(4 << 20);
  private final RowStore store = new RowStore(arena, 0, 1);

  private static long[] batch(int number) {
    return LongStream.range(500L * number, 500L * (number + 1)).toArray();
  }

  private TableDef define(int id, TableSpec spec) {
    TableDef table = table(id, spec);
    store.define(table);
    return table;
  }

  /** Returns how many batches went in before one was refused. */
  private int fill(TableDef table) {
    for (int batches = 0; ; batches++) {
      ByteBuffer push = push(table, 1, batch(batches));
      Throwable refusal = catchThrowable(() -> write(store, push));
      assertThat(arena.used()).isLessThanOrEqualTo(arena.newRowsLimit());
      if (refusal != null) {
        assertThat(refusal).hasMessageContainingAll("table users", "4.0 MiB", "--memory");
        return batches;
      }
    }
  }

  @Test
  void atTheBudgetNewRowsAreRefusedWhileOldOnesGoOn() {
    TableDef table = define(1, SPEC);
    int batches = fill(table);
    assertThat(stats(store, table).rows()).isEqualTo(500L * batches).isGreaterThan(22_000);

    long digest = store.digest(1);
    ByteBuffer mixed = join(push(table, 1, batch(0)), push(table, 1, batch(batches)));
    assertThatThrownBy(() -> write(store, mixed)).isInstanceOf(Refusal.class);
    assertThat(store.digest(1)).isEqualTo(digest);

    write(store, push(table, 1, batch(0)));
    assertThat(pull(store, table, 0)[0]).isLessThan(-1.5f);
    write(
        store,
        join(section(table, Section.DELETE, batch(1)), section(table, Section.DELETE, batch(2))));
    write(store, push(table, 1, batch(batches)));
  }

  @Test
  void aPrimaryTakesNoNewRowsWhileABackupIsFull() {
    TableDef table = define(1, SPEC);
    write(store, push(table, 1, batch(0)));
    store.backupsFull(true);
    write(store, push(table, 1, batch(0)));
    assertThatThrownBy(() -> write(store, push(table, 1, batch(1)))).hasMessageContaining("backup");
    store.backupsFull(false);
    write(store, push(table, 1, batch(1)));
    assertThat(stats(store, table).rows()).isEqualTo(1_000);
  }

  @Test
  void aTableCanSkipNewKeysInstead() {
    TableDef table = define(1, SPEC.whenFull(TableSpec.WhenFull.SKIP));
    for (int i = 0; i < 100; i++) {
      write(store, push(table, 1, batch(i)));
    }
    TableStats stats = stats(store, table);
    assertThat(stats.skipped()).isPositive().isEqualTo(50_000 - stats.rows());
    assertThat(arena.used()).isLessThanOrEqualTo(arena.newRowsLimit());
  }

  @Test
  void aTableCanEvictInsteadAndSparesTheRowsOfThePush() {
    TableDef table = define(1, SPEC.whenFull(TableSpec.WhenFull.EVICT));
    write(store, push(table, 1, -1));
    for (int i = 0; i < 200; i++) {
      write(
          store,
          push(table, 1, LongStream.concat(LongStream.of(batch(i)), LongStream.of(-1)).toArray()));
      assertThat(pull(store, table, batch(i))).isEqualTo(filled(500 * 16, -1));
      assertThat(arena.used()).isLessThanOrEqualTo(arena.newRowsLimit() + arena.budget() / 128);
    }
    TableStats stats = stats(store, table);
    assertThat(stats.rows()).isGreaterThan(20_000).isEqualTo(100_001 - stats.evicted());
    assertThat(pull(store, table, 0)).containsOnly(0);
    assertThat(pull(store, table, -1)[0]).isLessThan(-26);
  }

  @Test
  void aNewCopyStopsAtItsOwnBudget() {
    fill(define(1, SPEC));
    Arena small = new Arena(2 << 20);
    RowStore copy = new RowStore(small, 0, 1);
    try (Snapshot snapshot = store.snapshot()) {
      snapshot.drainPreserved().forEach(copy::install);
      assertThatThrownBy(
              () -> {
                for (byte[] chunk = snapshot.next(); chunk != null; chunk = snapshot.next()) {
                  copy.install(chunk);
                }
              })
          .hasMessageContaining("of its 2.0 MiB memory budget");
    }
    assertThat(small.used()).isLessThanOrEqualTo(small.budget());
  }

  /** Applies a write of new keys to each shard's primary, and then to its copy. */
  private static void replicate(
      List<RowStore> primaries, List<RowStore> copies, TableDef table, int number) {
    for (int shard = 0; shard < primaries.size(); shard++) {
      long[] keys =
          Requests.keysOfShard(
              LongStream.range(4_000L * number, 4_000L * (number + 1)), shard, primaries.size());
      ByteBuffer push = push(table, 1, keys);
      copies.get(shard).replay(push, 0, push.limit(), 0, write(primaries.get(shard), push));
    }
  }

  private static List<RowStore> shardsIn(Arena memory, int count, List<TableDef> tables) {
    List<RowStore> shards =
        IntStream.range(0, count).mapToObj(shard -> new RowStore(memory, shard, count)).toList();
    shards.forEach(shard -> tables.forEach(shard::define));
    return shards;
  }

  @ParameterizedTest
  @CsvSource({"11, 1", "11, 2", "32, 1"})
  void aBackupWhoseIndexesLeaveGapsSaysThatItIsFullLongBeforeItRefusesRows(
      int shards, int tableCount) {
    List<TableDef> tables =
        IntStream.rangeClosed(1, tableCount)
            .mapToObj(id -> table(id, TableSpec.sparse("t" + id, 1).optimizer(Optimizer.sgd(1))))
            .toList();
    Arena backup = new Arena(64 << 20);
    List<RowStore> primaries = shardsIn(new Arena(1 << 30), shards, tables);
    List<RowStore> copies = shardsIn(backup, shards, tables);

    for (int number = 0, late = 0; late < 10; number++) {
      for (TableDef table : tables) {
        replicate(primaries, copies, table, number);
      }
      late += backup.nearlyFull() ? 1 : 0;
    }

    assertThat(backup.used()).isGreaterThan(backup.budget() * 2 / 3);
    copies.forEach(copy -> copy.drop(1));
    assertThat(backup.nearlyFull()).isFalse();
    Stream.concat(primaries.stream(), copies.stream()).forEach(RowStore::close);
  }

  @Test
  void deletionsGiveWayToTheRowsOfALaterReplay() {
    TableDef table = define(1, SPEC);
    for (int i = 0; i < 8; i++) {
      write(store, push(table, 1, batch(i)));
      write(store, section(table, Section.DELETE, batch(i)));
    }
    long room = arena.newRowsLimit() - arena.used();
    arena.overcommitDuring(() -> arena.tryCharge(room + 30_000, arena.copiesLimit()));

    store.makeRoomForReplays();

    assertThat(arena.used()).isBetween(arena.newRowsLimit() - 4_096, arena.newRowsLimit());
  }

  @Test
  void droppedTablesLeaveNothingBehind() {
    int first = fill(define(1, SPEC));
    for (int id = 2; id < 12; id++) {
      store.drop(id - 1);
      assertThat(arena.mappedBytes()).isZero();
      assertThat(fill(define(id, SPEC))).isEqualTo(first);
    }
  }

  @Test
  void emptyTablesTakeNoMemory() {
    for (int id = 1; id <= 2_048; id++) {
      pull(store, define(id, SPEC), 1);
    }
    assertThat(arena.mappedBytes()).isZero();
  }

  @Test
  void aRowOf128BytesCostsUnder155() {
    Arena large = new Arena(1 << 30);
    TableDef table = table(1, SPEC);
    try (RowStore shard = new RowStore(large, 0, 1)) {
      shard.define(table);
      for (int i = 1; i <= 600; i++) {
        write(shard, push(table, 1, batch(i)));
        if (i >= 200) {
          assertThat(large.used() / (500.0 * i)).isLessThan(155);
        }
      }
    }
  }

  @Test
  void callsMakeUnderAByteOfGarbageForEachKey() {
    TableDef table = define(1, SPEC);
    ByteBuffer push = push(table, 1, batch(0));
    ByteBuffer pull = section(table, Section.PULL, batch(0));
    ByteBuffer reply = read(store, pull);
    write(store, push);
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long before = threads.getCurrentThreadAllocatedBytes();
    for (int i = 0; i < 1_000; i++) {
      store.read(pull, 0, pull.limit(), reply, 0);
      write(store, push);
    }
    assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(1_000 * 500);
  }
}
