package io.psnode.shards.snapshot;

import static io.psnode.shards.store.Requests.join;
import static io.psnode.shards.store.Requests.keysOfShard;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.table;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.store.RowStore;
import io.psnode.shards.table.TableStats;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Snapshots taken while a primary admits, expires, evicts and runs out of memory. */
class SnapshotTest {
  private static final List<TableDef> TABLES =
      List.of(
          table(1, spec("wide", 300).whenFull(TableSpec.WhenFull.SKIP)),
          table(2, spec("admitted", 3).admitAfter(2).expireAfterSteps(6)),
          table(3, spec("capped", 200).maxRows(500).expireAfter(Duration.ofSeconds(4))),
          table(4, spec("evicting", 400).whenFull(TableSpec.WhenFull.EVICT)));

  private final RowStore primary = new RowStore(new Arena(5 << 20), 1, 2);
  private final RowStore copy = new RowStore(new Arena(1 << 30), 1, 2);
  private long nowMillis;

  private static TableSpec spec(String name, int dim) {
    TableSpec spec = TableSpec.sparse(name, dim).optimizer(Optimizer.adam(0.1));
    return spec.whenFull(TableSpec.WhenFull.SKIP);
  }

  static IntStream seeds() {
    return IntStream.range(0, 12);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void aSnapshotShowsItsInstantWhateverIsWrittenMeanwhile(int seed) {
    Random random = warmUp(seed);
    List<Long> digests = digests(primary);
    List<Long> rows = primary.stats().stream().map(TableStats::rows).toList();
    List<byte[]> chunks = new ArrayList<>();
    try (Snapshot snapshot = primary.snapshot();
        Snapshot overlapping = primary.snapshot()) {
      overlapping.next();
      chunks.addAll(snapshot.drainPreserved());
      for (byte[] chunk = snapshot.next(); chunk != null; chunk = snapshot.next()) {
        chunks.add(chunk);
        mutate(random);
        mutate(random);
      }
      chunks.addAll(snapshot.drainPreserved());
    }
    chunks.forEach(copy::install);

    assertThat(digests(primary)).isNotEqualTo(digests);
    assertThat(digests(copy)).isEqualTo(digests);
    long emitted =
        chunks.stream()
            .map(Records::wrap)
            .filter(chunk -> Section.op(chunk, 0) == Records.ROWS)
            .mapToLong(chunk -> Section.count(chunk, 0))
            .sum();
    assertThat(emitted).isEqualTo(rows.stream().mapToLong(Long::longValue).sum());
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void aCopyBuiltWhileWritesGoOnEndsIdenticalAndStaysSo(int seed) {
    Random random = warmUp(seed);
    try (Snapshot snapshot = primary.snapshot()) {
      snapshot.drainPreserved().forEach(copy::install);
      for (byte[] chunk = snapshot.next(); chunk != null; chunk = snapshot.next()) {
        copy.install(chunk);
        for (int i = random.nextInt(4); i > 0; i--) {
          Consumer<RowStore> replay = mutate(random);
          snapshot.drainPreserved().forEach(copy::install);
          replay.accept(copy);
        }
      }
    }
    for (int i = 0; i < 30; i++) {
      mutate(random).accept(copy);
    }
    assertThat(contents(copy)).containsExactlyElementsOf(contents(primary));
  }

  private Random warmUp(int seed) {
    Random random = new Random(Keys.hash(seed));
    TABLES.forEach(primary::define);
    for (int i = 0; i < 60; i++) {
      mutate(random);
    }
    return random;
  }

  /** Changes the primary, and returns how a backup follows. */
  private Consumer<RowStore> mutate(Random random) {
    long now = nowMillis += random.nextInt(400);
    if (random.nextInt(5) == 0) {
      byte[] decisions = primary.maintain(now);
      return decisions == null ? backup -> {} : backup -> backup.replayMaintenance(decisions);
    }
    ByteBuffer write = join(randomSection(random), randomSection(random));
    byte[] decisions = primary.write(write, 0, write.limit(), now);
    return backup -> backup.replay(write, 0, write.limit(), now, decisions);
  }

  private static ByteBuffer randomSection(Random random) {
    TableDef table = TABLES.get(random.nextInt(TABLES.size()));
    long[] keys = keysOfShard(random.longs(100, 0, 1_500).distinct(), 1, 2);
    return random.nextInt(6) == 0
        ? section(table, Section.DELETE, keys)
        : push(table, random.nextFloat(), keys);
  }

  private static List<Long> digests(RowStore store) {
    return TABLES.stream().map(table -> store.digest(table.id())).toList();
  }

  /** Every byte of replicated state: counters, stamps, ages and sketches too. */
  private static List<ByteBuffer> contents(RowStore store) {
    try (Snapshot snapshot = store.snapshot()) {
      List<byte[]> chunks = new ArrayList<>(snapshot.drainPreserved());
      for (byte[] chunk = snapshot.next(); chunk != null; chunk = snapshot.next()) {
        chunks.add(chunk);
      }
      // How many deletions a copy remembers depends on its own memory.
      return chunks.stream()
          .map(ByteBuffer::wrap)
          .filter(chunk -> Section.op(chunk, 0) != DeletionChunks.OP)
          .toList();
    }
  }
}
