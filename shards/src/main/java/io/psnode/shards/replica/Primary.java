package io.psnode.shards.replica;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.FollowerStream.Stage;
import io.psnode.shards.replica.ReplicaMessage.Kind;
import java.util.ArrayList;
import java.util.List;

/**
 * A copy's role as primary, for one epoch. It starts by levelling: it hears from every backup,
 * takes the operations that any of them has beyond its own, and sends each what that one lacks.
 * Only then does it serve. A backup that has answered refuses older epochs, which fences the old
 * primary.
 */
final class Primary {
  private static final int TICKS_PER_SECOND = 1000 / Replica.TICK_MILLIS;
  private static final int SILENCE_SECONDS = 5;

  /** A learner may hold writes up for about half a second. */
  private static final int LEARNER_STALL_TICKS = 3;

  private final int shard;
  private final int epoch;
  private final RecentOperations recent;
  private final Replicated state;
  private final ReplicaHost host;
  private final List<FollowerStream> streams = new ArrayList<>();
  private boolean level;

  Primary(int shard, int epoch, RecentOperations recent, Replicated state, ReplicaHost host) {
    this.shard = shard;
    this.epoch = epoch;
    this.recent = recent;
    this.state = state;
    this.host = host;
  }

  void place(Placement placement) {
    List<Copy> copies = placement.copies();
    List<Copy> followers = copies.subList(1, copies.size());
    streams.stream()
        .filter(stream -> !followers.contains(stream.copy))
        .forEach(FollowerStream::close);
    streams.removeIf(stream -> !followers.contains(stream.copy));
    for (Copy follower : followers) {
      if (streams.stream().noneMatch(stream -> stream.copy.equals(follower))) {
        FollowerStream stream = new FollowerStream(follower, shard, epoch, recent, host);
        streams.add(stream);
        stream.probe();
      }
    }
    streams.forEach(stream -> stream.inSync = placement.inSync().contains(stream.copy));
    advance();
  }

  boolean level() {
    return level;
  }

  boolean hasFollowers() {
    return !streams.isEmpty();
  }

  boolean backlogged() {
    for (int i = 0; i < streams.size(); i++) {
      if (streams.get(i).backlogged()) {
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

  void append(byte[] operation) {
    recent.append(operation);
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (stream.stage == Stage.LOADING || stream.stage == Stage.REQUIRED) {
        stream.sendOperation(recent.index(), operation);
      }
    }
    advance();
  }

  void receive(ReplicaMessage answer) {
    for (FollowerStream stream : streams) {
      if (stream.copy.ticket() == answer.ticket() && stream.stage != Stage.ABANDONED) {
        receive(stream, answer);
      }
    }
    advance();
  }

  private void receive(FollowerStream stream, ReplicaMessage answer) {
    if (answer.kind() == Kind.UNABLE) {
      giveUp(stream, new String(answer.payload(), UTF_8));
      return;
    }
    stream.confirm(answer);
    if (!stream.inSync) {
      if (stream.stage == Stage.UNHEARD && level) {
        stream.silentTicks = 0;
        stream.startSnapshot(state.snapshot());
      }
    } else if (!level && answer.kind() == Kind.REPORT) {
      levelWith(stream, answer);
    }
  }

  /** A backup that is ahead sends one operation for each probe, until it has none left. */
  private void levelWith(FollowerStream backup, ReplicaMessage report) {
    if (report.payload().length > 0 && report.index() == recent.index() + 1) {
      try {
        state.apply(report.payload());
      } catch (Refusal noRoom) {
        // Dropping the operation is safe: this in-sync copy lacks it, so it was never acknowledged.
        giveUp(
            backup, "it is ahead of its new primary, which cannot follow: " + noRoom.getMessage());
        return;
      }
      recent.append(report.payload());
      backup.silentTicks = 0;
      backup.probe();
    } else if (report.payload().length == 0 && report.index() <= recent.index()) {
      backup.stage = Stage.HEARD;
      backup.silentTicks = 0;
    } else if (report.payload().length == 0) {
      backup.probe();
    }
  }

  void tick() {
    for (FollowerStream stream : streams) {
      boolean owed = stream.awaitsAnswer() && (level || stream.inSync);
      stream.silentTicks = owed ? stream.silentTicks + 1 : 0;
      if (stream.stage != Stage.ABANDONED && stream.trouble.isEmpty()) {
        if (stream.silentTicks > SILENCE_SECONDS * TICKS_PER_SECOND) {
          giveUp(stream, "it has not answered its primary for " + SILENCE_SECONDS + " s");
        } else if (!stream.inSync
            && stream.backlogged()
            && stream.silentTicks >= LEARNER_STALL_TICKS) {
          giveUp(stream, "it was too slow to be built while writes go on");
        }
      }
      boolean stuck = stream.stage == Stage.UNHEARD || stream.silentTicks % 3 == 2;
      // Only an answer can tell that a full backup has room again.
      boolean outdated = !owed && (stream.behindOnCommit() || stream.full);
      if (stream.stage != Stage.ABANDONED && (stuck || outdated)) {
        stream.probe();
      }
      if (!stream.trouble.isEmpty() || caughtUp(stream)) {
        report(stream);
      }
    }
  }

  void close() {
    streams.forEach(FollowerStream::close);
  }

  private void advance() {
    if (!level) {
      if (streams.stream().anyMatch(stream -> stream.inSync && stream.stage != Stage.HEARD)) {
        return;
      }
      level = true;
      streams.forEach(this::start);
    }
    long everywhere = recent.index();
    for (int i = 0; i < streams.size(); i++) {
      if (streams.get(i).stage == Stage.REQUIRED) {
        everywhere = Math.min(everywhere, streams.get(i).confirmedIndex);
      }
    }
    recent.commitUpTo(everywhere);
    for (int i = 0; i < streams.size(); i++) {
      FollowerStream stream = streams.get(i);
      if (!stream.announced && caughtUp(stream)) {
        stream.announced = true;
        report(stream);
      }
    }
  }

  private void start(FollowerStream stream) {
    if (!stream.inSync) {
      stream.probe();
      return;
    }
    stream.stage = Stage.REQUIRED;
    for (long missing = stream.confirmedIndex + 1; missing <= recent.index(); missing++) {
      stream.sendOperation(missing, recent.get(missing));
    }
  }

  /**
   * Whether a learner may join the in-sync set. The commit index must have passed its snapshot too,
   * since a snapshot brings no recent operations with which it could level other backups if
   * promoted.
   */
  private boolean caughtUp(FollowerStream stream) {
    return !stream.inSync
        && stream.stage == Stage.REQUIRED
        && Math.min(stream.confirmedIndex, recent.commit()) >= stream.requiredAfter;
  }

  private void giveUp(FollowerStream stream, String reason) {
    stream.giveUp(reason);
    report(stream);
  }

  private void report(FollowerStream stream) {
    host.report(new CopyReport(shard, epoch, stream.copy, stream.trouble));
  }
}
