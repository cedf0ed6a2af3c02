package io.psnode.shards.replica;

import io.psnode.shards.replica.ReplicaMessage.Kind;
import io.psnode.shards.snapshot.Snapshot;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A primary's stream to one follower: what it has sent, and what the follower has confirmed. */
final class FollowerStream {
  /** A snapshot runs this far ahead of its acknowledgements, which bounds the cost of a move. */
  private static final int SNAPSHOT_WINDOW_BYTES = 1 << 20;

  /** Past this, new writes wait. */
  private static final int BACKLOG_BYTES = 8 << 20;

  enum Stage {
    /** The follower has not reported its position yet. */
    UNHEARD,
    /** A backup that has been heard, while the primary still levels with the others. */
    HEARD,
    /** A learner that is receiving a snapshot. Writes do not wait for it. */
    LOADING,
    /** Writes are acknowledged only once this follower has them. */
    REQUIRED,
    /** A learner that the primary has given up on. */
    ABANDONED
  }

  final Copy copy;
  private final int shard;
  private final int epoch;
  private final RecentOperations recent;
  private final ReplicaHost host;
  private final ArrayDeque<ReplicaMessage> unconfirmed = new ArrayDeque<>();
  private long unconfirmedBytes;
  private long sentPosition;
  private long toldCommit;
  private @Nullable Snapshot snapshot;
  private long endPosition = Long.MAX_VALUE;

  Stage stage = Stage.UNHEARD;
  boolean inSync;
  boolean full;
  boolean announced;
  long confirmedIndex;
  int silentTicks;
  String trouble = "";

  /** The last operation that may have been acknowledged without this follower. */
  long requiredAfter;

  FollowerStream(Copy copy, int shard, int epoch, RecentOperations recent, ReplicaHost host) {
    this.copy = copy;
    this.shard = shard;
    this.epoch = epoch;
    this.recent = recent;
    this.host = host;
  }

  void startSnapshot(Snapshot opened) {
    stage = Stage.LOADING;
    snapshot = opened;
    enqueue(Kind.BEGIN, recent.index(), ReplicaMessage.NO_PAYLOAD);
    sendPreservedChunks();
    sendChunks();
  }

  void sendOperation(long index, byte[] operation) {
    // The learner must hold a row's old value before it repeats the write that changed it.
    sendPreservedChunks();
    enqueue(Kind.OPERATION, index, operation);
  }

  void probe() {
    host.send(
        copy.node(), message(Kind.PROBE, sentPosition, recent.index(), ReplicaMessage.NO_PAYLOAD));
  }

  /** Takes an ACK or a REPORT. */
  void confirm(ReplicaMessage answer) {
    full = answer.full();
    confirmedIndex = Math.max(confirmedIndex, answer.index());
    while (!unconfirmed.isEmpty() && unconfirmed.element().position() <= answer.position()) {
      ReplicaMessage entry = unconfirmed.remove();
      unconfirmedBytes -= entry.encodedBytes();
      if (snapshot != null && entry.kind() == Kind.CHUNK) {
        snapshot.recycle(entry.payload());
      }
      silentTicks = 0;
    }
    if (answer.kind() == Kind.REPORT && answer.position() < answer.mark()) {
      unconfirmed.forEach(entry -> host.send(copy.node(), entry));
    }
    if (stage == Stage.LOADING && answer.position() >= endPosition) {
      stage = Stage.REQUIRED;
      requiredAfter = recent.index();
    }
    sendChunks();
  }

  boolean awaitsAnswer() {
    return stage == Stage.UNHEARD || !unconfirmed.isEmpty();
  }

  boolean behindOnCommit() {
    return toldCommit < recent.commit();
  }

  boolean backlogged() {
    return unconfirmedBytes > BACKLOG_BYTES;
  }

  /** A follower that may already count as in sync is kept until the coordinator drops it. */
  void giveUp(String reason) {
    trouble = reason;
    if (!inSync && stage != Stage.REQUIRED) {
      stage = Stage.ABANDONED;
      close();
    }
  }

  void close() {
    unconfirmed.clear();
    unconfirmedBytes = 0;
    closeSnapshot();
  }

  private void sendPreservedChunks() {
    if (snapshot != null) {
      for (byte[] chunk : snapshot.drainPreserved()) {
        enqueue(Kind.CHUNK, recent.index(), chunk);
      }
    }
  }

  private void sendChunks() {
    while (snapshot != null && unconfirmedBytes < SNAPSHOT_WINDOW_BYTES) {
      byte[] chunk = snapshot.next();
      if (chunk != null) {
        enqueue(Kind.CHUNK, recent.index(), chunk);
      } else {
        sendPreservedChunks(); // A refused write sends no operation, yet may have set rows aside.
        closeSnapshot();
        enqueue(Kind.END, recent.index(), ReplicaMessage.NO_PAYLOAD);
        endPosition = sentPosition;
      }
    }
  }

  private void closeSnapshot() {
    if (snapshot != null) {
      snapshot.close();
      snapshot = null;
    }
  }

  private void enqueue(Kind kind, long index, byte[] payload) {
    ReplicaMessage entry = message(kind, ++sentPosition, index, payload);
    unconfirmed.add(entry);
    unconfirmedBytes += entry.encodedBytes();
    host.send(copy.node(), entry);
  }

  private ReplicaMessage message(Kind kind, long position, long index, byte[] payload) {
    toldCommit = recent.commit();
    return new ReplicaMessage(
        kind, shard, epoch, copy.ticket(), position, index, toldCommit, false, payload);
  }
}
