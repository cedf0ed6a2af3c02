package io.psnode.shards.groups;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.Group.Seat;
import io.psnode.shards.state.Group.State;
import io.psnode.shards.state.Policy;
import io.psnode.shards.state.Ranges;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Changes to the membership of trainer groups. Each is idempotent. */
public final class Groups {
  private static final int BARRIERS_KEPT = 256;
  private static final long MIN_LEASE_MILLIS = 500;
  private static final long MAX_LEASE_MILLIS = 3_600_000;

  private Groups() {}

  /** The group and rank that a member was given. */
  public record Place(Group group, int rank) {}

  /**
   * Gives a member a rank, at {@code step} if the group exists. Rank -1 asks for the lowest that is
   * free.
   */
  public static Place join(
      ClusterState.Draft draft, GroupDef asked, int rank, long member, long step, long nowMillis) {
    GroupDef wanted = checked(asked, Policy.of(draft.nodes).defaultGroupSize());
    Limits.checkRange(
        "rank", rank, -1, (wanted.size() > 0 ? wanted.size() : Limits.MAX_GROUP_SIZE) - 1);
    if (member == 0) {
      throw ErrorCode.INVALID.refusal("a member's id may not be 0");
    }
    Group group =
        draft.groups.stream().filter(known -> known.def().isNamedAs(wanted)).findAny().orElse(null);
    for (int held = 0; group != null && held < group.seats().size(); held++) {
      if (group.seats().get(held).member() == member) {
        return new Place(active(group, held, member), held);
      }
    }
    long firstStep = step;
    if (group == null || (isOver(group, wanted, rank) && !resumes(draft, group, wanted))) {
      if (group != null && canResume(draft, group)) {
        recordAbandoned(draft, group, "is replaced by one with other settings", nowMillis);
      }
      group = create(draft, wanted, nowMillis);
      firstStep = wanted.firstStep();
    }
    requireSame(group.def(), wanted);
    requireSomeTable(draft, group);
    int taken = freeRank(group, rank);
    if (taken < group.seats().size() && group.seats().get(taken).state() == State.DROPPED) {
      draft.record(nowMillis, false, describe(group, List.of(taken)) + " rejoined");
    }
    return new Place(
        replace(draft, group.withSeat(taken, new Seat(State.ACTIVE, member, firstStep))), taken);
  }

  /** The group, if this member still has its seat in it. */
  public static Group active(List<Group> groups, int groupId, int rank, long member) {
    Group group =
        groups.stream().filter(known -> known.def().id() == groupId).findAny().orElse(null);
    if (group == null) {
      throw ErrorCode.DROPPED.refusal("this member's group has ended; join it again");
    }
    return active(group, rank, member);
  }

  private static Group active(Group group, int rank, long member) {
    Seat seat = group.seat(rank, member);
    if (seat == null || seat.state() != State.ACTIVE) {
      throw ErrorCode.DROPPED.refusal(droppedMessage(group, rank));
    }
    return group;
  }

  public static String droppedMessage(Group group, int rank) {
    return describe(group, List.of(rank))
        + " has left or was dropped after its lease of "
        + group.def().leaseMillis()
        + " ms; join again to go on";
  }

  /** Returns whether the member still had its seat. */
  public static boolean leave(
      ClusterState.Draft draft,
      int groupId,
      int rank,
      long member,
      long step,
      boolean finished,
      long nowMillis) {
    for (Group group : draft.groups) {
      Seat seat = group.def().id() == groupId ? group.seat(rank, member) : null;
      if (seat != null && seat.state() == State.ACTIVE) {
        replace(
            draft,
            group.withSeat(
                rank, new Seat(finished ? State.FINISHED : State.DROPPED, member, step)));
        if (!finished) {
          draft.record(
              nowMillis, true, describe(group, List.of(rank)) + " gave up; " + consequence(group));
        }
        return true;
      }
    }
    return false;
  }

  /** Drops ranks, each at the step that it last reported. */
  static void drop(
      ClusterState.Draft draft, Group group, Map<Integer, Long> steps, String why, long nowMillis) {
    Group changed = group;
    for (Map.Entry<Integer, Long> rank : steps.entrySet()) {
      long member = group.seats().get(rank.getKey()).member();
      changed = changed.withSeat(rank.getKey(), new Seat(State.DROPPED, member, rank.getValue()));
    }
    replace(draft, changed);
    draft.record(
        nowMillis,
        true,
        describe(group, steps.keySet().stream().sorted().toList())
            + " "
            + why
            + "; "
            + consequence(group));
  }

