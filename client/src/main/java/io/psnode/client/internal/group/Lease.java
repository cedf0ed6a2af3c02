package io.psnode.client.internal.group;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.GroupDef;
import io.psnode.client.internal.call.Call;
import io.psnode.client.internal.call.ControlCall;
import io.psnode.client.internal.call.ErrorMessages;
import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.transport.Calls;
import io.psnode.transport.GroupCalls;
import io.psnode.transport.GroupCalls.Progress;
import io.psnode.transport.GroupCalls.Seat;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A member's lease on its rank. Renews it with heartbeats, and remembers what their answers say of
 * the group: its slowest step and its dropped ranks. Thread-safe.
 */
final class Lease {
  private static final int BEATS_PER_LEASE = 5;

  /** Leaving only spares the others the wait for the lease, so it is not worth a long one. */
  private static final Duration GIVE_UP_TIMEOUT = Duration.ofSeconds(2);

  final GroupDef group;
  final Seat seat;
  final AtomicLong discarded = new AtomicLong();

  private final GroupClient groups;
  private final EventLoop loop;
  private volatile long slowestStep;
  private volatile long step;
  private volatile List<Integer> droppedRanks = List.of();
  private volatile @Nullable String dropReason;
  private volatile boolean left;
  private volatile @Nullable Future<?> timer;
  private volatile @Nullable ControlCall<?> lastBeat;

  Lease(GroupClient groups, GroupDef group, Seat seat, long step) {
    this.groups = groups;
    this.loop = groups.loop;
    this.group = group;
    this.seat = seat;
    this.step = step;
    this.slowestStep = group.firstStep();
  }

  void start() {
    long millis = Math.max(1, group.leaseMillis() / BEATS_PER_LEASE);
    try {
      timer =
          loop.threads.heartbeats.scheduleWithFixedDelay(
              this::renew, millis, millis, TimeUnit.MILLISECONDS);
    } catch (RejectedExecutionException e) {
      throw EventLoop.closedError(Outcome.NOT_APPLIED);
    }
    groups.add(this);
  }

  /**
   * Sends a heartbeat, through another node if the last one is unanswered: a node that is cut off
   * from the coordinator still looks healthy to the client.
   */
  private void renew() {
    loop.locked(
        () -> {
          ControlCall<?> previous = lastBeat;
          if (previous != null && !previous.isDone()) {
            previous.avoidItsNode(System.nanoTime());
          }
        });
    lastBeat = beat();
  }

  /** Reports the current step without waiting for the answer. */
  ControlCall<?> beat() {
    Deadline deadline = Deadline.after(Duration.ofMillis(group.leaseMillis()));
    ControlCall<Progress> call = progressCall(deadline, GroupCalls.BEAT, beatAwaiting(0), null);
    loop.submit(call)
        .whenComplete(
            (progress, failure) -> {
              if (failure instanceof PsException.Dropped dropped) {
                lost(dropped);
              }
            });
    return call;
  }

  GroupCalls.Beat beatAwaiting(long awaitedStep) {
    return new GroupCalls.Beat(seat, step, discarded.get(), awaitedStep, null);
  }

  /**
   * Tells the coordinator that the group trains these tables, and waits until it has noted that.
   */
  void reportTables(List<Integer> ids, Deadline deadline) {
    var beat = new GroupCalls.Beat(seat, step, discarded.get(), 0, ids);
    loop.run(progressCall(deadline, GroupCalls.BEAT, beat, null));
  }

  /** A call that is repeated while ranks are awaited, if {@code purpose} says what for. */
  ControlCall<Progress> progressCall(
      Deadline deadline, String method, Object request, @Nullable String purpose) {
    return new ControlCall<>(
        loop,
        deadline,
        method,
        request,
        Progress.class,
        progress -> {
          slowestStep = progress.slowestStep();
          droppedRanks = List.copyOf(progress.dropped());
          if (!left) {
            groups.heard(group, progress.version(), droppedRanks);
          }
          return purpose == null || progress.awaited().isEmpty()
              ? null
              : "%s of group '%s' %s"
                  .formatted(
                      ErrorMessages.numbered("rank", progress.awaited()), group.name(), purpose);
        });
  }

  long step() {
    return step;
  }

  long slowestStep() {
    return slowestStep;
  }

  List<Integer> droppedRanks() {
    return droppedRanks;
  }

  /** Sets the step that beats report: the first one whose pushes are not yet acknowledged. */
  synchronized void reached(long newStep) {
    step = Math.max(step, newStep);
  }

  void lost(PsException.Dropped dropped) {
    dropReason = dropped.getMessage();
    stop();
  }

  /** Throws if the member has left or was dropped. */
  void requireHeld() {
    String reason = dropReason;
    if (left) {
      throw new PsException.Closed(
          "rank " + seat.rank() + " has left group '" + group.name() + "'", Outcome.NOT_APPLIED);
    } else if (reason != null) {
      throw new PsException.Dropped(reason, Outcome.NOT_APPLIED);
    }
  }

  void finish(Deadline deadline) {
    // A last beat reports the discards, and hears of ranks that were lost since the one before.
    loop.run(progressCall(deadline, GroupCalls.BEAT, beatAwaiting(0), null));
    loop.run(leave(deadline, true));
    left = true;
    stop();
  }

  /** Starts to leave the group unfinished. Running the result waits until that is done. */
  Runnable giveUp() {
    boolean held = !left && dropReason == null;
    left = true;
    stop();
    try {
      CompletableFuture<?> leaving =
          held
              ? loop.submit(leave(Deadline.after(GIVE_UP_TIMEOUT), false))
              : CompletableFuture.allOf();
      // If the call fails, the lease runs out, to the same effect.
      return leaving.handle((version, failure) -> true)::join;
    } catch (PsException.Closed e) {
      return () -> {};
    }
  }

  private Call<Calls.Version> leave(Deadline deadline, boolean finished) {
    var request = new GroupCalls.Leave(seat, step, finished);
    return new ControlCall<>(loop, deadline, GroupCalls.LEAVE, request, Calls.Version.class);
  }

  private void stop() {
    Future<?> beating = timer;
    if (beating != null) {
      beating.cancel(false);
    }
    groups.remove(this);
  }
}
