package io.psnode.actors.status;

import io.psnode.shards.groups.GroupProgress;
import io.psnode.shards.load.RankWaits.Shares;
import io.psnode.shards.load.StepWaits;
import io.psnode.shards.state.Group;
import io.psnode.transport.Status;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Describes a group from its committed seats, the coordinator's heartbeats, and a shard's timing of
 * sync steps. Either of the last two may be missing, during a failover.
 */
final class GroupReport {
  /** A slow rank costs the others at least this share of their time. */
  private static final double SLOW_SHARE = 0.1;

  private final Group group;
  private final List<GroupProgress.Rank> beats;
  private final StepWaits.@Nullable Report timing;

  private GroupReport(Group group, List<GroupProgress> progress, List<StepWaits.Report> timings) {
    int id = group.def().id();
    this.group = group;
    this.beats =
        progress.stream()
            .filter(each -> each.group() == id)
            .flatMap(each -> each.ranks().stream())
            .toList();
    this.timing = timings.stream().filter(each -> each.group() == id).findAny().orElse(null);
  }

  /** Running groups come first, and the newest first among equals. */
  static List<Status.Group> of(
      List<Group> groups, List<GroupProgress> progress, List<StepWaits.Report> timings) {
    return groups.stream()
        .sorted(
            Comparator.comparing(Group::anyActive)
                .thenComparingInt(group -> group.def().id())
                .reversed())
        .map(group -> new GroupReport(group, progress, timings).build())
        .toList();
  }

  private Status.Group build() {
    int ranks = group.seats().size();
    long fastest = IntStream.range(0, ranks).mapToLong(this::step).max().orElse(0);
    return new Status.Group(
        group.def().name(),
        group.def().mode(),
        group.def().size(),
        beats.isEmpty() && group.anyActive(),
        IntStream.range(0, ranks).mapToObj(rank -> trainer(rank, fastest)).toList(),
        group.def().namespace());
  }

  private Status.Trainer trainer(int rank, long fastest) {
    Group.State state = group.seats().get(rank).state();
    // Heartbeats come at different times, so they would show lags that a sync group cannot have.
    boolean lags = state == Group.State.ACTIVE && (timing != null || !group.def().sync());
    Shares waits = waits(rank);
    return new Status.Trainer(
        rank,
        state.name().toLowerCase(Locale.ROOT),
        step(rank),
        lags ? fastest - step(rank) : 0,
        beat(rank).discarded(),
        waits.waiting(),
        waits.awaited(),
        // Ranks of one speed take turns at being last, and so wait as much as they are waited for.
        waits.awaited() >= SLOW_SHARE && waits.awaited() > 2 * waits.waiting());
  }

  private long step(int rank) {
    long reported = Math.max(beat(rank).step(), group.seats().get(rank).step());
    return timing == null ? reported : Math.max(reported, timing.steps().get(rank));
  }

  private Shares waits(int rank) {
    if (!group.anyActive() || !group.awaits(rank)) {
      return Shares.NONE;
    }
    Shares held = beat(rank).waits();
    Shares atSteps = timing == null ? Shares.NONE : timing.shares().get(rank);
    return new Shares(
        Math.min(1, held.waiting() + atSteps.waiting()),
        Math.min(1, held.awaited() + atSteps.awaited()));
  }

  /** The coordinator's state may be older than this node's, and lack a rank. */
  private GroupProgress.Rank beat(int rank) {
    return rank < beats.size() ? beats.get(rank) : new GroupProgress.Rank(0, 0, Shares.NONE);
  }
}
