package io.psnode.actors.control;

import io.psnode.actors.control.TakeBatcher.Answer;
import io.psnode.actors.control.TakeBatcher.Answers;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.groups.DataQueues;
import io.psnode.shards.groups.GroupProgress;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.groups.Leases;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.transport.Calls;
import io.psnode.transport.GroupCalls;
import io.psnode.transport.GroupCalls.Progress;
import io.psnode.transport.GroupCalls.Seat;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * Serves the RPCs of groups' members: join, heartbeat, barrier, leave and take. Calls that must
 * wait for other ranks are long-polled. Runs inside the coordinator's actor.
 */
public final class GroupService {
  private static final int HOLD_TICKS = 800 / Coordinator.TICK_MILLIS;

  /**
   * A held call.
   *
   * @param barrier empty when it waits for the slowest rank instead
   * @param target the barrier's round, or the step awaited
   */
  private record Wait(
      Seat seat, String barrier, long target, long untilTick, CompletableFuture<Progress> answer) {}

  private final Coordinator coordinator;
  private final Leases leases = new Leases();
  private final List<Wait> waits = new ArrayList<>();
  private long ticks;

  GroupService(Coordinator coordinator) {
    this.coordinator = coordinator;
  }

  CompletableFuture<GroupCalls.Joined> join(String namespace, GroupCalls.Join join) {
    GroupDef wanted = join.group().in(namespace);
    long step =
        state().groups().stream()
            .filter(group -> group.def().isNamedAs(wanted))
            .mapToLong(leases::slowestStep)
            .findAny()
            .orElse(0);
    return coordinator
        .decide(
            draft -> {
              leases.requireLiveMember(draft, wanted);
              return Groups.join(
                  draft, wanted, join.rank(), join.member(), step, System.currentTimeMillis());
            })
        .thenApply(
            decided -> {
              Group group = decided.value().group();
              int rank = decided.value().rank();
              return new GroupCalls.Joined(
                  decided.version(),
                  group.def(),
                  rank,
                  group.seats().get(rank).step(),
                  group.barriers());
            });
  }

  CompletableFuture<Progress> beat(GroupCalls.Beat beat) {
    Group group = groupOf(beat.seat());
    leases.rankState(group, beat.seat().rank()).beat(beat.step(), beat.discarded());
    List<Integer> tables = beat.tables();
    if (tables != null) {
      Seat seat = beat.seat();
      return coordinator
          .decide(
              draft -> Groups.addTables(draft, seat.group(), seat.rank(), seat.member(), tables))
          .thenApply(decided -> progress(decided.value(), List.of()));
    }
    return hold(group, beat.seat(), "", beat.awaitStep());
  }

  CompletableFuture<Progress> barrier(GroupCalls.Barrier barrier) {
    Group group = groupOf(barrier.seat());
    String name = Limits.checkName("barrier", barrier.name());
    leases.rankState(group, barrier.seat().rank()).arrive(name, barrier.round());
    return hold(group, barrier.seat(), name, barrier.round());
  }

  CompletableFuture<Calls.Version> leave(GroupCalls.Leave leave) {
    Seat seat = leave.seat();
    return coordinator
        .decide(
            draft ->
                Groups.leave(
                    draft,
                    seat.group(),
                    seat.rank(),
                    seat.member(),
                    leave.step(),
                    leave.finished(),
                    System.currentTimeMillis()))
        .thenApply(decided -> new Calls.Version(decided.version()));
  }

