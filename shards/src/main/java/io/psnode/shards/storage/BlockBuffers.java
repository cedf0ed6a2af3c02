package io.psnode.shards.storage;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/**
 * The buffers that one restore reads blocks into. They are direct, which saves a copy, and there
 * are only as many as were in use at once. Thread-safe.
 */
public final class BlockBuffers implements AutoCloseable {
  /** Holds every block that is written, unless one row alone is larger. */
  private static final int BYTES = Records.CHUNK_BYTES + 64;

  /** A stack, since the last one used is the likeliest to be in the processor's cache. */
  private final Deque<ByteBuffer> spare = new ConcurrentLinkedDeque<>();

  /** A little-endian buffer with this limit, and any contents. */
  public ByteBuffer take(int length) {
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

  /**
   * Frees those that were given back. Any that a shard may still read are left to the collector.
   */
  @Override
  public void close() {
    for (ByteBuffer buffer = spare.pollFirst(); buffer != null; buffer = spare.pollFirst()) {
      Memory.free(buffer);
    }
  }
}
