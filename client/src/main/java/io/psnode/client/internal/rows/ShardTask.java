package io.psnode.client.internal.rows;

import io.psnode.api.internal.ErrorCode;
import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.NodeRegistry;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.client.internal.connection.RetryBackoff;
import io.psnode.transport.RowsFrame;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One call's parts for one shard, writes before reads. It is parked (waiting for a primary or a
 * retry), queued on the connection to the shard's primary, or waiting for answers there, until it
 * has ended.
 *
 * <p>Only the parts of one frame are sure to run in order, so a task has one frame open at a time;
 * other shards keep the connection busy. The parts of a sync member are the exception: the shard
 * orders them by step, and answers none before it has them all.
 */
final class ShardTask {
  private static final Set<ErrorCode> INCONCLUSIVE =
      Set.of(ErrorCode.WAITING, ErrorCode.TOO_OLD, ErrorCode.FAILED);

  final RowCall call;
  final int shard;
  final List<RequestPart> parts = new ArrayList<>(2);

  /** The value of the last status. */
  long value;

  private @Nullable RemoteNode node;
  private @Nullable NodeConnection connection;
  private int epoch;
  private boolean queued;
  private boolean ended;

  /** The parts before this one will not be sent again. */
  private int settled;

  private int next;
  private int unanswered;
  private @Nullable RetryBackoff backoff;
  private @Nullable String refusal;

  ShardTask(RowCall call, int shard) {
    this.call = call;
    this.shard = shard;
  }

  /** Adds this shard's keys of a transfer, in as many parts as they need. */
  void add(RowTransfer transfer, int kind) {
    int partBytes = call.sender.sizes.partBytes();
    int end = transfer.plan.starts[shard + 1];
    for (int from = transfer.plan.starts[shard]; from < end; ) {
      RequestPart part = lastPart(kind);
      if (partBytes - part.bytes() < transfer.bytesPerKey()) {
        part = newPart(kind);
      }
      int count = Math.min(end - from, (partBytes - part.bytes()) / transfer.bytesPerKey());
      part.add(transfer, from, from + count);
      from += count;
    }
  }

  /** The last part, which is made if it would not be of this kind. */
  RequestPart lastPart(int kind) {
    RequestPart last = parts.isEmpty() ? null : parts.get(parts.size() - 1);
    return last != null && last.kind == kind ? last : newPart(kind);
  }

  private RequestPart newPart(int kind) {
    RequestPart part = new RequestPart(this, kind);
    parts.add(part);
    return part;
  }

  /** Queues the task at its primary, unless it is there already or must wait. */
  void route(NodeRegistry nodes, long nowNanos) {
    if (ended) {
      return;
    }
    RemoteNode primary = nodes.primary(shard);
    boolean moved = node != null && (primary != node || nodes.epoch(shard) != epoch);
    if (connection != null && !moved && !connection.isClosed()) {
      return;
    }
    park();
    if (primary == null) {
      if (call.lossConfirmed(nowNanos)) {
        end();
        call.shardLost(shard);
      }
    } else if (moved || backoff == null || backoff.due(nowNanos)) {
      node = primary;
      epoch = nodes.epoch(shard);
      connection = nodes.connect(primary, nowNanos);
      enqueue();
    }
  }

  private void enqueue() {
    if (connection != null) {
      queued = true;
      SendQueue.of(connection, call.sender).add(this, peek().number != RequestPart.UNNUMBERED);
    }
  }

  /** Gives up the present attempt. Its answers will be ignored. */
  private void park() {
    if (queued && connection != null && !connection.isClosed()) {
      SendQueue.of(connection, call.sender).remove(this);
    }
    for (int i = 0; unanswered > 0 && i < next; i++) {
      parts.get(i).request = null;
    }
    queued = false;
    connection = null;
    unanswered = 0;
    next = settled;
  }

  /** Where a queued task is going. */
  RemoteNode node() {
    return Objects.requireNonNull(node);
  }

