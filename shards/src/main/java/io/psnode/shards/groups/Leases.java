package io.psnode.shards.groups;

import io.psnode.api.internal.GroupDef;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.load.RankWaits;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.Group.Seat;
import io.psnode.shards.state.Group.State;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The coordinator's record of trainers' heartbeats, which drops a rank when its lease runs out.
 * None of it is committed: members repeat it all, and a new coordinator gives everyone a fresh
 * lease. Time is counted in ticks, which stand still while the coordinator does, so that a server's
 * pause never costs a trainer its rank.
 */
public final class Leases {
  /**
   * How many lease periods a rank has to join, since starting a process takes longer than a
   * heartbeat.
   */
  private static final int LEASES_TO_ARRIVE = 4;

  /** What is known of one rank. */
  public static final class RankState {
    private final long member;
    private long silentMillis;
    private long step;
    private long discarded;
    private boolean idle;
    private boolean heard;
    private String barrier = "";
    private long round;

    RankState(Seat seat) {
      member = seat.member();
      step = seat.step();
    }

    public long step() {
      return step;
    }

    public void beat(long reportedStep, long reportedDiscards) {
      silentMillis = 0;
      heard = true;
      step = Math.max(step, reportedStep);
      discarded = Math.max(discarded, reportedDiscards);
    }

    /** A member that waits for data makes no steps, and must not hold back those that have some. */
    public void idle(boolean waitsForData) {
      silentMillis = 0;
      idle = waitsForData;
    }

    public void arrive(String name, long atRound) {
      silentMillis = 0;
      barrier = name;
      round = atRound;
    }
  }

  private final Map<Integer, Map<Integer, RankState>> rankStates = new HashMap<>();
  private final Map<Integer, RankWaits> waits = new HashMap<>();

  /** By group: its tables that were gone when a join last looked. */
  private final Map<Integer, List<Integer>> goneTables = new HashMap<>();

  public RankState rankState(Group group, int rank) {
    Map<Integer, RankState> ranks =
        rankStates.computeIfAbsent(group.def().id(), id -> new HashMap<>());
    Seat seat = group.seats().get(rank);
    RankState rankState = ranks.get(rank);
    if (rankState == null || rankState.member != seat.member()) {
      rankState = new RankState(seat);
      rankState.step = Math.max(rankState.step, group.def().firstStep());
      ranks.put(rank, rankState);
      // A new member shows that the job is still starting, so the ranks yet to join get more time.
      ranks.values().stream()
          .filter(other -> other.member == 0)
          .forEach(other -> other.silentMillis = 0);
    }
    return rankState;
  }

  /**
   * Holds a join back while the group has lost a table and none of its members has been heard
   * since. A job that is running may have dropped a table that it no longer needs. One that was
   * killed must start afresh, which it would not if a new member kept its group alive.
   */
  public void requireLiveMember(ClusterState.Draft draft, GroupDef wanted) {
    for (Group group : draft.groups) {
      if (group.def().isNamedAs(wanted) && group.anyActive()) {
        List<Integer> gone = Groups.goneTables(draft, group);
        List<RankState> active =
            IntStream.range(0, group.seats().size())
                .filter(rank -> group.seats().get(rank).state() == State.ACTIVE)
                .mapToObj(rank -> rankState(group, rank))
                .toList();
        if (!gone.equals(goneTables.put(group.def().id(), gone))) {
          active.forEach(rank -> rank.heard = false);
        }
        if (!gone.isEmpty() && active.stream().noneMatch(rank -> rank.heard)) {
          throw Groups.tablesGone(group);
        }
      }
    }
  }

  /** The step of the slowest rank that others wait for. */
  public long slowestStep(Group group) {
    return paced(group)
        .mapToLong(rank -> rankState(group, rank).step)
        .min()
        .orElse(fastestStep(group));
  }

  public long fastestStep(Group group) {
    return IntStream.range(0, group.seats().size())
        .mapToLong(rank -> rankState(group, rank).step)
        .max()
        .orElse(group.def().firstStep());
  }

  public List<Integer> behind(Group group, long step) {
    return paced(group).filter(rank -> rankState(group, rank).step < step).boxed().toList();
  }

  public List<Integer> absentFrom(Group group, String barrier, long round) {
    return awaited(group)
        .filter(
            rank ->
                !rankState(group, rank).barrier.equals(barrier)
                    || rankState(group, rank).round < round)
        .boxed()
        .toList();
  }

  /** Notes for one tick who waits for whom, at a barrier or at the bound of staleness. */
  public void sampleWaits(Group group, List<Integer> waiting, List<Integer> waitedFor) {
    BitSet held = new BitSet();
    BitSet late = new BitSet();
    waiting.forEach(held::set);
    waitedFor.forEach(late::set);
    late.andNot(held);
    waitsOf(group).add(Coordinator.TICK_MILLIS, held, late, (int) awaited(group).count());
  }

  public GroupProgress progress(Group group) {
    List<RankWaits.Shares> shares = waitsOf(group).shares(group.seats().size());
    List<GroupProgress.Rank> ranks = new ArrayList<>();
    for (int rank = 0; rank < shares.size(); rank++) {
      RankState known = rankState(group, rank);
      ranks.add(new GroupProgress.Rank(known.step, known.discarded, shares.get(rank)));
    }
    return new GroupProgress(group.def().id(), ranks);
  }

  private RankWaits waitsOf(Group group) {
    return waits.computeIfAbsent(group.def().id(), id -> new RankWaits());
  }

  /** Ages every lease by one tick, and drops the ranks whose lease has run out. */
  public void tick(ClusterState.Draft draft, long nowMillis) {
    rankStates.keySet().retainAll(draft.groups.stream().map(group -> group.def().id()).toList());
    waits.keySet().retainAll(rankStates.keySet());
    goneTables.keySet().retainAll(rankStates.keySet());
    for (Group group : List.copyOf(draft.groups)) {
      long lease = group.def().leaseMillis();
      Map<Integer, Long> silent = expire(group, State.ACTIVE, lease);
      if (!silent.isEmpty()) {
        Groups.drop(
            draft, group, silent, "was dropped after " + lease + " ms of silence", nowMillis);
      } else if (!group.def().strict()) {
        Map<Integer, Long> absent = expire(group, State.EXPECTED, LEASES_TO_ARRIVE * lease);
        if (!absent.isEmpty()) {
          Groups.drop(
              draft,
              group,
              absent,
              "did not join within " + LEASES_TO_ARRIVE * lease + " ms",
              nowMillis);
        }
      }
    }
  }

  /**
   * Gives everyone a whole lease again, since their heartbeats may not have been getting through.
   */
  public void renewAll() {
    rankStates
        .values()
        .forEach(ranks -> ranks.values().forEach(rankState -> rankState.silentMillis = 0));
  }

  private Map<Integer, Long> expire(Group group, State state, long limitMillis) {
    Map<Integer, Long> expired = new HashMap<>();
    for (int rank = 0; rank < group.seats().size(); rank++) {
      if (group.seats().get(rank).state() == state) {
        RankState rankState = rankState(group, rank);
        rankState.silentMillis += Coordinator.TICK_MILLIS;
        if (rankState.silentMillis > limitMillis) {
          expired.put(rank, rankState.step);
        }
      }
    }
    return expired;
  }

  private IntStream paced(Group group) {
    return awaited(group).filter(rank -> !rankState(group, rank).idle);
  }

  private static IntStream awaited(Group group) {
    return IntStream.range(0, group.seats().size()).filter(group::awaits);
  }
}
