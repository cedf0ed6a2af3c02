package io.psnode.shards.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.SectionReader;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.Records;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.table.TableMark;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.LongStream;

/** Lists a table's keys in a checkpoint with a fingerprint of their weights, for a later diff. */
public final class KeyPages {
  private static final int PAGE_KEYS = 16_384;
  private static final int PAGE_READ_BYTES = 32 << 20;
  private static final Pattern CURSOR = Pattern.compile("\\d{1,9}:\\d{1,18}");

  /**
   * Changes to a map from keys to fingerprints.
   *
   * @param added pairs of key and fingerprint, to put after the removals
   * @param cursor where to go on; empty at the end
   */
  public record Page(long[] removed, long[] added, String cursor) {}

  private final LongStream.Builder removed = LongStream.builder();
  private final LongStream.Builder added = LongStream.builder();
  private final TableDef table;
  private final RowLayout layout;
  private final int step;

  private KeyPages(TableDef table, long step) {
    this.table = table;
    this.layout = RowLayout.of(table);
    this.step = (int) step;
  }

  public static long fingerprint(float[] weights, int from, int dim) {
    long fingerprint = 0;
    for (int i = from; i < from + dim; i++) {
      fingerprint =
          Keys.hash(fingerprint ^ Integer.toUnsignedLong(Float.floatToRawIntBits(weights[i])));
    }
    return fingerprint;
  }

  /** One page of one saved shard, from a cursor that is empty at first. */
  public static Page read(Chain chain, TableDef table, int shard, String cursor) {
    Limits.checkRange("shard", shard, 0, chain.shardCount() - 1);
    TableMark mark = chain.last().shards().get(shard).markOf(table.id());
    if (mark == null) {
      return new Page(new long[0], new long[0], "");
    }
    if (!cursor.isEmpty() && !CURSOR.matcher(cursor).matches()) {
      throw ErrorCode.INVALID.refusal("this cursor did not come from a page");
    }
    String[] place =
        (cursor.isEmpty() ? chain.firstLinkOf(shard, table.id()) + ":0" : cursor).split(":", 2);
    int link = Integer.parseInt(place[0]);
    Limits.checkRange("the cursor's link", link, 0, chain.links().size() - 1);
    KeyPages page = new KeyPages(table, mark.step());
    try (BlockBuffers buffers = new BlockBuffers(2);
        SectionReader file = chain.open(link, shard, Long.parseLong(place[1]), buffers)) {
      String nextLink = link + 1 < chain.links().size() ? (link + 1) + ":0" : "";
      String next = page.fill(file) ? link + ":" + file.position() : nextLink;
      return new Page(page.removed.build().toArray(), page.added.build().toArray(), next);
    }
  }

  /** Returns whether the file has more. */
  private boolean fill(SectionReader file) {
    long start = file.position();
    for (int keys = 0; keys < PAGE_KEYS && file.position() - start < PAGE_READ_BYTES; ) {
      ByteBuffer section = file.next();
      if (section == null) {
        return false;
      }
      if (Section.table(section, 0) == table.id() && Section.op(section, 0) != Records.SKETCH) {
        add(section);
        keys += Section.count(section, 0);
      }
    }
    return true;
  }

  private void add(ByteBuffer section) {
    int count = Section.count(section, 0);
    float[] weights = new float[table.dim()];
    for (int i = 0; i < count; i++) {
      long key = section.getLong(Records.keyAt(i));
      int rowAt = Records.recordAt(i, count, Section.width(section, 0)) + Records.STAMP_BYTES;
      if (Section.op(section, 0) == Section.DELETE || isStale(section, rowAt)) {
        removed.add(key);
      } else {
        Objects.checkFromIndexSize(rowAt, layout.rowBytes(), section.limit());
        layout.readWeights(
            Memory.base(section), Memory.offset(section) + rowAt, weights, Memory.FLOATS);
        added.add(key).add(fingerprint(weights, 0, weights.length));
      }
    }
  }

  private boolean isStale(ByteBuffer section, int rowAt) {
    long steps = table.lifeCycle().expireAfterSteps();
    return steps > 0
        && Integer.toUnsignedLong(step - section.getInt(rowAt + layout.stepAt())) > steps;
  }
}