  CompletableFuture<Answers> take(TakeBatcher.Batch batch) {
    List<CompletableFuture<Answer>> answers =
        coordinator.inOneRound(() -> batch.takes().stream().map(this::answerTake).toList());
    return CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new))
        .thenApply(done -> new Answers(answers.stream().map(CompletableFuture::join).toList()));
  }

  private CompletableFuture<Answer> answerTake(GroupCalls.Take take) {
    try {
      return decideTake(take).thenApply(Answer::of);
    } catch (Refusal | PsException.Invalid refused) {
      return CompletableFuture.completedFuture(Answer.of(Refusal.of(refused)));
    }
  }

  private CompletableFuture<GroupCalls.Taken> decideTake(GroupCalls.Take take) {
    Group group = groupOf(take.seat());
    DataQueues.Source source =
        new DataQueues.Source(take.queue(), take.source(), take.splits(), take.epochs());
    return coordinator
        .decide(draft -> DataQueues.take(draft, group, take.seat().member(), source, take.done()))
        .thenApply(
            decided -> {
              leases.rankState(group, take.seat().rank()).idle(decided.value().number() < 0);
              return new GroupCalls.Taken(decided.value().number(), decided.value().ended());
            });
  }

  public List<GroupProgress> report() {
    return state().groups().stream().map(leases::progress).toList();
  }

  /**
   * Ages leases only while all nodes are reachable, since heartbeats may otherwise be stuck at a
   * lost server.
   */
  void tick(boolean allReachable) {
    ticks++;
    ClusterState state = coordinator.draft();
    if (state == null || !allReachable) {
      leases.renewAll();
    } else if (!state.groups().isEmpty()) {
      coordinator.decide(
          draft -> {
            leases.tick(draft, System.currentTimeMillis());
            return true;
          });
    }
    if (state != null) {
      state.groups().stream().filter(Group::anyActive).forEach(this::sampleWaits);
    }
    for (Wait wait : List.copyOf(waits)) {
      try {
        Group group = groupOf(wait.seat());
        if (ticks >= wait.untilTick() && waits.remove(wait)) {
          wait.answer().complete(progress(group, awaited(group, wait)));
        }
      } catch (Refusal refusal) {
        waits.remove(wait);
        wait.answer().completeExceptionally(refusal);
      }
    }
    if (state != null) {
      state().groups().forEach(this::release);
    }
  }

  private CompletableFuture<Progress> hold(Group group, Seat seat, String barrier, long target) {
    Wait wait = new Wait(seat, barrier, target, ticks + HOLD_TICKS, new CompletableFuture<>());
    waits.add(wait);
    release(group);
    return wait.answer();
  }

  /**
   * Answers the held calls whose condition is met. It checks each distinct condition once, as a
   * large group has many calls that wait for the same one.
   */
  private void release(Group group) {
    List<Wait> own = waitsOf(group);
    List<Wait> seen = new ArrayList<>();
    for (Wait wait : own) {
      if (seen.stream().noneMatch(other -> alike(wait, other))) {
        seen.add(wait);
        if (awaited(group, wait).isEmpty()) {
          List<Wait> due = own.stream().filter(other -> alike(wait, other)).toList();
          waits.removeAll(due);
          answer(group, due);
        }
      }
    }
  }

  private static boolean alike(Wait one, Wait other) {
    return one.target() == other.target() && one.barrier().equals(other.barrier());
  }

  private void answer(Group group, List<Wait> due) {
    Wait first = due.get(0);
    Progress progress = progress(group, List.of());
    CompletableFuture<?> safe = CompletableFuture.completedFuture(true);
    if (!first.barrier().isEmpty()) {
      // Commit the barrier's opening, so that a member whose answer is lost also passes it under
      // the next coordinator.
      safe =
          coordinator.decide(
              draft ->
                  Groups.openBarrier(draft, group.def().id(), first.barrier(), first.target()));
    }
    safe.whenComplete(
        (decided, failure) ->
            due.forEach(
                wait -> {
                  if (failure == null) {
                    wait.answer().complete(progress);
                  } else {
                    wait.answer().completeExceptionally(failure);
                  }
                }));
  }

  private List<Integer> awaited(Group group, Wait wait) {
    if (wait.barrier().isEmpty()) {
      return leases.behind(group, wait.target());
    }
    boolean opened = group.barriers().getOrDefault(wait.barrier(), 0L) > wait.target();
    return opened ? List.of() : leases.absentFrom(group, wait.barrier(), wait.target());
  }

  private Progress progress(Group group, List<Integer> awaited) {
    List<Integer> dropped =
        IntStream.range(0, group.seats().size())
            .filter(rank -> group.seats().get(rank).state() == Group.State.DROPPED)
            .boxed()
            .toList();
    return new Progress(
        coordinator.committedVersion(), leases.slowestStep(group), awaited, dropped);
  }

  /** Calls that wait for different things are taken to wait for what the oldest of them does. */
  private void sampleWaits(Group group) {
    List<Wait> own = waitsOf(group);
    leases.sampleWaits(
        group,
        own.stream().map(wait -> wait.seat().rank()).toList(),
        own.isEmpty() ? List.of() : awaited(group, own.get(0)));
  }

  private List<Wait> waitsOf(Group group) {
    return waits.stream().filter(wait -> wait.seat().group() == group.def().id()).toList();
  }

  private Group groupOf(Seat seat) {
    return Groups.active(state().groups(), seat.group(), seat.rank(), seat.member());
  }

  private ClusterState state() {
    ClusterState state = coordinator.draft();
    if (state == null) {
      throw ErrorCode.RETRY.refusal("the coordinator is waiting for a majority of the members");
    }
    return state;
  }
}
