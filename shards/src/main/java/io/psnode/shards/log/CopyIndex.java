package io.psnode.shards.log;

import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.RecordHeader;
import java.util.Arrays;

/**
 * Where one copy's entries are in the log, and what a replay of them starts from. Appending and the
 * scan after a restart build it in the same way. Guarded by the {@link LogIndex}.
 */
final class CopyIndex {
  /** What the entries from {@link #replayFrom} on build upon. */
  enum Base {
    /** Nothing: they start with the first operation, or with a snapshot from another copy. */
    NOTHING,
    SNAPSHOT_FILE,
    /** Records that are damaged or gone, so the copy cannot be rebuilt. */
    MISSING
  }

  private Base base = Base.NOTHING;
  private long sequence;

  /** The last record that the base stands for. */
  private long baseSequence;

  /** No record after this one is missing, nor starts the copy anew. */
  private long unbrokenAfter;

  private long replayFrom;
  private long lowestIndex;
  private long snapshotBytes;
  private long lastForgotten = -1;

  // The entries that count, oldest first, in [first, end). An operation's index is stored as it is,
  // and any other entry's as its complement.
  private long[] positions = new long[8];
  private long[] indexes = new long[8];
  private int first;
  private int end;

  Base base() {
    return base;
  }

  long sequence() {
    return sequence;
  }

  long replayFrom() {
    return replayFrom;
  }

  long snapshotBytes() {
    return snapshotBytes;
  }

  boolean empty() {
    return base == Base.NOTHING && sequence == baseSequence;
  }

  /**
   * Whether a replay would need a record from before {@code position}. A copy that cannot be
   * rebuilt keeps all that there is until it is cleared, since an operator may yet repair its
   * files.
   */
  boolean needsLogBefore(long position) {
    return base == Base.MISSING || (sequence > baseSequence && replayFrom < position);
  }

  boolean canDropBackTo(long index) {
    return base != Base.MISSING && index >= lowestIndex;
  }

  void add(RecordHeader record, long position) {
    reached(record.sequence() - 1, false);
    if (record.kind() == LogEntry.Kind.BEGIN) {
      restart(Base.NOTHING);
      unbrokenAfter = record.sequence();
    }
    if (sequence == baseSequence) {
      replayFrom = position;
    }
    sequence = record.sequence();
    switch (record.kind()) {
      case OPERATION -> push(position, record.index());
      case BEGIN, CHUNK, END -> {
        push(position, ~record.index());
        lowestIndex = record.index();
      }
      case DROP_BACK -> {
        while (end > first && indexes[end - 1] > record.index()) {
          end--;
        }
      }
      case CLEAR -> restart(Base.NOTHING);
      case SEGMENT -> throw new IllegalArgumentException("a segment's record belongs to no copy");
    }
  }

  /** The log says that the copy's last record had this number. Any that were skipped are lost. */
  void reached(long lastSequence, boolean isEmpty) {
    if (lastSequence != sequence || (isEmpty && !empty())) {
      sequence = lastSequence;
      restart(isEmpty ? Base.NOTHING : Base.MISSING);
    }
  }

  /** A snapshot at this index is being written, and may replace the base at any moment. */
  void snapshotStarted(long index) {
    lowestIndex = index;
  }

  /** Whether the log continues a snapshot that stands for the records up to this one. */
  boolean continues(long snapshotSequence) {
    return snapshotSequence >= unbrokenAfter && !(empty() && snapshotSequence <= sequence);
  }

  /** Makes a snapshot file the base. {@code begin} is its first record. */
  void adopt(RecordHeader begin, long bytes) {
    if (begin.sequence() > sequence) {
      reached(begin.sequence(), false);
    }
    base = Base.SNAPSHOT_FILE;
    baseSequence = begin.sequence();
    replayFrom = begin.synced();
    lowestIndex = Math.max(lowestIndex, begin.index());
    snapshotBytes = bytes;
  }

  /** The first entry at or after {@code position}; -1 if there is none. */
  long entryFrom(long position) {
    int at = slotFrom(position);
    return at < end ? positions[at] : -1;
  }

  /** The position of an operation; -1 if the log does not hold it. */
  long operation(long index) {
    int low = first;
    for (int high = end; low < high; ) {
      int middle = (low + high) >>> 1;
      if (Math.max(indexes[middle], ~indexes[middle]) < index) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low < end && indexes[low] == index ? positions[low] : -1;
  }

  void forgetBefore(long position) {
    int kept = slotFrom(position);
    lastForgotten = kept > first ? positions[kept - 1] : lastForgotten;
    first = kept;
  }

  /** The position of the newest entry that went with its segment; -1 if none has. */
  long lastForgotten() {
    return lastForgotten;
  }

  private int slotFrom(long position) {
    int found = Arrays.binarySearch(positions, first, end, position);
    return found >= 0 ? found : -found - 1;
  }

  private void restart(Base newBase) {
    base = newBase;
    baseSequence = sequence;
    unbrokenAfter = sequence;
    lowestIndex = 0;
    snapshotBytes = 0;
    first = end;
  }

  private void push(long position, long index) {
    if (end == positions.length) {
      int capacity = Math.max(8, 2 * (end - first));
      positions = Arrays.copyOfRange(positions, first, first + capacity);
      indexes = Arrays.copyOfRange(indexes, first, first + capacity);
      end -= first;
      first = 0;
    }
    positions[end] = position;
    indexes[end++] = index;
  }
}
