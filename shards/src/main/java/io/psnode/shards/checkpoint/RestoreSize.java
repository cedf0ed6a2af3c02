package io.psnode.shards.checkpoint;

import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.rows.RowPages;
import io.psnode.shards.table.AdmissionSketch;
import io.psnode.shards.table.TableMark;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Tells from a checkpoint's manifests how much memory its tables will take, before a row is read.
 * It errs on the high side, by a few percent for all but tiny shards.
 */
public final class RestoreSize {
  /** On another number of shards, a shard's keys are a random draw from those that were saved. */
  private static final int DEVIATIONS = 3;

  private static final int SKETCH_RECORD_BYTES =
      Long.BYTES + Records.STAMP_BYTES + Records.SKETCH_BLOCK_BYTES;

  private RestoreSize() {}

  /** The bytes that one copy of each of a cluster's shards needs for these tables. */
  public static List<Long> ofShards(Chain chain, List<TableDef> tables, int shardCount) {
    long[] bytes = new long[shardCount];
    List<Map<Integer, Long>> peaks =
        IntStream.range(0, chain.shardCount()).mapToObj(saved -> peakRows(chain, saved)).toList();
    Map<Integer, Long> totals = chain.last().rowsByTable();
    for (TableDef table : tables) {
      int rowBytes = RowLayout.of(table).rowBytes();
      long announced = totals.getOrDefault(table.id(), 0L) / shardCount;
      for (int shard = 0; shard < shardCount; shard++) {
        long rows =
            drawn(chain, shard, shardCount, saved -> peaks.get(saved).getOrDefault(table.id(), 0L));
        bytes[shard] += RowPages.bytesFor(rows, rowBytes) + RowIndex.bytesToLoad(rows, announced);
      }
    }
    long[] blocks =
        IntStream.range(0, chain.shardCount())
            .mapToLong(saved -> sketchBlocks(chain, saved, tables))
            .toArray();
    for (int shard = 0; shard < shardCount; shard++) {
      long count = drawn(chain, shard, shardCount, saved -> blocks[saved]);
      bytes[shard] +=
          RowPages.bytesFor(count, Records.SKETCH_BLOCK_BYTES) + RowIndex.bytesToLoad(count, 0);
    }
    return Arrays.stream(bytes).boxed().toList();
  }

  /** What the rows alone take, by which a table that is replaced compares with its successor. */
  public static long ofRows(TableDef table, long rows) {
    return rows * RowLayout.of(table).rowBytes();
  }

  /** A load passes through every link of the chain, and an earlier one may have had more rows. */
  private static Map<Integer, Long> peakRows(Chain chain, int saved) {
    Map<Integer, Long> peaks = new HashMap<>();
    Set<Integer> whole = new HashSet<>();
    for (int link = chain.links().size() - 1; link >= 0; link--) {
      for (TableMark mark : chain.links().get(link).shards().get(saved).tables()) {
        if (!whole.contains(mark.tableId())) {
          peaks.merge(mark.tableId(), mark.rows(), Math::max);
        }
        if (!mark.changesOnly()) {
          whole.add(mark.tableId());
        }
      }
    }
    return peaks;
  }

  /** Manifests do not count the blocks of admission sketches, so the files' sizes bound them. */
  private static long sketchBlocks(Chain chain, int saved, List<TableDef> tables) {
    Manifest.Part last = chain.last().shards().get(saved);
    Set<Integer> counted =
        last.tables().stream()
            .filter(mark -> mark.sketchTick() > 0)
            .map(TableMark::tableId)
            .collect(Collectors.toSet());
    long sketches =
        tables.stream()
            .filter(table -> table.lifeCycle().admitAfter() > 1 || counted.contains(table.id()))
            .count();
    if (sketches == 0) {
      return 0;
    }
    long bytes = 0;
    for (Manifest link : chain.links()) {
      Manifest.Part part = link.shards().get(saved);
      bytes += part.bytes();
      for (TableDef table : link.tables()) {
        TableMark mark = part.markOf(table.id());
        if (mark != null && !mark.changesOnly()) {
          bytes -= mark.rows() * (Long.BYTES + Records.STAMP_BYTES) + ofRows(table, mark.rows());
        }
      }
    }
    long most = sketches * (AdmissionSketch.MAX_BLOCKS / chain.shardCount() + 2);
    return Math.min(most, Math.max(0, bytes) / SKETCH_RECORD_BYTES);
  }

  /** At most how many of the saved shards' keys fall to one shard of the cluster. */
  private static long drawn(Chain chain, int shard, int shardCount, IntToLongFunction keysOfSaved) {
    int savedCount = chain.shardCount();
    long all = 0;
    double mean = 0;
    double variance = 0;
    for (int saved : chain.savedShardsOf(shard, shardCount).toArray()) {
      long from = Math.max((long) saved * shardCount, (long) shard * savedCount);
      long to = Math.min((saved + 1L) * shardCount, (shard + 1L) * savedCount);
      double share = Math.max(0, to - from) / (double) shardCount;
      long keys = keysOfSaved.applyAsLong(saved);
      all += keys;
      mean += keys * share;
      variance += keys * share * (1 - share);
    }
    return Math.min(all, (long) Math.ceil(mean + DEVIATIONS * Math.sqrt(variance)));
  }
}
