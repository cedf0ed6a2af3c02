package io.psnode.shards.log;

import java.util.BitSet;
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

  /** The shards that lead a copy which is away. */
  final BitSet awaitingCatchUp = new BitSet();

  /** How many replays have not ended. */
  int replays;

  /** The position of the next record. */
  long end;

  LogIndex(int shards) {
    copies = Stream.generate(CopyIndex::new).limit(shards).toList();
  }

  long bytes() {
    return segments.values().stream().mapToLong(segment -> segment.bytes).sum();
  }

  /**
   * The start of the oldest segment from which on the log is within both bounds, or of the last.
   */
  long startWithin(long maxWeight, long maxRecords) {
    long start = segments.lastKey();
    long weight = 0;
    long records = 0;
    for (LogSegment segment : segments.descendingMap().values()) {
      weight += segment.weight;
      records += segment.records;
      if (weight > maxWeight || records > maxRecords) {
        break;
      }
      start = segment.start;
    }
    return start;
  }

  boolean anyCopyNeedsLogBefore(long position) {
    return position > segments.firstKey()
        && copies.stream().anyMatch(copy -> copy.needsLogBefore(position));
  }

  long snapshotBytes() {
    return copies.stream().mapToLong(CopyIndex::snapshotBytes).sum();
  }
}
