package io.psnode.shards.replica;

import io.psnode.shards.replica.ReplicaMessage.Kind;
import io.psnode.shards.snapshot.Snapshot;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A primary's stream to one follower: what it has sent, and what the follower has confirmed. */
final class FollowerStream {
  /**
   * A snapshot runs this far ahead of its acknowledgements, which bounds what it adds to the wait
   * of a write on the same link. Only its own chunks count, or steady writes would keep it from
   * ever sending one.
   */
  private static final int WINDOW_BYTES = 1 << 20;

  /** The same for a catch-up. It is less, since many more of those run at once. */
  private static final int CATCH_UP_WINDOW_BYTES = 256 << 10;

  /** While a copy catches up, it must be sent this many bytes for each that is newly written. */
  private static final int CATCH_UP_LEAD = 2;

  /** Past this, new writes wait. */
  private static final int BACKLOG_BYTES = 8 << 20;

  enum Stage {
    /** The follower has not said where it stands. */
    UNHEARD,
    /** A backup that has been heard, while the primary still levels with the others. */
    HEARD,
    /** A learner that gets a snapshot, or the operations that it missed. No write waits for it. */
    LOADING,
    /** Writes are acknowledged only once this follower has them. */
    REQUIRED,
    /** A backup that is too far behind to be levelled. Writes wait until it is dropped. */
    BEHIND,
    /** A learner that the primary has given up on. */
    ABANDONED
  }

  final Copy copy;
  final ReadLease lease = new ReadLease();

  private final int shard;
  private final int epoch;
  private final LocalCopy own;
  private final ReplicaHost host;
  private final ArrayDeque<ReplicaMessage> unconfirmed = new ArrayDeque<>();
  private long unconfirmedBytes;
  private long unconfirmedChunkBytes;

  /** How far the catch-up is short of its lead over new writes. */
  private long catchUpDebtBytes;

  private long sentPositionAtTick;
  private long sentPosition;
  private long toldCommit;
  private @Nullable Snapshot snapshot;
  private @Nullable MissedOperations missed;
  private long endPosition = Long.MAX_VALUE;

  Stage stage = Stage.UNHEARD;
  boolean inSync;
  boolean full;
  boolean congested;
  boolean synced;
  boolean announced;
  long confirmedIndex;
  int silentTicks;

  /** Why the follower should be dropped, other than for silence; empty if it should not. */
  String trouble = "";

  /** The last operation that may have been acknowledged without this follower. */
  long requiredAfter;

  FollowerStream(Copy copy, int shard, int epoch, LocalCopy own, ReplicaHost host) {
    this.copy = copy;
    this.shard = shard;
    this.epoch = epoch;
    this.own = own;
    this.host = host;
  }

  /** Sends a learner only what it missed, where its rows and the primary's log allow that. */
  void startLearning(EpochHistory theirs) {
    long common = own.recent.history().commonIndex(theirs);
    MissedOperations fromLog = new MissedOperations(own.log, common, own.recent.index());
    if (common == 0 || fromLog.failed()) {
      fromLog.close();
      startSnapshot();
    } else if (common < theirs.lastIndex()) {
      fromLog.close();
      host.send(copy.node(), message(Kind.DROP_BACK, 0, common, 0, ReplicaMessage.NO_PAYLOAD));
    } else {
      stage = Stage.LOADING;
      missed = fromLog;
      enqueue(Kind.RESUME, common, 0, ReplicaMessage.NO_PAYLOAD);
    }
    fillWindow();
  }

  private void startSnapshot() {
    stage = Stage.LOADING;
    snapshot = own.state.snapshot();
    enqueue(Kind.BEGIN, own.recent.index(), 0, own.recent.history().encode());
    sendPreservedChunks();
  }

  void send(NumberedOperation operation) {
    if (missed != null) {
      missed.add(operation);
      catchUpDebtBytes += (long) CATCH_UP_LEAD * operation.bytes().length;
      return;
    }
    // The learner must hold a row's old value before it repeats the write that changed it.
    sendPreservedChunks();
    enqueue(Kind.OPERATION, operation.index(), operation.epoch(), operation.bytes());
  }

  void probe() {
    host.send(
        copy.node(),
        message(Kind.PROBE, sentPosition, own.recent.index(), 0, ReplicaMessage.NO_PAYLOAD));
  }

  void askForLease(long leaseMillis) {
    lease.asked(leaseMillis);
    sendAboutLease(Kind.LEASE, leaseMillis);
  }

  void leaseGranted(long askedMillis) {
    lease.granted(askedMillis);
    if (stage != Stage.UNHEARD && unconfirmed.isEmpty()) {
      silentTicks = 0;
    }
  }

  void releaseLease() {
    if (lease.everAsked()) {
      sendAboutLease(Kind.RELEASE, 0);
    }
  }

