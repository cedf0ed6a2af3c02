package io.psnode.shards.checkpoint;

import io.psnode.shards.storage.Records;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/**
 * The buffers that one restore reads blocks into. They are direct, which saves a copy, and there
 * are only as many as were in use at once. Thread-safe.
 */
public final class BlockBuffers {
  /** Holds every block that is written, unless one row alone is larger. */
  private static final int BYTES = Records.CHUNK_BYTES + 64;

  /** A stack, since the last one used is the likeliest to be in the processor's cache. */
  private final Deque<ByteBuffer> spare = new ConcurrentLinkedDeque<>();

  /** A little-endian buffer with this limit, and any contents. */
  ByteBuffer take(int length) {
    if (length > BYTES) {
      return Records.wrap(new byte[length]);
    }
    ByteBuffer buffer = spare.pollFirst();
    if (buffer == null) {
      buffer = ByteBuffer.allocateDirect(BYTES).order(ByteOrder.LITTLE_ENDIAN);
    }
    return buffer.clear().limit(length);
  }

  /** Nothing may use the buffer afterwards. */
  public void give(ByteBuffer buffer) {
    if (buffer.isDirect()) {
      spare.addFirst(buffer);
    }
  }
}
