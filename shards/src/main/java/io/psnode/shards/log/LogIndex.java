package io.psnode.shards.log;

import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * What the log holds, written or not yet: its segments, and each copy's entries. It is also the
 * lock for all of that, and no thread touches the disk while it holds the lock.
 */
final class LogIndex {
  final NavigableMap<Long, LogSegment> segments = new TreeMap<>();
  final List<CopyIndex> copies;

  /** The position of the next record. */
  long end;

  LogIndex(int shards) {
    copies = Stream.generate(CopyIndex::new).limit(shards).toList();
  }

  long bytes() {
    return segments.values().stream().mapToLong(segment -> segment.bytes).sum();
  }

  long weight() {
    return segments.values().stream().mapToLong(segment -> segment.weight).sum();
  }

  long snapshotBytes() {
    return copies.stream().mapToLong(CopyIndex::snapshotBytes).sum();
  }
}