  private void sendAboutLease(Kind kind, long millis) {
    host.send(
        copy.node(),
        new ReplicaMessage(
            kind, shard, epoch, copy.ticket(), 0, millis, 0, 0, 0, ReplicaMessage.NO_PAYLOAD));
  }

  /** Whether the coordinator may count this follower as in sync, and so make it the primary. */
  boolean maySucceed() {
    return stage == Stage.REQUIRED || stage == Stage.BEHIND;
  }

  /** Takes an ACK, or the answer to a probe. */
  void confirm(ReplicaMessage answer) {
    full = answer.has(ReplicaMessage.FULL);
    congested = answer.has(ReplicaMessage.CONGESTED);
    synced |= answer.has(ReplicaMessage.SYNCED);
    if (answer.kind() != Kind.HISTORY) {
      confirmedIndex = Math.max(confirmedIndex, answer.index());
    }
    while (!unconfirmed.isEmpty() && unconfirmed.element().position() <= answer.position()) {
      ReplicaMessage entry = unconfirmed.remove();
      unconfirmedBytes -= entry.encodedBytes();
      if (entry.kind() == Kind.CHUNK) {
        unconfirmedChunkBytes -= entry.encodedBytes();
        if (snapshot != null) {
          snapshot.recycle(entry.payload());
        }
      }
      silentTicks = 0;
    }
    if (answer.position() < answer.mark()) {
      unconfirmed.forEach(entry -> host.send(copy.node(), entry));
    }
    if (stage == Stage.LOADING && answer.position() >= endPosition) {
      stage = Stage.REQUIRED;
      requiredAfter = own.recent.index();
    }
    fillWindow();
  }

  boolean awaitsAnswer() {
    return stage == Stage.UNHEARD || !unconfirmed.isEmpty() || lease.unanswered();
  }

  /** Whether only another answer from the follower can move things on. */
  boolean outdated() {
    return toldCommit < own.recent.commit()
        || full
        || congested
        || (!inSync && stage == Stage.REQUIRED && !synced);
  }

  boolean backlogged() {
    return unconfirmedBytes > BACKLOG_BYTES || (missed != null && catchUpDebtBytes > BACKLOG_BYTES);
  }

  /** Writes slow down for a catch-up that moves, and do not wait for one that stands still. */
  void tick() {
    if (sentPosition == sentPositionAtTick) {
      catchUpDebtBytes = 0;
    }
    sentPositionAtTick = sentPosition;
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
    unconfirmedChunkBytes = 0;
    closeSources();
  }

  /** Sends a learner as much as it may have unconfirmed, and as the log has ready. */
  void fillWindow() {
    while (missed != null && unconfirmedBytes < CATCH_UP_WINDOW_BYTES) {
      NumberedOperation next = missed.next();
      if (next != null) {
        catchUpDebtBytes = Math.max(0, catchUpDebtBytes - next.bytes().length);
        enqueue(Kind.OPERATION, next.index(), next.epoch(), next.bytes());
      } else if (missed.ended()) {
        sendEnd();
      } else if (missed.failed()) {
        closeSources();
        startSnapshot();
      } else {
        return;
      }
    }
    while (snapshot != null && unconfirmedChunkBytes < WINDOW_BYTES) {
      byte[] chunk = snapshot.next();
      if (chunk != null) {
        enqueue(Kind.CHUNK, own.recent.index(), 0, chunk);
      } else {
        sendPreservedChunks(); // A refused write sends no operation, yet may have set rows aside.
        sendEnd();
      }
    }
  }

  private void sendPreservedChunks() {
    if (snapshot != null) {
      for (byte[] chunk : snapshot.drainPreserved()) {
        enqueue(Kind.CHUNK, own.recent.index(), 0, chunk);
      }
    }
  }

  private void sendEnd() {
    closeSources();
    enqueue(Kind.END, own.recent.index(), 0, ReplicaMessage.NO_PAYLOAD);
    endPosition = sentPosition;
  }

  private void closeSources() {
    if (snapshot != null) {
      snapshot.close();
      snapshot = null;
    }
    if (missed != null) {
      missed.close();
      missed = null;
    }
  }

  private void enqueue(Kind kind, long index, int origin, byte[] payload) {
    ReplicaMessage entry = message(kind, ++sentPosition, index, origin, payload);
    unconfirmed.add(entry);
    unconfirmedBytes += entry.encodedBytes();
    unconfirmedChunkBytes += kind == Kind.CHUNK ? entry.encodedBytes() : 0;
    host.send(copy.node(), entry);
  }

  private ReplicaMessage message(Kind kind, long position, long index, int origin, byte[] payload) {
    toldCommit = own.recent.commit();
    return new ReplicaMessage(
        kind, shard, epoch, copy.ticket(), position, index, toldCommit, origin, 0, payload);
  }
}