  /** Opens a barrier for the {@code round + 1}-th time, if it has not been already. */
  public static Group openBarrier(ClusterState.Draft draft, int groupId, String name, long round) {
    Group group =
        draft.groups.stream().filter(known -> known.def().id() == groupId).findAny().orElseThrow();
    Map<String, Long> barriers = new LinkedHashMap<>(group.barriers());
    Long rounds = barriers.remove(name);
    barriers.put(name, Math.max(round + 1, rounds == null ? 0 : rounds));
    if (barriers.size() > BARRIERS_KEPT) {
      barriers.remove(barriers.keySet().iterator().next());
    }
    return replace(
        draft,
        new Group(
            group.def(), group.seats(), Collections.unmodifiableMap(barriers), group.tables()));
  }

  public static String describe(Group group, List<Integer> ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ")
        + Ranges.of(ranks)
        + " of group '"
        + group.def().name()
        + "'"
        + Namespaces.suffix(group.def().namespace());
  }

  private static String consequence(Group group) {
    return group.def().strict() ? "the others wait for a replacement" : "the others go on";
  }

  /**
   * Whether a new run replaces this group: no member is active, and the caller is not a late member
   * that the group still expects.
   */
  private static boolean isOver(Group group, GroupDef wanted, int rank) {
    boolean expected =
        IntStream.range(0, group.seats().size())
            .anyMatch(
                seat ->
                    (rank < 0 || seat == rank)
                        && group.seats().get(seat).state() == State.EXPECTED);
    return !group.anyActive()
        && !(expected && withId(wanted, group.def().id(), wanted.size()).equals(group.def()));
  }

  /**
   * Whether a strict sync group goes on although no member is left. Its last step may have reached
   * only some shards, and only this group can complete it. A job whose tables have been dropped or
   * restored since has nothing to complete.
   */
  private static boolean resumes(ClusterState.Draft draft, Group group, GroupDef wanted) {
    if (!canResume(draft, group)) {
      return false;
    }
    try {
      requireSame(group.def(), wanted);
      return true;
    } catch (Refusal anotherJob) {
      return false;
    }
  }

  private static boolean canResume(ClusterState.Draft draft, Group group) {
    return !group.tables().isEmpty() && !group.finished() && goneTables(draft, group).isEmpty();
  }

  /**
   * The leases of a killed job run out one by one. A new job that took the first free rank would
   * keep the group alive, and so start at the old job's step on tables that have none of its steps.
   * A member that is alive ends the wait by reporting the tables that it goes on with.
   */
  private static void requireSomeTable(ClusterState.Draft draft, Group group) {
    if (group.anyActive()
        && !group.tables().isEmpty()
        && Collections.disjoint(tableIds(draft), group.tables())) {
      throw tablesGone(group);
    }
  }

  static Refusal tablesGone(Group group) {
    return ErrorCode.RETRY.refusal(
        "tables of group '"
            + group.def().name()
            + "' were dropped or restored; it starts afresh once its members' leases have run out");
  }

  static List<Integer> goneTables(ClusterState.Draft draft, Group group) {
    Set<Integer> present = tableIds(draft);
    return group.tables().stream().filter(table -> !present.contains(table)).toList();
  }

  /** Notes tables that a strict sync group is about to train, and forgets those that are gone. */
  public static Group addTables(
      ClusterState.Draft draft, int groupId, int rank, long member, List<Integer> ids) {
    Group group = active(draft.groups, groupId, rank, member);
    if (!group.def().sync() || !group.def().strict()) {
      return group;
    }
    Set<Integer> tables = new TreeSet<>(group.tables());
    tables.addAll(ids);
    tables.retainAll(tableIds(draft));
    return replace(
        draft, new Group(group.def(), group.seats(), group.barriers(), List.copyOf(tables)));
  }

  private static Set<Integer> tableIds(ClusterState.Draft draft) {
    return draft.catalog.tables().stream().map(TableDef::id).collect(Collectors.toSet());
  }

  private static Group create(ClusterState.Draft draft, GroupDef def, long nowMillis) {
    TornSteps.admit(draft, def);
    draft.groups.removeIf(old -> old.def().isNamedAs(def));
    if (draft.groups.size() >= Limits.MAX_GROUPS) {
      forgetIdleGroup(draft, nowMillis);
    }
    Group group =
        new Group(
            withId(def, draft.takeId(), def.size()),
            List.copyOf(Collections.nCopies(def.size(), Seat.EXPECTED)),
            Map.of(),
            List.of());
    draft.groups.add(group);
    return group;
  }

