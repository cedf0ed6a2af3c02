package io.psnode.shards.rows;

import io.psnode.api.internal.Section;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.function.IntFunction;

/**
 * The format of whole rows outside a store: in snapshot chunks, in checkpoint files, and while they
 * are loaded. They take the form of a {@link Section} with an operation that clients cannot send.
 * Its keys are followed by one record of {@code width} words for each: the change stamp, then the
 * row.
 */
public final class Records {
  /** Rows of the table, as its {@link RowLayout} describes. */
  public static final int ROWS = 100;

  /** Blocks of the table's admission sketch. */
  public static final int SKETCH = 101;

  public static final int SKETCH_BLOCK_BYTES = 64;

  /** A flag of a section of rows that is loaded: the shard had reached its {@code max_rows}. */
  public static final int AT_MAX_ROWS = 1 << 15;

  /** A flag of a section with no rows: it has the shard's last write in place of expected rows. */
  private static final int HAS_LAST_WRITE = 1 << 14;

  public static final int STAMP_BYTES = 4;

  /** The most keys and records that a snapshot puts in one section, unless one row is larger. */
  public static final int CHUNK_BYTES = 256 << 10;

  /** No stamp is older than this many ticks when it is loaded. */
  public static final int MAX_AGE = RowMap.MAX_AGE;

  private Records() {}

  public static boolean isRecords(int op) {
    return op == ROWS || op == SKETCH;
  }

  /** The width of a section of this operation. */
  public static int width(int op, RowLayout layout) {
    return (STAMP_BYTES + (op == ROWS ? layout.rowBytes() : SKETCH_BLOCK_BYTES)) / 4;
  }

  public static ByteBuffer wrap(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** The array of a buffer from {@link #wrap} or {@link #allocate}, which spans all of it. */
  @SuppressWarnings("ByteBufferBackingArray")
  public static byte[] unwrap(ByteBuffer buffer) {
    return buffer.array();
  }

  /** A section with its header filled in. The table's step is raised to {@code step}. */
  public static ByteBuffer allocate(int tableId, int op, int count, int width, long step) {
    return allocate(tableId, op, count, width, step, byte[]::new);
  }

  /** The same in an array that may have been used before. */
  public static ByteBuffer allocate(
      int tableId, int op, int count, int width, long step, IntFunction<byte[]> arrays) {
    ByteBuffer bytes =
        wrap(arrays.apply((int) Section.requestBytes(op, Section.FLOAT32, count, width)));
    // The last word may be padding, which nothing else overwrites.
    bytes.putInt(bytes.limit() - Integer.BYTES, 0);
    Section.putHeader(bytes, 0, tableId, op, Section.FLOAT32, 0, count, width, 0, step);
    return bytes;
  }

  /** Tells the receiver how many rows its shard of the table will have in the end. */
  public static void putExpectedRows(ByteBuffer section, long rows) {
    section.putLong(Section.RATE, rows);
  }

  public static long expectedRows(ByteBuffer sections, int at) {
    return hasLastWrite(sections, at) ? 0 : sections.getLong(at + Section.RATE);
  }

  public static void putLastWrite(ByteBuffer section, long lastWrite) {
    section.putShort(Section.FLAGS, (short) (Section.flags(section, 0) | HAS_LAST_WRITE));
    section.putLong(Section.RATE, lastWrite);
  }

  public static boolean hasLastWrite(ByteBuffer sections, int at) {
    return (Section.flags(sections, at) & HAS_LAST_WRITE) != 0;
  }

  public static long lastWrite(ByteBuffer section) {
    return section.getLong(Section.RATE);
  }

  public static int keyAt(int index) {
    return Section.HEADER_BYTES + Long.BYTES * index;
  }

  public static int recordAt(int index, int count, int width) {
    return keyAt(count) + 4 * width * index;
  }
}
