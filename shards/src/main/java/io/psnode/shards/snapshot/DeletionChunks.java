package io.psnode.shards.snapshot;

import io.psnode.api.internal.Section;
import io.psnode.shards.rows.Records;
import io.psnode.shards.table.Deletions;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.util.Iterator;
import java.util.stream.LongStream;

/**
 * A table's recent deletions as chunks of a snapshot, so that change streams go on from a new copy.
 * Each page is its tick, its number of words, and its pairs. The header names table 0, and has the
 * real id as its width, since a release that does not know these chunks skips an unknown table's.
 */
public final class DeletionChunks {
  public static final int OP = 103;

  private static final int PAGES_IN_A_CHUNK = 120;

  private final int tableId;
  private final Iterator<Deletions.Page> pages;

  DeletionChunks(Table table) {
    this.tableId = table.def.id();
    this.pages = table.deletions.history().iterator();
  }

  boolean hasNext() {
    return pages.hasNext();
  }

  byte[] next() {
    LongStream.Builder words = LongStream.builder();
    for (int i = 0; i < PAGES_IN_A_CHUNK && pages.hasNext(); i++) {
      Deletions.Page page = pages.next();
      long[] pairs = page.pairs();
      words.add(page.knownAfter()).add(pairs.length);
      for (long word : pairs) {
        words.add(word);
      }
    }
    long[] body = words.build().toArray();
    ByteBuffer chunk = Records.wrap(new byte[Records.keyAt(body.length)]);
    Section.putHeader(chunk, 0, 0, OP, 0, 0, 0, tableId, 0, 0);
    chunk.position(Section.HEADER_BYTES).asLongBuffer().put(body);
    return Records.unwrap(chunk);
  }

  public static int tableOf(ByteBuffer chunk) {
    return Section.width(chunk, 0);
  }

  public static void install(ByteBuffer chunk, Table table) {
    for (LongBuffer words = chunk.position(Section.HEADER_BYTES).asLongBuffer();
        words.hasRemaining(); ) {
      long knownAfter = words.get();
      long[] pairs = new long[(int) words.get()];
      words.get(pairs);
      table.inherit(new Deletions.Page(pairs, knownAfter));
    }
  }
}
