package io.psnode.shards.store;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import io.psnode.shards.changes.TableReaders;
import io.psnode.shards.index.Entry;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.RowIndex;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.RowLayout;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Answers pulls, scans and the readers of changes. They never change a table. */
final class Reads {
  private Reads() {}

  /** Writes the answer at {@code outAt}, every byte of it, and returns where it ends. */
  static int answer(
      ParsedSection read,
      ByteBuffer out,
      int outAt,
      Scratch scratch,
      Bookmarks bookmarks,
      TableReaders readers) {
    long bytes = Section.replyBytes(read.in, read.at);
    Objects.checkFromIndexSize(outAt, bytes, out.limit());
    switch (read.op) {
      case Section.PULL -> pull(read, out, outAt, scratch, bookmarks);
      case Section.SCAN -> scan(read, out, outAt, scratch);
      case Section.CHANGES, Section.EXPORT ->
          readers.answer(read.table, read.in, read.at, out, outAt);
      default -> throw read.invalid("operation " + read.op + " is no read");
    }
    return outAt + (int) bytes;
  }

  private static void pull(
      ParsedSection pull, ByteBuffer out, int outAt, Scratch scratch, Bookmarks bookmarks) {
    Table table = pull.table;
    int foundAt = outAt + (int) Section.valueBytes(pull.element, pull.count, pull.width);
    boolean wantsFound = pull.has(Section.WANT_FOUND);
    int missing = 0;
    for (int first = 0; first < pull.count; first += Scratch.SEARCH_KEYS) {
      int count = Math.min(Scratch.SEARCH_KEYS, pull.count - first);
      pull.hashKeys(first, count, scratch.hashes, 0);
      missing += table.rows.index.findAll(scratch, 0, count);
      bookmarks.keep(pull, first, count, scratch);
      locate(table, scratch.entries, count, scratch);
      putRows(pull, count, out, outAt + first * rowBytes(pull), scratch);
      for (int i = 0; wantsFound && i < count; i++) {
        out.put(foundAt + first + i, (byte) (scratch.rows[i] == 0 ? 0 : 1));
      }
    }
    bookmarks.end(pull, missing);
    zero(out, outAt + pull.count * rowBytes(pull), foundAt);
    if (wantsFound) {
      zero(out, foundAt + pull.count, foundAt + (int) Section.padded(pull.count));
    }
  }

  private static void scan(ParsedSection scan, ByteBuffer out, int outAt, Scratch scratch) {
    Table table = scan.table;
    RowIndex index = table.rows.index;
    long cursor = scan.step();
    if (cursor != 0 && !index.covers(cursor)) {
      throw scan.invalid("scan cursor " + Long.toUnsignedString(cursor) + " is not this shard's");
    }
    int keysAt = outAt + Section.SCAN_HEADER_BYTES;
    int valuesAt = keysAt + Long.BYTES * scan.count;
    IndexWalk walk = new IndexWalk(index, cursor == 0 ? index.firstHash() : cursor);
    int returned = 0;
    while (returned < scan.count && !walk.ended()) {
      int listed = walk.next(Math.min(Scratch.STAGE_KEYS, scan.count - returned));
      locate(table, walk.entries, listed, scratch);
      int live = 0;
      for (int i = 0; i < listed; i++) {
        if (scratch.rows[i] != 0) {
          long key = Hashes.keyOf(Entry.hash(walk.entries[i]));
          out.putLong(keysAt + Long.BYTES * (returned + live), key);
          scratch.rows[live++] = scratch.rows[i];
        }
      }
      putRows(scan, live, out, valuesAt + returned * rowBytes(scan), scratch);
      returned += live;
    }
    out.putLong(outAt, walk.nextHash());
    out.putInt(outAt + 8, returned);
    out.putInt(outAt + 12, walk.ended() ? 1 : 0);
    zero(out, keysAt + Long.BYTES * returned, valuesAt);
    int end = outAt + (int) Section.replyBytes(scan.in, scan.at);
    zero(out, valuesAt + returned * rowBytes(scan), end);
  }

  private static void locate(Table table, long[] entries, int count, Scratch scratch) {
    long[] rows = scratch.rows;
    for (int i = 0; i < count; i++) {
      rows[i] = entries[i] == 0 ? 0 : table.rows.address(entries[i]);
    }
    table.fetchRows(count, table.layout.stateAt(), scratch);
    if (table.layout.expires()) {
      for (int i = 0; i < count; i++) {
        rows[i] = rows[i] == 0 || table.isStale(rows[i]) ? 0 : rows[i];
      }
    }
  }

  private static void putRows(
      ParsedSection read, int count, ByteBuffer out, int at, Scratch scratch) {
    Object base = Memory.base(out);
    long offset = Memory.offset(out) + at;
    int bytes = rowBytes(read);
    if (read.element == Section.FLOAT32) {
      collect(read, 0, count, base, offset, scratch);
      return;
    }
    float[] values = scratch.batch.weights;
    int stageRows = Scratch.stageRows(read.width);
    for (int first = 0; first < count; first += stageRows) {
      int rows = Math.min(stageRows, count - first);
      collect(read, first, rows, values, Memory.FLOATS, scratch);
      HalfFloats.narrowAll(read.element, values, scratch.halves, rows * read.width);
      Memory.copy(scratch.halves, Memory.SHORTS, base, offset + (long) first * bytes, rows * bytes);
    }
  }

  /** Puts stored or computed weights one after another. */
  private static void collect(
      ParsedSection read,
      int first,
      int count,
      @Nullable Object base,
      long offset,
      Scratch scratch) {
    int bytes = Float.BYTES * read.width;
    RowLayout layout = read.table.layout;
    if (first == 0 && !layout.isHalf() && allPresent(scratch.rows, count)) {
      Memory.gather(scratch.rows, count, 0, bytes, base, offset);
      return;
    }
    float[] initial = scratch.batch.gradients;
    boolean zeros = read.has(Section.MISSING_AS_ZEROS);
    Arrays.fill(initial, 0, zeros ? read.width : 0, 0);
    for (int i = 0; i < count; i++) {
      long row = scratch.rows[first + i];
      long to = offset + (long) i * bytes;
      if (row != 0) {
        layout.readWeights(null, row, base, to);
      } else {
        if (!zeros) {
          read.table.initial.fill(scratch.hashes[first + i], initial);
        }
        Memory.copyRow(initial, Memory.FLOATS, base, to, bytes);
      }
    }
  }

  private static boolean allPresent(long[] rows, int count) {
    for (int i = 0; i < count; i++) {
      if (rows[i] == 0) {
        return false;
      }
    }
    return true;
  }

  private static int rowBytes(ParsedSection read) {
    return read.width * (read.element == Section.FLOAT32 ? 4 : 2);
  }

  /** Reply buffers are reused, so padding would otherwise show earlier answers. */
  private static void zero(ByteBuffer out, int from, int to) {
    if (from < to) {
      Memory.zero(Memory.base(out), Memory.offset(out) + from, to - from);
    }
  }
}
