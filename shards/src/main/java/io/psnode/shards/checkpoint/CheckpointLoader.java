package io.psnode.shards.checkpoint;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.store.RowStore;
import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Turns a checkpoint's files into writes for the shards of a cluster, which may have another number
 * of them. Rows keep their ages: in writes, in steps, and in seconds as of the cut. Thread-safe.
 */
public final class CheckpointLoader {
  /**
   * Takes sections for one shard, which must be applied in order. To use one after it has returned,
   * the sink calls {@link BlockBuffers#keep}.
   */
  public interface Sink {
    void accept(int shard, List<ByteBuffer> sections);
  }

  /** A section of a file, and its table. */
  private record Block(ByteBuffer section, Source source) {}

  /** How one table of one saved shard is read. */
  private record Source(
      int newId, RowLayout layout, TableMark mark, int firstLink, int secondsAway) {}

  /** Sections, each of about 256 KiB, go to a shard in batches, since waking it has a cost. */
  public static final int BATCH_SECTIONS = 4;

  private final Chain chain;
  private final Map<Integer, Integer> newIds;
  private final int shardCount;
  private final long nowMillis;
  private final Map<Integer, Long> tableRows = new HashMap<>();

  /** {@code newIds} maps the saved id of each wanted table to the id that it gets. */
  public CheckpointLoader(
      Chain chain, Map<Integer, Integer> newIds, int shardCount, long nowMillis) {
    this.chain = chain;
    this.newIds = newIds;
    this.shardCount = shardCount;
    this.nowMillis = nowMillis;
    for (Manifest.Part part : chain.last().shards()) {
      part.tables().forEach(mark -> tableRows.merge(mark.tableId(), mark.rows(), Long::sum));
    }
  }

  /** The saved shards whose keys can belong to this shard of the cluster. */
  public IntStream savedShardsOf(int shard) {
    return overlap(shard, shardCount, chain.shardCount());
  }

  private static IntStream overlap(int shard, int count, int otherCount) {
    return IntStream.rangeClosed(
        Keys.shardOfHash(Hashes.firstOf(shard, count), otherCount),
        Keys.shardOfHash(Hashes.firstOf(shard + 1, count) - 1, otherCount));
  }

  /** Reads one saved shard, and hands on what belongs to the {@code wanted} shards. */
  public void load(int savedShard, Set<Integer> wanted, BlockBuffers buffers, Sink sink) {
    Map<Integer, Source> sources = sourcesOf(savedShard);
    Map<Integer, Map<Integer, Long>> steps = new TreeMap<>();
    overlap(savedShard, chain.shardCount(), shardCount)
        .filter(wanted::contains)
        .forEach(shard -> steps.put(shard, startTables(shard, sources, sink)));
    int firstLink =
        sources.values().stream().mapToInt(Source::firstLink).min().orElse(chain.links().size());
    List<Block> batch = new ArrayList<>();
    for (int link = firstLink; link < chain.links().size(); link++) {
      try (ShardFileReader file = chain.open(link, savedShard, 0, buffers)) {
        while (readBatch(file, link, sources, buffers, batch)) {
          for (Map.Entry<Integer, Map<Integer, Long>> shard : steps.entrySet()) {
            sink.accept(shard.getKey(), sharesOf(batch, shard.getKey(), shard.getValue()));
          }
          giveBack(batch, buffers);
        }
      } finally {
        giveBack(batch, buffers);
      }
    }
  }

  /** Adds the next wanted blocks to an empty batch, and keeps them. Returns false at the end. */
  private static boolean readBatch(
      ShardFileReader file,
      int link,
      Map<Integer, Source> sources,
      BlockBuffers buffers,
      List<Block> batch) {
    while (batch.size() < BATCH_SECTIONS) {
      ByteBuffer section = file.next();
      if (section == null) {
        break;
      }
      Source source = sources.get(Section.table(section, 0));
      if (source != null && link >= source.firstLink()) {
        buffers.keep(section);
        batch.add(new Block(section.putInt(Section.TABLE, source.newId()), source));
      }
    }
    return !batch.isEmpty();
  }

  private static void giveBack(List<Block> batch, BlockBuffers buffers) {
    batch.forEach(block -> buffers.give(block.section()));
    batch.clear();
  }

