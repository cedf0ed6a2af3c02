package io.psnode.shards.store;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;

/**
 * A pull of many tables leaves each shard a few keys of each, too few for one search to overlap
 * many cache misses. So the index entries of all of them are fetched together beforehand.
 */
final class ShortPulls {
  private static final int MAX_KEYS = 64;

  private ShortPulls() {}

  /** Only a hint to the processor. It stops at the first section that is no well-formed pull. */
  static void prefetch(RowStore store, ByteBuffer in, int from, int to, Scratch scratch) {
    long[] homes = scratch.rows;
    int listed = 0;
    for (int at = from; at + Section.HEADER_BYTES <= to && Section.op(in, at) == Section.PULL; ) {
      int count = Section.count(in, at);
      long end = at + Section.requestBytes(in, at);
      boolean alone = at == from && end == to;
      if (count < 0 || end > to || alone) {
        break;
      }
      Table table = store.usedTable(Section.table(in, at));
      if (table != null && count <= Math.min(MAX_KEYS, homes.length - listed)) {
        for (int i = 0; i < count; i++) {
          homes[listed++] = table.rows.index.homeOf(Keys.hash(in.getLong(at + Records.keyAt(i))));
        }
      }
      at = (int) end;
    }
    scratch.touchRows(listed, Integer.BYTES);
  }
}
