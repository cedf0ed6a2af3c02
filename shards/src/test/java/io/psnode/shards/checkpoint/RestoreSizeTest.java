package io.psnode.shards.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.rows.Records;
import io.psnode.shards.snapshot.Capture;
import io.psnode.shards.snapshot.SpareChunks;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compares the estimate with the memory that a load really takes. */
class RestoreSizeTest {
  private final MemoryStore store = new MemoryStore();

  @ParameterizedTest
  @CsvSource({
    // rows, dim, admit after, saved shards, restored shards, the most that it may be over
    "1, 1, 0, 1, 1, 4",
    "40, 8, 0, 4, 4, 3",
    "700, 1, 0, 1, 1, 3",
    "3900, 2, 0, 4, 4, 3",
    "5000, 2, 0, 4, 3, 2",
    "28000, 64, 0, 8, 8, 1.03",
    "28000, 64, 0, 8, 3, 1.06",
    "28000, 64, 0, 3, 8, 1.10",
    "100000, 1, 0, 2, 2, 1.03",
    "100000, 16, 0, 4, 7, 1.10",
    "60000, 4, 2, 2, 2, 1.6",
    "60000, 4, 2, 3, 2, 1.6"
  })
  void theEstimateIsNeverTooLowAndSeldomMuchTooHigh(
      int rows, int dim, int admitAfter, int savedShards, int shards, double most) {
    TableSpec spec = TableSpec.sparse("t", dim).optimizer(Optimizer.adagrad(0.1));
    TableDef table = Requests.table(1, admitAfter == 0 ? spec : spec.admitAfter(admitAfter));
    Chain chain = save(table, rows, savedShards);

    List<Long> estimates = RestoreSize.ofShards(chain, List.of(table), shards);

    long taken = 0;
    for (int shard = 0; shard < shards; shard++) {
      taken += load(chain, table, shard, shards);
    }
    assertThat(estimates.stream().mapToLong(Long::longValue).sum())
        .isBetween(taken, (long) (most * taken));
  }

  private Chain save(TableDef table, int rows, int shards) {
    store.create(1, "a");
    for (int shard = 0; shard < shards; shard++) {
      int own = shard;
      try (RowStore source = new RowStore(new Arena(1L << 30), shard, shards)) {
        source.define(table);
        long[] keys =
            LongStream.range(0, rows).filter(key -> Keys.shardOf(key, shards) == own).toArray();
        // With admission, half of the keys get their rows, and the others stay in the sketch.
        for (long[] pushed : List.of(keys, Arrays.copyOf(keys, keys.length / 2))) {
          ByteBuffer push = Requests.push(table, 1, pushed);
          source.write(push, 0, push.limit(), 0);
        }
        Capture capture = source.capture(List.of(1), 0, List.of());
        SectionWriter file = store.write(1, shard);
        for (List<byte[]> chunks; (chunks = capture.take(new SpareChunks(), 1 << 20)) != null; ) {
          chunks.forEach(chunk -> file.append(Records.wrap(chunk)));
        }
        file.finish(0, 0, capture.marks());
      }
    }
    var training = new Manifest.Training(Map.of(), List.of());
    store.publish(
        1,
        new Manifest(
            Manifest.Versions.CURRENT,
            1,
            "a",
            Manifest.NAMED,
            1,
            0,
            null,
            true,
            "",
            List.of(table),
            training,
            store.collectParts(1, shards),
            null));
    return store.chain("a");
  }

  private static long load(Chain chain, TableDef table, int shard, int shards) {
    Arena arena = new Arena(1L << 30);
    try (RowStore target = new RowStore(arena, shard, shards)) {
      target.define(table);
      var loader = new CheckpointLoader(chain, Map.of(1, 1), shards, 0);
      for (int saved : chain.savedShardsOf(shard, shards).toArray()) {
        var cursor = loader.open(saved, Set.of(shard), new BlockBuffers(0));
        for (var batches = cursor.next(); batches != null; batches = cursor.next()) {
          batches.forEach(batch -> batch.sections().forEach(target::load));
        }
      }
      return arena.used();
    }
  }
}
