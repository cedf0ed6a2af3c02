package io.psnode.serving.source;

import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointLoader;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** The weights in a checkpoint, as they were when it was taken. No row expires afterwards. */
public final class SavedCheckpoint implements SavedModel {
  private final Chain chain;
  private final Map<Integer, Long> rows;
  private final Map<Integer, TableDef> tables = new HashMap<>();

  public SavedCheckpoint(Chain chain) {
    this.chain = chain;
    this.rows = chain.last().rowsByTable();
    tables().forEach(table -> tables.put(table.id(), table));
  }

  @Override
  public String id() {
    return "checkpoint " + HexFormat.of().toHexDigits(chain.last().id());
  }

  @Override
  public List<TableDef> tables() {
    return chain.last().tables();
  }

  @Override
  public long rows(TableDef table) {
    return rows.getOrDefault(table.id(), 0L);
  }

  @Override
  public void read(Map<Integer, Sink> sinks) {
    Map<Integer, Integer> sameIds = new HashMap<>();
    sinks.keySet().forEach(id -> sameIds.put(id, id));
    CheckpointLoader loader = new CheckpointLoader(chain, sameIds, chain.shardCount(), 0);
    try (BlockBuffers buffers = new BlockBuffers(2 * CheckpointLoader.BATCH_SECTIONS)) {
      for (int shard = 0; shard < chain.shardCount(); shard++) {
        try (CheckpointLoader.Cursor cursor = loader.open(shard, Set.of(shard), buffers)) {
          for (List<CheckpointLoader.Batch> next; (next = cursor.next()) != null; ) {
            for (ByteBuffer section : next.get(0).sections()) {
              apply(section, shard, Objects.requireNonNull(sinks.get(Section.table(section, 0))));
              buffers.give(section);
            }
          }
        }
      }
    }
  }

  private void apply(ByteBuffer section, int shard, Sink sink) {
    long[] keys = new long[Section.count(section, 0)];
    Arrays.setAll(keys, i -> section.getLong(Records.keyAt(i)));
    if (Section.op(section, 0) == Section.DELETE) {
      sink.delete(keys);
    } else if (Section.op(section, 0) == Records.ROWS && keys.length > 0) {
      putRows(section, keys, shard, sink);
    }
  }

  private void putRows(ByteBuffer section, long[] keys, int shard, Sink sink) {
    TableDef table = Objects.requireNonNull(tables.get(Section.table(section, 0)));
    long step = Objects.requireNonNull(chain.last().shards().get(shard).markOf(table.id())).step();
    long maxAge = table.lifeCycle().expireAfterSteps();
    RowLayout layout = RowLayout.of(table);
    int stepAt = layout.stepAt();
    float[] values = new float[keys.length * table.dim()];
    long[] expired = new long[keys.length];
    int expiredCount = 0;
    for (int i = 0; i < keys.length; i++) {
      int at = Records.recordAt(i, keys.length, Section.width(section, 0)) + Records.STAMP_BYTES;
      Objects.checkFromIndexSize(at, layout.rowBytes(), section.limit());
      long to = Memory.FLOATS + (long) i * layout.vectorBytes();
      layout.readWeights(Memory.base(section), Memory.offset(section) + at, values, to);
      // Such a row reads as absent in a cluster, which may not have removed it yet.
      if (maxAge > 0 && Integer.toUnsignedLong((int) step - section.getInt(at + stepAt)) > maxAge) {
        expired[expiredCount++] = keys[i];
      }
    }
    sink.put(keys, values);
    sink.delete(Arrays.copyOf(expired, expiredCount));
  }
}
