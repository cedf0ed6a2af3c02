package io.psnode.shards.checkpoint;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionReader;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.store.RowStore;
import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Turns a checkpoint's files into writes for the shards of a cluster, which may have another number
 * of them. Rows keep their ages: in writes, in steps, and in seconds as of the cut. Thread-safe.
 */
public final class CheckpointLoader {
  /**
   * Sections for one shard, which must be applied in order. Each lasts until it is handed to {@link
   * BlockBuffers#give}.
   */
  public record Batch(int shard, List<ByteBuffer> sections) {}

  /** A section of a file, and its table. */
  private record Block(ByteBuffer section, Source source) {}

  /** How one table of one saved shard is read. */
  private record Source(
      int newId, RowLayout layout, TableMark mark, int firstLink, int secondsAway) {}

  /** Sections, each of about 256 KiB, go to a shard in batches, since waking it has a cost. */
  public static final int BATCH_SECTIONS = 4;

  private static final int MAX_BLOCKS_SEEN = 256;

  private final Chain chain;
  private final Map<Integer, Integer> newIds;
  private final int shardCount;
  private final long nowMillis;
  private final Map<Integer, Long> tableRows;

  /** {@code newIds} maps the saved id of each wanted table to the id that it gets. */
  public CheckpointLoader(
      Chain chain, Map<Integer, Integer> newIds, int shardCount, long nowMillis) {
    this.chain = chain;
    this.newIds = newIds;
    this.shardCount = shardCount;
    this.nowMillis = nowMillis;
    this.tableRows = chain.last().rowsByTable();
  }

  /** Starts on one saved shard, for what belongs to the {@code wanted} shards. It reads nothing. */
  public Cursor open(int savedShard, Set<Integer> wanted, BlockBuffers buffers) {
    return new Cursor(savedShard, wanted, buffers);
  }

  /** A pass through one saved shard, link by link. One thread at a time may use it. */
  public final class Cursor implements AutoCloseable {
    private final int savedShard;
    private final BlockBuffers buffers;
    private final Map<Integer, Source> sources;

    /** The step of each table, by shard of the cluster. */
    private final Map<Integer, Map<Integer, Long>> steps = new TreeMap<>();

    private int link;
    private @Nullable SectionReader file;
    private boolean started;

    private Cursor(int savedShard, Set<Integer> wanted, BlockBuffers buffers) {
      this.savedShard = savedShard;
      this.buffers = buffers;
      this.sources = sourcesOf(savedShard);
      this.link = chain.firstLinkOf(savedShard, sources.keySet());
      Chain.overlap(savedShard, chain.shardCount(), shardCount)
          .filter(wanted::contains)
          .forEach(shard -> steps.put(shard, stepsOf(shard)));
    }

    /** One batch for each shard, or null at the end. */
    public @Nullable List<Batch> next() {
      List<Batch> batches = new ArrayList<>();
      if (!started) {
        started = true;
        steps.forEach(
            (shard, step) -> batches.add(new Batch(shard, startsOf(sources, shard, step))));
        return batches;
      }
      List<Block> blocks = new ArrayList<>();
      try {
        if (!read(blocks)) {
          return null;
        }
        steps.forEach(
            (shard, step) -> batches.add(new Batch(shard, sharesOf(blocks, shard, step))));
        batches.forEach(batch -> batch.sections().forEach(buffers::keep));
        return batches;
      } finally {
        blocks.forEach(block -> buffers.give(block.section()));
      }
    }

    /**
     * Adds the wanted ones among the next blocks, and keeps them. Returns false at the end. It
     * returns now and then while it passes other tables by, so that progress shows.
     */
    private boolean read(List<Block> blocks) {
      for (int seen = 0; seen < MAX_BLOCKS_SEEN && blocks.size() < BATCH_SECTIONS; seen++) {
        if (link == chain.links().size()) {
          return seen > 0;
        }
        file = file != null ? file : chain.open(link, savedShard, 0, buffers);
        ByteBuffer section = file.next();
        if (section == null) {
          close();
          link++;
          continue;
        }
        Source source = sources.get(Section.table(section, 0));
        if (source != null && link >= source.firstLink()) {
          buffers.keep(section);
          blocks.add(new Block(section.putInt(Section.TABLE, source.newId()), source));
        }
      }
      return true;
    }

    @Override
    public void close() {
      SectionReader open = file;
      file = null;
      if (open != null) {
        open.close();
      }
    }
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

  /** A table's step is the highest among the saved shards that make up this one. */
  private Map<Integer, Long> stepsOf(int shard) {
    Map<Integer, Long> steps = new HashMap<>();
    chain
        .savedShardsOf(shard, shardCount)
        .mapToObj(chain.last().shards()::get)
        .flatMap(part -> part.tables().stream())
        .forEach(mark -> steps.merge(mark.tableId(), mark.step(), Math::max));
    return steps;
  }

  /**
   * Each saved shard's last write goes to just one shard of the cluster, so that their sum, the
   * table's fingerprint, is the same on any number of shards.
   */
  private long lastWriteOf(int savedId, int shard) {
    Manifest manifest = chain.last();
    long sum = 0;
    for (int saved : chain.savedShardsOf(shard, shardCount).toArray()) {
      TableMark mark = manifest.shards().get(saved).markOf(savedId);
      int heir = Chain.overlap(saved, chain.shardCount(), shardCount).findFirst().orElseThrow();
      if (mark != null && heir == shard) {
        // An older checkpoint knows no writes, but must still differ from every other state.
        long standIn = Keys.hash(Keys.hash(manifest.id() + savedId) + saved);
        sum += Objects.requireNonNullElse(mark.lastWrite(), standIn);
      }
    }
    return sum;
  }

  /** Sections with no rows, which set what a table has besides them. */
  private List<ByteBuffer> startsOf(
      Map<Integer, Source> sources, int shard, Map<Integer, Long> steps) {
    List<ByteBuffer> starts = new ArrayList<>();
    sources.forEach(
        (savedId, source) -> {
          int width = Records.width(Records.ROWS, source.layout());
          long step = steps.getOrDefault(savedId, 0L);
          ByteBuffer start = Records.allocate(source.newId(), Records.ROWS, 0, width, step);
          // On another number of shards keys fall unevenly again, and no shard may evict for that.
          if (source.mark().atMaxRows() && shardCount == chain.shardCount()) {
            start.putShort(Section.FLAGS, (short) Records.AT_MAX_ROWS);
          }
          Records.putLastWrite(start, lastWriteOf(savedId, shard));
          starts.add(start);
        });
    return starts;
  }

  private List<ByteBuffer> sharesOf(List<Block> batch, int shard, Map<Integer, Long> steps) {
    List<ByteBuffer> shares = new ArrayList<>();
    for (Block block : batch) {
      int savedId = block.source().mark().tableId();
      ByteBuffer share =
          shardCount == chain.shardCount() ? block.section() : shareOf(block.section(), shard);
      if (Records.isRecords(Section.op(share, 0))) {
        Records.putExpectedRows(share, tableRows.getOrDefault(savedId, 0L) / shardCount);
        Source source = block.source();
        source
            .mark()
            .rebase(share, source.layout(), steps.getOrDefault(savedId, 0L), source.secondsAway());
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
}
