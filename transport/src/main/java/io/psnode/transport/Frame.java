package io.psnode.transport;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** The header of every frame, and the frames that carry JSON. A frame starts at index 0. */
public final class Frame {
  public static final int VERSION = 1;

  /**
   * The alignment, in bytes, of the buffers that sockets read and write. Memory from malloc starts
   * 16 bytes into a page, and on AMD's Zen 3 Linux copies from its own pages to such a place at a
   * tenth of the usual speed.
   */
  public static final int ALIGNMENT = 64;

  public static final int HEADER_BYTES = 16;

  // Offsets within the header. The length counts the whole frame.
  public static final int LENGTH_AT = 0;
  public static final int VERSION_AT = 4;
  public static final int TYPE_AT = 5;
  public static final int ID_AT = 8;

  // Types.
  public static final int HELLO = 1;
  public static final int CALL = 2;
  public static final int RESULT = 3;
  public static final int ERROR = 4;
  public static final int ROWS = 5;
  public static final int ROWS_REPLY = 6;
  public static final int PEER = 7;

  public static final int MAX_HELLO_BYTES = 8 << 10;
  public static final int MAX_CALL_BYTES = 256 << 10;

  /** The limit of a client's frame, and of the data in its reply. */
  public static final int MAX_BYTES = 16 << 20;

  /** A reply adds statuses and messages to its data. */
  public static final int MAX_REPLY_BYTES = 2 * MAX_BYTES;

  private Frame() {}

  public static void putHeader(ByteBuffer frame, int length, int type, long id) {
    frame.putInt(LENGTH_AT, length);
    frame.putInt(VERSION_AT, VERSION | type << 8);
    frame.putLong(ID_AT, id);
  }

  public static int length(ByteBuffer frame) {
    return frame.getInt(LENGTH_AT);
  }

  public static int type(ByteBuffer frame) {
    return Byte.toUnsignedInt(frame.get(TYPE_AT));
  }

  public static long id(ByteBuffer frame) {
    return frame.getLong(ID_AT);
  }

  /** A HELLO, RESULT or ERROR frame. */
  public static ByteBuffer of(int type, long id, byte[] json) {
    ByteBuffer frame = allocate(type, id, json.length);
    return frame.put(HEADER_BYTES, json);
  }

  public static ByteBuffer call(long id, String method, byte[] json) {
    byte[] name = method.getBytes(StandardCharsets.US_ASCII);
    ByteBuffer frame = allocate(CALL, id, 1 + name.length + json.length);
    frame.put(HEADER_BYTES, (byte) name.length).put(HEADER_BYTES + 1, name);
    return frame.put(HEADER_BYTES + 1 + name.length, json);
  }

  /** The method of a CALL frame. */
  public static String method(ByteBuffer frame) {
    return new String(copy(frame, HEADER_BYTES + 1, jsonStart(frame)), StandardCharsets.US_ASCII);
  }

  /** The JSON of a HELLO, CALL, RESULT or ERROR frame. */
  public static byte[] json(ByteBuffer frame) {
    return copy(frame, jsonStart(frame), length(frame));
  }

  private static int jsonStart(ByteBuffer frame) {
    if (type(frame) != CALL) {
      return HEADER_BYTES;
    }
    int nameBytes = length(frame) > HEADER_BYTES ? Byte.toUnsignedInt(frame.get(HEADER_BYTES)) : 0;
    if (HEADER_BYTES + 1 + nameBytes > length(frame)) {
      throw new MalformedFrameException("a call ends inside its method's name");
    }
    return HEADER_BYTES + 1 + nameBytes;
  }

  private static byte[] copy(ByteBuffer frame, int from, int to) {
    byte[] bytes = new byte[to - from];
    frame.get(from, bytes);
    return bytes;
  }

  private static ByteBuffer allocate(int type, long id, int bodyBytes) {
    ByteBuffer frame = ByteBuffer.allocate(HEADER_BYTES + bodyBytes).order(ByteOrder.LITTLE_ENDIAN);
    putHeader(frame, frame.capacity(), type, id);
    return frame;
  }
}
