package io.psnode.shards.snapshot;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/** What a snapshot had to save early, until it is drained. */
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