  private Map<Integer, Source> sourcesOf(int savedShard) {
    Manifest.Part part = chain.last().shards().get(savedShard);
    int secondsAway = RowStore.secondOf(nowMillis) - RowStore.secondOf(part.cutMillis());
    Map<Integer, Source> sources = new HashMap<>();
    for (TableDef table : chain.last().tables()) {
      Integer newId = newIds.get(table.id());
      TableMark mark = part.markOf(table.id());
      if (newId != null && mark != null) {
        int firstLink = chain.firstLinkOf(savedShard, table.id());
        sources.put(
            table.id(), new Source(newId, RowLayout.of(table), mark, firstLink, secondsAway));
      }
    }
    return sources;
  }

  /** Sets each table's step, to the highest among the saved shards that make up this one. */
  private Map<Integer, Long> startTables(int shard, Map<Integer, Source> sources, Sink sink) {
    Map<Integer, Long> steps = new HashMap<>();
    savedShardsOf(shard)
        .mapToObj(chain.last().shards()::get)
        .flatMap(part -> part.tables().stream())
        .forEach(mark -> steps.merge(mark.tableId(), mark.step(), Math::max));
    List<ByteBuffer> starts = new ArrayList<>();
    sources.forEach(
        (savedId, source) -> {
          int width = Records.width(Records.ROWS, source.layout());
          long step = steps.getOrDefault(savedId, 0L);
          starts.add(Records.allocate(source.newId(), Records.ROWS, 0, width, step));
        });
    sink.accept(shard, starts);
    return steps;
  }

  private List<ByteBuffer> sharesOf(List<Block> batch, int shard, Map<Integer, Long> steps) {
    List<ByteBuffer> shares = new ArrayList<>();
    for (Block block : batch) {
      int savedId = block.source().mark().tableId();
      ByteBuffer share =
          shardCount == chain.shardCount() ? block.section() : shareOf(block.section(), shard);
      if (Records.isRecords(Section.op(share, 0))) {
        Records.putExpectedRows(share, tableRows.getOrDefault(savedId, 0L) / shardCount);
        rebase(share, block.source(), steps.getOrDefault(savedId, 0L));
      }
      if (Section.count(share, 0) > 0) {
        shares.add(share);
      }
    }
    return shares;
  }

  private ByteBuffer shareOf(ByteBuffer section, int shard) {
    int op = Section.op(section, 0);
    int count = Section.count(section, 0);
    int width = Section.width(section, 0);
    int[] mine =
        IntStream.range(0, count)
            .filter(i -> Keys.shardOf(section.getLong(Records.keyAt(i)), shardCount) == shard)
            .toArray();
    ByteBuffer share = Records.allocate(Section.table(section, 0), op, mine.length, width, 0);
    for (int i = 0; i < mine.length; i++) {
      share.putLong(Records.keyAt(i), section.getLong(Records.keyAt(mine[i])));
      if (op != Section.DELETE) {
        share.put(
            Records.recordAt(i, mine.length, width),
            section,
            Records.recordAt(mine[i], count, width),
            4 * width);
      }
    }
    return share;
  }

  /** A restored table starts at tick 0, so its stamps become minus their ages. */
  private static void rebase(ByteBuffer section, Source source, long step) {
    boolean rows = Section.op(section, 0) == Records.ROWS;
    int tick = (int) (rows ? source.mark().tick() : source.mark().sketchTick());
    int count = Section.count(section, 0);
    int width = Section.width(section, 0);
    RowLayout layout = source.layout();
    for (int i = 0; i < count; i++) {
      int at = Records.recordAt(i, count, width);
      long age = Integer.toUnsignedLong(tick - section.getInt(at));
      section.putInt(at, (int) -Math.min(age, Records.MAX_AGE));
      if (rows && layout.expires()) {
        add(
            section,
            at + Records.STAMP_BYTES + layout.stepAt(),
            (int) (step - source.mark().step()));
        add(section, at + Records.STAMP_BYTES + layout.secondAt(), source.secondsAway());
      }
    }
  }

  private static void add(ByteBuffer section, int at, int amount) {
    section.putInt(at, section.getInt(at) + amount);
  }
}
