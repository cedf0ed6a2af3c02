package io.psnode.shards.snapshot;

import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/**
 * Lets the chunks of one save or move share a few arrays. Otherwise a whole model passes through
 * the heap as garbage, which grows the heap for good. Thread-safe.
 */
public final class SpareChunks {
  private static final int MAX_KEPT = 32;

  /** A table's full chunks all have one length, above this. Shorter ones seldom match. */
  private static final int MIN_BYTES = 128 << 10;

  private final BlockingQueue<byte[]> spare = new ArrayBlockingQueue<>(MAX_KEPT);

  /** An array of this length, with any contents. */
  public byte[] take(int length) {
    byte[] chunk = length < MIN_BYTES ? null : spare.poll();
    return chunk != null && chunk.length == length ? chunk : new byte[length];
  }

  /** Nothing may use the chunk afterwards. */
  public void give(byte[] chunk) {
    if (chunk.length >= MIN_BYTES) {
      spare.offer(chunk);
    }
  }
}
