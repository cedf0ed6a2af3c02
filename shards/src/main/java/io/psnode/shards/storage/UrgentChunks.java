package io.psnode.shards.storage;

import java.util.ArrayList;
import java.util.List;

/** What a snapshot had to save early, until it is drained. */
final class UrgentChunks {
  final List<byte[]> chunks = new ArrayList<>();

  /** Also counts rows that have not been packed into a chunk yet. */
  long bytes;

  List<byte[]> drain() {
    List<byte[]> drained = List.copyOf(chunks);
    chunks.clear();
    bytes = 0;
    return drained;
  }
}
