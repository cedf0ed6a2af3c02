package io.psnode.shards.replica;

import io.psnode.shards.log.CopyLog;
import io.psnode.shards.log.EntryReader;
import io.psnode.shards.logformat.LogEntry;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * The operations that a returning copy lacks, in order. They come from the primary's log, which a
 * reader always trails while writes go on; so the newest ones are kept in memory to close the gap.
 */
final class MissedOperations {
  private static final int MAX_NEWEST_BYTES = 4 << 20;

  private final CopyLog log;
  private final ArrayDeque<NumberedOperation> newest = new ArrayDeque<>();
  private long newestBytes;

  /** The operations up to this one must be read from the log. */
  private long lastInLog;

  private long lastTaken;
  private @Nullable EntryReader reader;
  private boolean failed;

  MissedOperations(CopyLog log, long commonIndex, long primaryIndex) {
    this.log = log;
    this.lastTaken = commonIndex;
    this.lastInLog = primaryIndex;
    if (commonIndex < primaryIndex) {
      openReader();
    }
  }

  /** The primary has applied one more. */
  void add(NumberedOperation operation) {
    newest.add(operation);
    newestBytes += operation.bytes().length;
    if (newestBytes > MAX_NEWEST_BYTES && log.durable()) {
      newest.clear();
      newestBytes = 0;
      lastInLog = operation.index();
    }
  }

  /** Null if none is ready. */
  @Nullable NumberedOperation next() {
    NumberedOperation next = lastTaken < lastInLog ? nextFromLog() : newest.poll();
    if (next != null) {
      newestBytes -= lastTaken < lastInLog ? 0 : next.bytes().length;
      lastTaken = next.index();
    }
    return next;
  }

  boolean ended() {
    return lastTaken >= lastInLog && newest.isEmpty();
  }

  /** Whether the log does not have them all, so that the copy needs a snapshot. */
  boolean failed() {
    return failed
        || (lastTaken < lastInLog && !log.fault().isEmpty())
        || (reader != null && reader.failure() != null);
  }

  void close() {
    if (reader != null) {
      reader.close();
    }
  }

  private @Nullable NumberedOperation nextFromLog() {
    if (reader == null || reader.ended()) {
      openReader();
    }
    LogEntry entry = reader == null ? null : reader.poll();
    return entry == null
        ? null
        : new NumberedOperation(entry.epoch(), entry.index(), entry.payload());
  }

  private void openReader() {
    reader = log.operations(lastTaken, lastInLog);
    failed = reader == null;
  }
}
