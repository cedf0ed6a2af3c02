package io.psnode.shards.replica;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.FollowerStream.Stage;
import io.psnode.shards.replica.ReplicaMessage.Kind;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * A copy's role as primary, for one epoch. It starts by levelling: it hears from every backup,
 * takes the operations that any of them has beyond its own, and sends each what that one lacks.
 * Only then does it serve. A backup that has answered refuses older epochs, which fences the old
 * primary. It also waits out the read leases that it granted as a follower, so that no earlier
 * primary answers a read once it has acknowledged a write. An operation is committed once it is in
 * the log here and at every backup.
 */
final class Primary {
  private static final int TICKS_PER_SECOND = 1000 / Replica.TICK_MILLIS;
  private static final int SILENCE_SECONDS = 5;

  /** A learner may hold writes up for about half a second. */
  private static final int LEARNER_STALL_TICKS = 3;

  private final int shard;
  private final int epoch;
  private final Copy self;
  private final LocalCopy own;
  private final RecentOperations recent;
  private final LeaseGrants grants;
  private final ReplicaHost host;
  private final List<FollowerStream> streams = new ArrayList<>();
  private int rollbackEpoch;
  private boolean level;
  private boolean awaitsLeases;

  /** The last operation that every backup has, whatever this copy's own disk is doing. */
  private long atBackups;

  Primary(int shard, int epoch, Copy self, LocalCopy own, LeaseGrants grants, ReplicaHost host) {
    this.grants = grants;
    this.shard = shard;
    this.epoch = epoch;
    this.self = self;
    this.own = own;
    this.recent = own.recent;
    this.host = host;
  }

  void place(Placement placement) {
    rollbackEpoch = placement.rollbackEpoch();
    List<Copy> copies = placement.copies();
    List<Copy> followers = copies.subList(1, copies.size());
    streams.stream()
        .filter(stream -> !followers.contains(stream.copy))
        .forEach(FollowerStream::close);
    streams.removeIf(stream -> !followers.contains(stream.copy));
    for (Copy follower : followers) {
      if (streams.stream().noneMatch(stream -> stream.copy.equals(follower))) {
        FollowerStream stream = new FollowerStream(follower, shard, epoch, own, host);
        streams.add(stream);
        stream.probe();
      }
    }
    streams.forEach(stream -> stream.inSync = placement.inSync().contains(stream.copy));
    commit();
  }

  boolean level() {
    return level;
  }

  boolean hasFollowers() {
    return !streams.isEmpty();
  }

