package io.psnode.shards.snapshot;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/**
 * The old values of rows that changed before a snapshot reached them, held until they are drained.
 */
final class PreservedChunks {
  private final List<byte[]> chunks = new ArrayList<>();

  /** Where chunks get their arrays. */
  IntFunction<byte[]> arrays = byte[]::new;

  /** The size of the arrays in which cursors collect rows for their next chunks. */
  long collectingBytes;

  private long chunkBytes;

  long bytes() {
    return collectingBytes + chunkBytes;
  }

  void add(byte[] chunk) {
    chunks.add(chunk);
    chunkBytes += chunk.length;
  }

  List<byte[]> drain() {
    List<byte[]> drained = List.copyOf(chunks);
    chunks.clear();
    chunkBytes = 0;
    return drained;
  }
}
