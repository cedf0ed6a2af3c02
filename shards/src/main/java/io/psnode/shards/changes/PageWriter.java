package io.psnode.shards.changes;

import io.psnode.api.internal.Section;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.shards.index.Hashes;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.function.LongFunction;

/** Fills one {@link ChangePage} in a reply: deleted keys first, then rows once, then its end. */
final class PageWriter {
  private final Table table;
  private final ByteBuffer out;
  private final int at;
  private final int end;
  private final long rowBytes;
  private long freeBytes;
  private int next;
  private int deleted;
  private int rows;

  PageWriter(Table table, int room, ByteBuffer out, int at) {
    this.table = table;
    this.out = out;
    this.at = at;
    this.end =
        at + (int) Section.replyBytes(Section.CHANGES, Section.FLOAT32, 0, room, table.def.dim());
    this.rowBytes = ChangePage.rowBytes(table.def.dim());
    this.freeBytes = room * rowBytes;
    this.next = at + Section.PAGE_HEADER_BYTES;
  }

  int roomForDeleted() {
    return (int) (freeBytes / Long.BYTES);
  }

  int roomForRows() {
    return (int) (freeBytes / rowBytes);
  }

  /** The room, in rows, that so many deleted keys take. */
  long rowsFor(long deletedKeys) {
    return (deletedKeys * Long.BYTES + rowBytes - 1) / rowBytes;
  }

  void addDeleted(long key) {
    out.putLong(take(Long.BYTES), key);
    deleted++;
  }

  /** Adds the rows at these addresses, where 0 stands for a row's initial values. */
  void addRows(long[] hashes, long[] addresses, int count) {
    addRows(hashes, addresses, count, this::initialWeights);
  }

  private byte[] initialWeights(long hash) {
    float[] weights = Scratch.get().batch.weights;
    table.initial.fill(hash, weights);
    byte[] bytes = new byte[table.layout.vectorBytes()];
    Memory.copy(weights, Memory.FLOATS, bytes, Memory.BYTES, bytes.length);
    return bytes;
  }

  /** The same, but {@code absent} gives the weights of each hash whose address is 0, in order. */
  void addRows(long[] hashes, long[] addresses, int count, LongFunction<byte[]> absent) {
    Scratch scratch = Scratch.get();
    int bytes = table.layout.vectorBytes();
    long values = Memory.offset(out) + addKeys(hashes, count);
    Object base = Memory.base(out);
    for (int first = 0; first < count; first += Scratch.SEARCH_KEYS) {
      int stage = Math.min(Scratch.SEARCH_KEYS, count - first);
      System.arraycopy(addresses, first, scratch.rows, 0, stage);
      table.fetchRows(stage, table.layout.stateAt(), scratch);
      for (int i = first; i < first + stage; i++, values += bytes) {
        if (addresses[i] != 0) {
          table.layout.readWeights(null, addresses[i], base, values);
        } else {
          Memory.copy(absent.apply(hashes[i]), Memory.BYTES, base, values, bytes);
        }
      }
    }
  }

  /** Adds the keys of rows, and returns where their weights must go. */
  private int addKeys(long[] hashes, int count) {
    int keys = take(count * rowBytes);
    for (int i = 0; i < count; i++) {
      out.putLong(keys + Long.BYTES * i, Hashes.keyOf(hashes[i]));
    }
    rows = count;
    return keys + Long.BYTES * count;
  }

  /** Rows are copied unchecked, so this is the guard of the reply's bounds. */
  private int take(long bytes) {
    Objects.checkFromIndexSize(0, bytes, freeBytes);
    freeBytes -= bytes;
    next += (int) bytes;
    return next - (int) bytes;
  }

  void finish(int flags, long expected, long... words) {
    for (int i = 0; i < Section.PAGE_WORDS; i++) {
      out.putLong(at + Long.BYTES * i, i < words.length ? words[i] : 0);
    }
    out.putInt(at + ChangePage.ROWS, rows);
    out.putInt(at + ChangePage.DELETED, deleted);
    out.putInt(at + ChangePage.FLAGS, flags);
    out.putInt(at + ChangePage.EXPECTED, (int) Math.min(expected, Integer.MAX_VALUE));
    out.putLong(at + ChangePage.STEP, table.step);
    // Reply buffers are reused, so unused room would otherwise show earlier answers.
    if (next < end) {
      Memory.zero(Memory.base(out), Memory.offset(out) + next, end - next);
    }
  }
}
