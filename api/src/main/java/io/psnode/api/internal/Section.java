package io.psnode.api.internal;

import java.nio.ByteBuffer;

/**
 * The bytes of one operation on one table within one shard. Clients write them, and storage reads
 * them in place. Buffers are little-endian, and all access is absolute.
 */
public final class Section {
  public static final int HEADER_BYTES = 32;

  // Offsets within the header.
  public static final int TABLE = 0;
  public static final int OP = 4;
  public static final int ELEMENT = 5;
  public static final int FLAGS = 6;
  public static final int COUNT = 8;
  public static final int WIDTH = 12;
  public static final int RATE = 16;
  public static final int STEP = 24;

  // Operations.
  public static final int PULL = 1;
  public static final int SCAN = 2;
  public static final int PUSH = 3;
  public static final int ASSIGN = 4;
  public static final int ADD = 5;
  public static final int DELETE = 6;
  public static final int CHANGES = 7;
  public static final int EXPORT = 8;

  // Element types.
  public static final int FLOAT32 = 0;
  public static final int FLOAT16 = 1;
  public static final int BFLOAT16 = 2;

  // Flags.
  public static final int MISSING_AS_ZEROS = 1;
  public static final int WANT_FOUND = 2;
  public static final int HAS_RATE = 4;

  /** A scan's answer starts with the next cursor, the rows returned, and whether it has ended. */
  public static final int SCAN_HEADER_BYTES = 16;

  /** A section of changes or of an export has so many i64 after its header, and no keys. */
  public static final int PAGE_WORDS = 4;

  public static final int PAGE_HEADER_BYTES = 56;

  private Section() {}

  public static int table(ByteBuffer bytes, int at) {
    return bytes.getInt(at + TABLE);
  }

  public static int op(ByteBuffer bytes, int at) {
    return bytes.get(at + OP);
  }

  public static int element(ByteBuffer bytes, int at) {
    return bytes.get(at + ELEMENT);
  }

  public static int flags(ByteBuffer bytes, int at) {
    return Short.toUnsignedInt(bytes.getShort(at + FLAGS));
  }

  public static int count(ByteBuffer bytes, int at) {
    return bytes.getInt(at + COUNT);
  }

  public static int width(ByteBuffer bytes, int at) {
    return bytes.getInt(at + WIDTH);
  }

  /** The learning rate of a push with {@link #HAS_RATE}. */
  public static double rate(ByteBuffer bytes, int at) {
    return bytes.getDouble(at + RATE);
  }

  /** The step number of a push (0 for the row's own count), or the cursor of a scan. */
  public static long step(ByteBuffer bytes, int at) {
    return bytes.getLong(at + STEP);
  }

  public static void putHeader(
      ByteBuffer bytes,
      int at,
      int table,
      int op,
      int element,
      int flags,
      int count,
      int width,
      double rate,
      long step) {
    bytes.putInt(at + TABLE, table);
    bytes.put(at + OP, (byte) op);
    bytes.put(at + ELEMENT, (byte) element);
    bytes.putShort(at + FLAGS, (short) flags);
    bytes.putInt(at + COUNT, count);
    bytes.putInt(at + WIDTH, width);
    bytes.putDouble(at + RATE, rate);
    bytes.putLong(at + STEP, step);
  }

  public static boolean isRead(int op) {
    return op == PULL || op == SCAN || isPage(op);
  }

  /** Whether the operation is answered with a page of changes. */
  public static boolean isPage(int op) {
    return op == CHANGES || op == EXPORT;
  }

  /** The bytes that {@code count} rows take, padded so that what follows stays aligned. */
  public static long valueBytes(int element, long count, int width) {
    return padded(count * width * (element == FLOAT32 ? 4 : 2));
  }

  /** The size of a section, header included. */
  public static long requestBytes(int op, int element, long count, int width) {
    return HEADER_BYTES
        + switch (op) {
          case SCAN -> 0;
          case CHANGES, EXPORT -> Long.BYTES * PAGE_WORDS;
          case PULL, DELETE -> 8 * count;
          default -> 8 * count + valueBytes(element, count, width);
        };
  }

  public static long requestBytes(ByteBuffer bytes, int at) {
    return requestBytes(op(bytes, at), element(bytes, at), count(bytes, at), width(bytes, at));
  }

  /** The size of a section's answer, which its header alone decides. */
  public static long replyBytes(int op, int element, int flags, long count, int width) {
    return switch (op) {
      case PULL ->
          valueBytes(element, count, width) + ((flags & WANT_FOUND) == 0 ? 0 : padded(count));
      case SCAN -> SCAN_HEADER_BYTES + 8 * count + valueBytes(element, count, width);
      case CHANGES, EXPORT -> PAGE_HEADER_BYTES + 8 * count + valueBytes(element, count, width);
      default -> 0;
    };
  }

  public static long replyBytes(ByteBuffer bytes, int at) {
    return replyBytes(
        op(bytes, at), element(bytes, at), flags(bytes, at), count(bytes, at), width(bytes, at));
  }

  public static long padded(long bytes) {
    return (bytes + 7) & ~7L;
  }
}