  /** Whether no successor can have acknowledged a write before that read arrived. */
  boolean mayRead(long arrivedMillis, long leaseMillis) {
    boolean covered = true;
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (stream.maySucceed()) {
        covered &= stream.lease.covers(arrivedMillis);
        if (stream.lease.due(leaseMillis)) {
          stream.askForLease(leaseMillis);
        }
      }
    }
    return covered;
  }

  boolean backlogged() {
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (stream.backlogged() || (stream.congested && stream.inSync)) {
        return true;
      }
    }
    return false;
  }

  boolean backupsFull() {
    for (int i = 0; i < streams.size(); i++) {
      if (streams.get(i).full && streams.get(i).inSync) {
        return true;
      }
    }
    return false;
  }

  /** The backups log an operation while this copy does, so the two waits overlap. */
  void append(byte[] head, ByteBuffer body) {
    byte[] bytes = ReplicaMessage.NO_PAYLOAD;
    if (hasFollowers()) {
      bytes = new byte[head.length + body.remaining()];
      System.arraycopy(head, 0, bytes, 0, head.length);
      body.get(body.position(), bytes, head.length, body.remaining());
    }
    NumberedOperation operation = new NumberedOperation(epoch, recent.index() + 1, bytes);
    own.record(operation, head, body);
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (stream.stage == Stage.LOADING || stream.stage == Stage.REQUIRED) {
        stream.send(operation);
      }
    }
    commit();
  }

  void receive(ReplicaMessage answer) {
    for (FollowerStream stream : streams) {
      if (stream.copy.ticket() == answer.ticket() && stream.stage != Stage.ABANDONED) {
        receive(stream, answer);
      }
    }
    commit();
  }

  /** The log has news. */
  void advance() {
    for (int i = 0; i < streams.size(); i++) {
      streams.get(i).fillWindow();
    }
    commit();
  }

  private void receive(FollowerStream stream, ReplicaMessage answer) {
    switch (answer.kind()) {
      case UNABLE -> giveUp(stream, new String(answer.payload(), UTF_8));
      case LOADING -> stream.silentTicks = 0;
      case GRANT -> stream.leaseGranted(answer.index());
      case AHEAD -> {
        if (!level && answer.index() > recent.index()) {
          String why = "a backup is further ahead than it can be levelled from";
          host.report(new CopyReport(CopyReport.Kind.DAMAGED, shard, epoch, self, why));
        }
      }
      default -> {
        stream.confirm(answer);
        if (answer.kind() == Kind.HISTORY && stream.stage == Stage.UNHEARD && level) {
          stream.silentTicks = 0;
          admit(stream, EpochHistory.decode(answer.payload()), answer.index());
        } else if (answer.kind() == Kind.REPORT && stream.inSync && !level) {
          levelWith(stream, answer);
        }
      }
    }
  }

  /**
   * A data folder that was rolled back in place passes for that of a crash, so this copy may have
   * been chosen though it lacks acknowledged writes. A learner that has them keeps them until the
   * clients have been told, which begins another epoch. Until then it is probed at every tick.
   */
  private void admit(FollowerStream learner, EpochHistory theirs, long theirCommit) {
    int origin = theirs.epochOf(theirCommit);
    if (origin > 0 && origin >= rollbackEpoch && recent.history().lacks(theirCommit, origin)) {
      host.report(new CopyReport(CopyReport.Kind.LOST_WRITES, shard, epoch, learner.copy, ""));
    } else {
      learner.startLearning(theirs);
    }
  }

  /** A backup that is ahead sends one operation for each probe, until it has none left. */
  private void levelWith(FollowerStream backup, ReplicaMessage report) {
    if (report.payload().length > 0 && report.index() == recent.index() + 1) {
      try {
        own.apply(new NumberedOperation(report.origin(), report.index(), report.payload()));
      } catch (Refusal noRoom) {
        // This copy is in sync and lacks the operation, so nobody was told that it is safe.
        giveUp(
            backup, "it is ahead of its new primary, which cannot follow: " + noRoom.getMessage());
        return;
      }
      backup.silentTicks = 0;
      backup.probe();
    } else if (report.payload().length == 0 && report.index() <= recent.index()) {
      backup.stage = Stage.HEARD;
      backup.silentTicks = 0;
    } else if (report.payload().length == 0) {
      backup.probe();
    }
  }

  void tick(long leaseMillis) {
    for (FollowerStream stream : streams) {
      stream.tick();
      boolean owed = stream.awaitsAnswer() && (level || stream.inSync);
      stream.silentTicks = owed ? stream.silentTicks + 1 : 0;
      if (!stream.inSync && stream.backlogged() && stream.silentTicks >= LEARNER_STALL_TICKS) {
        stream.giveUp("it was too slow to be built while writes go on");
      }
      boolean stuck = stream.stage == Stage.UNHEARD || stream.silentTicks % 3 == 2;
      if (stream.stage != Stage.ABANDONED && (stuck || (!owed && stream.outdated()))) {
        stream.probe();
      }
      if (stuck && stream.lease.unanswered()) {
        stream.askForLease(leaseMillis);
      }
      // Silence is not held against a follower once it answers again, as after a network outage.
      if (stream.silentTicks > SILENCE_SECONDS * TICKS_PER_SECOND) {
        reportSilent(stream);
      } else if (!stream.trouble.isEmpty()) {
        reportFailed(stream, stream.trouble);
      } else if (caughtUp(stream)) {
        reportCaughtUp(stream);
      }
    }
  }

  void close() {
    streams.forEach(FollowerStream::releaseLease);
    streams.forEach(FollowerStream::close);
  }

  private void commit() {
    if (!level) {
      if (!leasesHaveEnded()
          || streams.stream().anyMatch(stream -> stream.inSync && stream.stage != Stage.HEARD)) {
        return;
      }
      level = true;
      streams.forEach(this::start);
    }
    atBackups = recent.index();
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (stream.maySucceed()) {
        atBackups = Math.min(atBackups, stream.confirmedIndex);
      }
    }
    recent.commitUpTo(Math.min(atBackups, own.writtenIndex()));
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (!stream.announced && caughtUp(stream)) {
        stream.announced = true;
        reportCaughtUp(stream);
      }
    }
  }

  private boolean leasesHaveEnded() {
    long remainingMillis = grants.remainingMillis();
    if (remainingMillis > 0 && !awaitsLeases) {
      awaitsLeases = true;
      host.wakeAfter(shard, remainingMillis + 1);
    }
    return remainingMillis == 0;
  }

  private void start(FollowerStream stream) {
    if (!stream.inSync) {
      stream.probe();
      return;
    }
    stream.stage = Stage.REQUIRED;
    for (long missing = stream.confirmedIndex + 1; missing <= recent.index(); missing++) {
      NumberedOperation operation = recent.get(missing);
      if (operation == null) {
        stream.stage = Stage.BEHIND;
        giveUp(stream, "it is further behind than its new primary can level it from memory");
        return;
      }
      stream.send(operation);
    }
  }

  /** The other backups count too: a snapshot brings no tail from which to level them. */
  private boolean caughtUp(FollowerStream stream) {
    return !stream.inSync
        && stream.stage == Stage.REQUIRED
        && stream.synced
        && stream.trouble.isEmpty()
        && atBackups >= stream.requiredAfter;
  }

  private void giveUp(FollowerStream stream, String reason) {
    stream.giveUp(reason);
    reportFailed(stream, reason);
  }

  private void reportSilent(FollowerStream stream) {
    host.report(
        new CopyReport(
            stream.inSync ? CopyReport.Kind.SILENT : CopyReport.Kind.FAILED,
            shard,
            epoch,
            stream.copy,
            "it has not answered its primary for " + SILENCE_SECONDS + " s"));
  }

  private void reportFailed(FollowerStream stream, String reason) {
    host.report(new CopyReport(CopyReport.Kind.FAILED, shard, epoch, stream.copy, reason));
  }

  private void reportCaughtUp(FollowerStream stream) {
    host.report(new CopyReport(CopyReport.Kind.CAUGHT_UP, shard, epoch, stream.copy, ""));
  }
}
