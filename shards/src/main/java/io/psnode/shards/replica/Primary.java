package io.psnode.shards.replica;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.Refusal;
import io.psnode.shards.replica.Feed.Stage;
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
  private final Log log;
  private final Replicated state;
  private final ReplicaHost host;
  private final List<Feed> feeds = new ArrayList<>();
  private boolean level;

  Primary(int shard, int epoch, Log log, Replicated state, ReplicaHost host) {
    this.shard = shard;
    this.epoch = epoch;
    this.log = log;
    this.state = state;
    this.host = host;
  }

  void place(Placement placement) {
    List<Copy> copies = placement.copies();
    List<Copy> followers = copies.subList(1, copies.size());
    feeds.stream().filter(feed -> !followers.contains(feed.copy)).forEach(Feed::close);
    feeds.removeIf(feed -> !followers.contains(feed.copy));
    for (Copy follower : followers) {
      if (feeds.stream().noneMatch(feed -> feed.copy.equals(follower))) {
        Feed feed = new Feed(follower, shard, epoch, log, host);
        feeds.add(feed);
        feed.probe();
      }
    }
    feeds.forEach(feed -> feed.inSync = placement.inSync().contains(feed.copy));
    advance();
  }

  boolean level() {
    return level;
  }

  boolean hasFollowers() {
    return !feeds.isEmpty();
  }

  boolean backlogged() {
    for (int i = 0; i < feeds.size(); i++) {
      if (feeds.get(i).backlogged()) {
        return true;
      }
    }
    return false;
  }

  boolean backupsFull() {
    for (int i = 0; i < feeds.size(); i++) {
      if (feeds.get(i).full && feeds.get(i).inSync) {
        return true;
      }
    }
    return false;
  }

  void append(byte[] operation) {
    log.append(operation);
    for (int i = 0; i < feeds.size(); i++) {
      Feed feed = feeds.get(i);
      if (feed.stage == Stage.LOADING || feed.stage == Stage.REQUIRED) {
        feed.sendOperation(log.index(), operation);
      }
    }
    advance();
  }

  void receive(ReplicaMessage answer) {
    for (Feed feed : feeds) {
      if (feed.copy.ticket() == answer.ticket() && feed.stage != Stage.ABANDONED) {
        receive(feed, answer);
      }
    }
    advance();
  }

  private void receive(Feed feed, ReplicaMessage answer) {
    if (answer.kind() == Kind.UNABLE) {
      giveUp(feed, new String(answer.payload(), UTF_8));
      return;
    }
    feed.confirm(answer);
    if (!feed.inSync) {
      if (feed.stage == Stage.UNHEARD && level) {
        feed.silentTicks = 0;
        feed.startSnapshot(state.snapshot());
      }
    } else if (!level && answer.kind() == Kind.REPORT) {
      levelWith(feed, answer);
    }
  }

  /** A backup that is ahead sends one operation for each probe, until it has none left. */
  private void levelWith(Feed backup, ReplicaMessage report) {
    if (report.payload().length > 0 && report.index() == log.index() + 1) {
      try {
        state.apply(report.payload());
      } catch (Refusal noRoom) {
        // This copy is in sync and lacks the operation, so nobody was told that it is safe.
        giveUp(
            backup, "it is ahead of its new primary, which cannot follow: " + noRoom.getMessage());
        return;
      }
      log.append(report.payload());
      backup.silentTicks = 0;
      backup.probe();
    } else if (report.payload().length == 0 && report.index() <= log.index()) {
      backup.stage = Stage.HEARD;
      backup.silentTicks = 0;
    } else if (report.payload().length == 0) {
      backup.probe();
    }
  }

  void tick() {
    for (Feed feed : feeds) {
      boolean owed = feed.awaitsAnswer() && (level || feed.inSync);
      feed.silentTicks = owed ? feed.silentTicks + 1 : 0;
      if (feed.stage != Stage.ABANDONED && feed.trouble.isEmpty()) {
        if (feed.silentTicks > SILENCE_SECONDS * TICKS_PER_SECOND) {
          giveUp(feed, "it has not answered its primary for " + SILENCE_SECONDS + " s");
        } else if (!feed.inSync && feed.backlogged() && feed.silentTicks >= LEARNER_STALL_TICKS) {
          giveUp(feed, "it was too slow to be built while writes go on");
        }
      }
      boolean stuck = feed.stage == Stage.UNHEARD || feed.silentTicks % 3 == 2;
      // Only an answer can tell that a full backup has room again.
      boolean outdated = !owed && (feed.behindOnCommit() || feed.full);
      if (feed.stage != Stage.ABANDONED && (stuck || outdated)) {
        feed.probe();
      }
      if (!feed.trouble.isEmpty() || caughtUp(feed)) {
        report(feed);
      }
    }
  }

  void close() {
    feeds.forEach(Feed::close);
  }

  private void advance() {
    if (!level) {
      if (feeds.stream().anyMatch(feed -> feed.inSync && feed.stage != Stage.HEARD)) {
        return;
      }
      level = true;
      feeds.forEach(this::start);
    }
    long everywhere = log.index();
    for (int i = 0; i < feeds.size(); i++) {
      if (feeds.get(i).stage == Stage.REQUIRED) {
        everywhere = Math.min(everywhere, feeds.get(i).confirmedIndex);
      }
    }
    log.commitUpTo(everywhere);
    for (int i = 0; i < feeds.size(); i++) {
      Feed feed = feeds.get(i);
      if (!feed.announced && caughtUp(feed)) {
        feed.announced = true;
        report(feed);
      }
    }
  }

  private void start(Feed feed) {
    if (!feed.inSync) {
      feed.probe();
      return;
    }
    feed.stage = Stage.REQUIRED;
    for (long missing = feed.confirmedIndex + 1; missing <= log.index(); missing++) {
      feed.sendOperation(missing, log.get(missing));
    }
  }

  /** The commit counts too: a snapshot brings no tail from which to level other backups. */
  private boolean caughtUp(Feed feed) {
    return !feed.inSync
        && feed.stage == Stage.REQUIRED
        && Math.min(feed.confirmedIndex, log.commit()) >= feed.requiredAfter;
  }

  private void giveUp(Feed feed, String reason) {
    feed.giveUp(reason);
    report(feed);
  }

  private void report(Feed feed) {
    host.report(new CopyReport(shard, epoch, feed.copy, feed.trouble));
  }
}