  int epoch() {
    return epoch;
  }

  RequestPart peek() {
    return parts.get(next);
  }

  /** Whether {@link #peek} is a write that the first read may follow in the same frame. */
  private boolean readFollows() {
    return next + 1 < parts.size()
        && parts.get(next).kind == RowsFrame.WRITE
        && parts.get(next + 1).kind == RowsFrame.READ;
  }

  /** The size of what {@link #moveInto} would move. */
  int nextBytes() {
    return peek().bytes() + (readFollows() ? parts.get(next + 1).bytes() : 0);
  }

  /** Puts the next parts into a frame, and returns whether the task leaves the queue. */
  boolean moveInto(RowsRequest request) {
    for (int count = readFollows() ? 2 : 1; count > 0; count--) {
      request.add(parts.get(next++));
      unanswered++;
    }
    queued = call.held() && next < parts.size();
    return !queued;
  }

  int stepPieces() {
    int pieces = 0;
    while (pieces < parts.size() && parts.get(pieces).kind == RowsFrame.STEP) {
      pieces++;
    }
    return pieces;
  }

  void succeeded(RequestPart part, long statusValue) {
    part.request = null;
    part.unknownAttempts = 0;
    value = statusValue;
    call.releaseNumber(part);
    if (part.kind == RowsFrame.STEP) {
      // The answer to any piece says that the whole step is applied.
      settled = stepPieces();
      parts.forEach(piece -> piece.unknownAttempts = 0);
    } else if (!call.held()) {
      settled++;
    }
    if (--unanswered > 0 || queued) {
      return;
    }
    if (next < parts.size()) {
      enqueue();
    } else {
      end();
      call.taskEnded();
    }
  }

  void refused(RequestPart part, ErrorCode code, String message, long nowNanos) {
    // Decide whether the write is now known not to have been applied. INVALID and FULL come from
    // the shard, which would have recognized an earlier attempt that it had applied, so they settle
    // all attempts. Other refusals say only that this attempt was not applied. That includes FULL
    // for a sync step, which a session with no room to hold the step sends without asking the
    // shard.
    if (code == ErrorCode.INVALID || (code == ErrorCode.FULL && part.kind != RowsFrame.STEP)) {
      part.unknownAttempts = 0;
    } else if (part.unknownAttempts == 1 && !INCONCLUSIVE.contains(code)) {
      part.unknownAttempts = 0;
    }
    if (code == ErrorCode.RETRY || (code == ErrorCode.WAITING && !call.held())) {
      park();
      refusal = message;
      backoff = backoff == null ? new RetryBackoff() : backoff;
      backoff.failed(nowNanos);
      call.loop.nodes.wantLayout();
    } else if (code == ErrorCode.WAITING && call.wasRefused()) {
      // The awaited rank may have been refused here, and be waiting for this one at the shard that
      // refused it. Neither would send its step again before its deadline.
      end();
      call.taskEnded();
    } else if (code == ErrorCode.WAITING) {
      park();
      call.holdTimedOut(message);
    } else {
      if (part.kind == RowsFrame.STEP) {
        parts.forEach(
            piece ->
                piece.unknownAttempts = part.unknownAttempts); // a step's pieces apply all or none
      }
      end();
      call.taskFailed(code, message);
    }
  }

  void end() {
    if (!ended) {
      ended = true;
      park();
      for (int i = 0; i < parts.size(); i++) {
        call.releaseNumber(parts.get(i));
      }
    }
  }

  boolean hasEnded() {
    return ended;
  }

  boolean inDoubt() {
    return parts.stream().anyMatch(part -> part.unknownAttempts > 0);
  }

  /** Where the task is stuck, for an error message. */
  String obstacle(long nowNanos) {
    if (node == null) {
      return "a server that holds it";
    }
    boolean explained = refusal != null && node.responsive(nowNanos);
    return explained ? node.address + " (" + refusal + ")" : node.describe(nowNanos);
  }
}