  /** A job that can resume goes last, since its next run would start over on trained tables. */
  private static void forgetIdleGroup(ClusterState.Draft draft, long nowMillis) {
    List<Group> idle = draft.groups.stream().filter(old -> !old.anyActive()).toList();
    if (idle.isEmpty()) {
      throw ErrorCode.INVALID.refusal(
          "at most " + Limits.MAX_GROUPS + " groups can be active at once");
    }
    Group forgotten =
        idle.stream().filter(old -> !canResume(draft, old)).findFirst().orElse(idle.get(0));
    draft.groups.remove(forgotten);
    if (canResume(draft, forgotten)) {
      recordAbandoned(draft, forgotten, "has made way for a new one", nowMillis);
    }
  }

  private static void recordAbandoned(
      ClusterState.Draft draft, Group group, String why, long nowMillis) {
    draft.record(
        nowMillis,
        true,
        "the unfinished group '%s'%s %s, and cannot be resumed"
            .formatted(group.def().name(), Namespaces.suffix(group.def().namespace()), why));
  }

  private static int freeRank(Group group, int rank) {
    List<Seat> seats = group.seats();
    if (rank >= 0) {
      if (rank < seats.size() && seats.get(rank).state() == State.ACTIVE) {
        throw ErrorCode.RETRY.refusal(
            describe(group, List.of(rank))
                + " is held by another member, whose lease has not run out");
      }
      return rank;
    }
    // In a strict sync group the caller replaces a dead rank, whose lease may not have run out yet.
    // In a finished rank's seat it would leave the others waiting for good.
    boolean replaces = group.def().sync() && group.def().strict();
    for (State wanted :
        replaces
            ? List.of(State.EXPECTED, State.DROPPED)
            : List.of(State.EXPECTED, State.DROPPED, State.FINISHED)) {
      for (int free = 0; free < seats.size(); free++) {
        if (seats.get(free).state() == wanted) {
          return free;
        }
      }
    }
    if (group.def().size() > 0 || seats.size() >= Limits.MAX_GROUP_SIZE) {
      throw ErrorCode.RETRY.refusal(
          "all " + seats.size() + " ranks of group '" + group.def().name() + "' are held");
    }
    return seats.size();
  }

  private static Group replace(ClusterState.Draft draft, Group group) {
    draft.groups.replaceAll(old -> old.def().id() == group.def().id() ? group : old);
    return group;
  }

  private static GroupDef checked(GroupDef def, int defaultSize) {
    Limits.checkName("group", def.name());
    if (!List.of(GroupDef.ASYNC, GroupDef.SSP, GroupDef.SYNC).contains(def.mode())) {
      throw ErrorCode.INVALID.refusal("a group's mode is async, ssp or sync");
    }
    int size = def.sync() && def.size() == 0 ? defaultSize : def.size();
    Limits.checkRange(
        def.sync() ? "the size of a sync group" : "size",
        size,
        def.sync() ? 1 : 0,
        Limits.MAX_GROUP_SIZE);
    Limits.checkRange("staleness", def.staleness(), 0, Integer.MAX_VALUE);
    Limits.checkRange("max_lag", def.maxLag(), -1, Integer.MAX_VALUE);
    Limits.checkRange("lease_millis", def.leaseMillis(), MIN_LEASE_MILLIS, MAX_LEASE_MILLIS);
    Limits.checkRange("first_step", def.firstStep(), 0, Long.MAX_VALUE / 2);
    return withId(def, 0, size);
  }

  private static GroupDef withId(GroupDef def, int id, int size) {
    return new GroupDef(
        id,
        def.name(),
        def.mode(),
        size,
        def.sum(),
        def.strict(),
        def.staleness(),
        def.maxLag(),
        def.leaseMillis(),
        def.firstStep(),
        def.owner());
  }

  /** The first step may differ: a replacement cannot know where the group began. */
  private static void requireSame(GroupDef stored, GroupDef wanted) {
    requireSame(stored, "mode", stored.mode(), wanted.mode());
    requireSame(stored, "size", stored.size(), wanted.size());
    requireSame(stored, "sum", stored.sum(), wanted.sum());
    requireSame(stored, "strict", stored.strict(), wanted.strict());
    requireSame(stored, "staleness", stored.staleness(), wanted.staleness());
    requireSame(stored, "max_lag", stored.maxLag(), wanted.maxLag());
    requireSame(stored, "lease_millis", stored.leaseMillis(), wanted.leaseMillis());
  }

  private static void requireSame(GroupDef group, String field, Object stored, Object wanted) {
    if (!stored.equals(wanted)) {
      throw ErrorCode.CONFLICT.refusal(
          "group '"
              + group.name()
              + "' is running with "
              + field
              + " "
              + stored
              + ", not "
              + wanted);
    }
  }
}
