package io.psnode.shards.replica;

import io.psnode.shards.log.CopyLog;
import io.psnode.shards.log.EntryReader;
import io.psnode.shards.logformat.LogEntry;
import io.psnode.shards.logformat.LogEntry.Kind;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * This node's rows of a shard, in memory and in the log, whatever its role. Every change goes
 * through here, so a replay of the log gives the rows back.
 *
 * <pre>
 * loading -> whole        the log is replayed: after a start, or a drop back
 * loading -> unreadable   its files are damaged. They stay, and memory is empty
 * any     -> partial      a snapshot from the primary begins
 * partial -> whole        it ends
 * any     -> whole        the copy is cleared
 * </pre>
 */
final class LocalCopy {
  private record Unwritten(long position, long index) {}

  private static final byte[] NOTHING = {};
  private static final ByteBuffer NO_BODY = ByteBuffer.allocate(0);

  final RecentOperations recent = new RecentOperations();
  final Replicated state;
  final CopyLog log;

  private final ArrayDeque<Unwritten> unwritten = new ArrayDeque<>();
  private long writtenIndex;
  private long logPosition;
  private @Nullable EntryReader replay;
  private @Nullable SnapshotJob snapshot;
  private @Nullable String unreadable;
  private boolean partial;

  LocalCopy(Replicated state, CopyLog log) {
    this.state = state;
    this.log = log;
    this.replay = log.replay();
  }

  boolean loading() {
    return replay != null;
  }

  /** Why the copy's files cannot be replayed; null if nothing is wrong with them. */
  @Nullable String unreadable() {
    return unreadable;
  }

  boolean partial() {
    return partial;
  }

  /** Where the log ends for this copy. */
  long logPosition() {
    return logPosition;
  }

  /** The last operation that this copy's log lets it acknowledge. */
  long writtenIndex() {
    while (!unwritten.isEmpty() && unwritten.element().position() <= log.written()) {
      writtenIndex = unwritten.remove().index();
    }
    return writtenIndex;
  }

  /** Whether the disk is so far behind that new writes should wait. */
  boolean congested() {
    return log.congested() || (snapshot != null && snapshot.congested());
  }

  /** Applies another copy's operation. A refusal leaves everything as it was. */
  void apply(NumberedOperation operation) {
    requireNext(operation.index());
    state.apply(operation.bytes());
    record(operation, operation.bytes(), NO_BODY);
  }

  /**
   * Logs an operation that has just been applied, and whose bytes are {@code head} and {@code
   * body}.
   */
  void record(NumberedOperation operation, byte[] head, ByteBuffer body) {
    recent.append(operation);
    append(Kind.OPERATION, operation.epoch(), head, body);
    if (snapshot != null) {
      snapshot.writePreserved();
    }
  }

  /** Drops all rows, for those of a snapshot that has this history. */
  void begin(byte[] history) {
    forget();
    partial = true;
    recent.restartAt(EpochHistory.decode(history));
    append(Kind.BEGIN, 0, history, NO_BODY);
  }

  void install(byte[] chunk) {
    state.install(chunk);
    append(Kind.CHUNK, 0, chunk, NO_BODY);
  }

  void end() {
    if (partial) {
      partial = false;
      append(Kind.END, 0, NOTHING, NO_BODY);
    }
  }

  /** Deletes the copy, from the disk too. */
  void clear() {
    if (recent.index() > 0 || partial || loading() || unreadable != null) {
      forget();
      append(Kind.CLEAR, 0, NOTHING, NO_BODY);
    }
  }

  /**
   * Undoes the operations after {@code index} by a replay without them, or else clears the copy.
   */
  void dropBackTo(long index) {
    if (!log.canDropBackTo(index)) {
      clear();
      return;
    }
    forget();
    logPosition = log.append(Kind.DROP_BACK, 0, index, 0, NOTHING, NO_BODY);
    replay = log.replay();
  }

  /** The rows have changed in a way that no operation describes. */
  void diverged() {
    recent.history().disown();
    closeSnapshot();
    log.requestSnapshot();
  }

  /** Goes on with a replay or a snapshot, as far as the disk allows. */
  void advance(boolean maySnapshot) {
    if (replay != null) {
      advance(replay);
    } else if (maySnapshot
        && snapshot == null
        && log.wantsSnapshot()
        && !partial
        && unreadable == null) {
      snapshot = SnapshotJob.start(state, recent, log);
    }
    if (snapshot != null && snapshot.advance()) {
      snapshot = null;
    }
  }

  /** Stops all disk work, and leaves the files as they are. */
  void close() {
    closeSnapshot();
    if (replay != null) {
      replay.close();
      replay = null;
    }
  }

  private void advance(EntryReader entries) {
    String failure;
    try {
      state.beyondBudget(
          () -> {
            for (LogEntry entry; (entry = entries.poll()) != null; ) {
              repeat(entry);
            }
          });
      failure = entries.failure();
    } catch (RuntimeException unfit) {
      failure = "its log cannot be replayed: " + unfit;
    }
    if (failure == null && !entries.ended()) {
      return;
    }
    if (failure != null || partial) {
      forget();
      unreadable = failure != null ? failure : "its log ends before the copy was complete";
    }
    close();
    writtenIndex = recent.index();
  }

  private void repeat(LogEntry entry) {
    switch (entry.kind()) {
      case OPERATION -> {
        requireNext(entry.index());
        state.apply(entry.payload());
        recent.append(new NumberedOperation(entry.epoch(), entry.index(), entry.payload()));
      }
      case BEGIN -> {
        partial = true;
        recent.restartAt(EpochHistory.decode(entry.payload()));
      }
      case CHUNK -> state.install(entry.payload());
      case END -> partial = false;
      default -> throw new IllegalStateException("a replay holds no " + entry.kind());
    }
    recent.commitUpTo(entry.commit());
  }

  private void requireNext(long index) {
    if (index != recent.index() + 1) {
      throw new IllegalStateException("got operation " + index + " after " + recent.index());
    }
  }

  private void append(Kind kind, int epoch, byte[] head, ByteBuffer body) {
    logPosition = log.append(kind, epoch, recent.index(), recent.commit(), head, body);
    if (log.durable()) {
      writtenIndex();
      unwritten.add(new Unwritten(logPosition, recent.index()));
    } else {
      writtenIndex = recent.index();
    }
  }

  private void forget() {
    close();
    state.clear();
    recent.restartAt(new EpochHistory());
    unwritten.clear();
    writtenIndex = 0;
    unreadable = null;
    partial = false;
  }

  private void closeSnapshot() {
    if (snapshot != null) {
      snapshot.abandon();
      snapshot = null;
    }
  }
}
