package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.LongPoll;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.jspecify.annotations.Nullable;

/**
 * A server's share of saves, restores and clones. Its events are a {@link WorkOrder} and a tick. It
 * works on one order at a time, and on none twice. A task ends early when a later order comes, when
 * its attempt is no longer the current one, or when the leader has stopped asking.
 */
public final class CheckpointWorker {
  private static final long ABANDONED_MILLIS = 30_000;

  private record Work(WorkerTask task, LongPoll poll) {}

  private final CheckpointHost host;
  private final long run;
  private @Nullable Work work;
  private long askedMillis;

  /** The shards whose sync groups an attempt has stopped, until it has cut them. */
  private List<Integer> stopped = List.of();

  /** If a load from one source fails, the next tries the other. */
  private boolean preferStaged = true;

  private long tidiedVersion;
  private List<Long> tidiedFor = List.of();

  public CheckpointWorker(CheckpointHost host) {
    this.host = host;
    this.run = host.randomId();
  }

  /** Answers when the work is done, or within a second with its progress. */
  public CompletableFuture<WorkReport> handle(WorkOrder order) {
    return host.whenVersion(order.version())
        .thenCompose(
            known -> {
              Work current = workFor(order);
              askedMillis = host.monotonicMillis();
              return current.poll().next().thenApply(ended -> report(current.task()));
            });
  }

  private Work workFor(WorkOrder order) {
    if (order.run() != 0 && order.run() != run) {
      throw ErrorCode.RETRY.refusal("it was restarted");
    } else if (order.attempt() != CheckpointNotes.attempt(host.state().notes()).token()) {
      throw ErrorCode.RETRY.refusal("another server took over");
    }
    Work earlier = work;
    boolean sameAttempt = earlier != null && earlier.task().order.attempt() == order.attempt();
    if (earlier != null && sameAttempt && order.sequence() <= earlier.task().order.sequence()) {
      if (order.sequence() < earlier.task().order.sequence()) {
        throw ErrorCode.RETRY.refusal("the order came late");
      }
      return earlier;
    }
    if (!sameAttempt || order.kind() == WorkOrder.Kind.CANCEL) {
      giveUp();
    }
    WorkerTask task =
        taskFor(
            order,
            earlier == null ? CompletableFuture.completedFuture(true) : earlier.task().released);
    work = new Work(task, new LongPoll(host, task.result()));
    task.start().whenComplete((result, failure) -> ended(order, failure));
    return work;
  }

  private WorkerTask taskFor(WorkOrder order, CompletableFuture<Boolean> previousReleased) {
    if (order.kind() == WorkOrder.Kind.STOP_STEPS) {
      stopped = order.shards();
    }
    return switch (order.kind()) {
      case WRITE -> new WriteTask(host, order);
      case LOAD -> new LoadTask(host, order, preferStaged);
      case CLONE -> new CloneTask(host, order);
      case COPY -> new CopyTask(host, order);
      default -> new ShardsTask(host, order, previousReleased);
    };
  }

  private void ended(WorkOrder order, @Nullable Throwable failure) {
    if ((order.kind() == WorkOrder.Kind.WRITE || order.kind() == WorkOrder.Kind.CLONE)
        && failure == null) {
      stopped = List.of();
    } else if (order.kind() == WorkOrder.Kind.COPY) {
      preferStaged = true;
    } else if (order.kind() == WorkOrder.Kind.LOAD
        && failure != null
        && Refusal.of(failure).code() != ErrorCode.RETRY) {
      preferStaged = !preferStaged;
    }
  }

  private WorkReport report(WorkerTask task) {
    try {
      return new WorkReport(run, task.bytes(), task.result().getNow(null), null);
    } catch (CompletionException failed) {
      Refusal refusal = Refusal.of(failed);
      if (!refusal.isDamage()) {
        throw refusal;
      }
      return new WorkReport(run, task.bytes(), null, refusal.getMessage());
    }
  }

  public void tick() {
    ClusterState state = host.state();
    if (work != null && (!work.task().ended() || !stopped.isEmpty())) {
      work.task().failIfStalled();
      if (host.monotonicMillis() - askedMillis > ABANDONED_MILLIS
          || work.task().order.attempt() != CheckpointNotes.attempt(state.notes()).token()) {
        giveUp();
      }
    }
    if (state.version() != tidiedVersion && (work == null || work.task().released.isDone())) {
      tidiedVersion = state.version();
      discardStaged(state);
    }
  }

  private void giveUp() {
    if (work != null) {
      work.task().fail(ErrorCode.RETRY.refusal("the job was called off"));
    }
    for (int id : stopped) {
      host.onShard(
          id,
          shard -> {
            shard.cutAtSteps(Map.of(), reached -> {});
            return CompletableFuture.completedFuture(true);
          });
    }
    stopped = List.of();
  }

  /**
   * A staged copy has the number of the attempt that made it. After a restart this node may know an
   * older state than it did, so copies with higher numbers stay.
   */
  private void discardStaged(ClusterState state) {
    RestoreStaging staging = host.staging();
    CheckpointNotes.CurrentAttempt attempt = CheckpointNotes.attempt(state.notes());
    CheckpointNotes.PendingRestore pending = CheckpointNotes.pending(state);
    long lastOver = attempt.token() == 0 ? attempt.number() : attempt.number() - 1;
    long needed = pending == null ? 0 : pending.source().stagingId();
    if (staging != null && lastOver > 0 && !tidiedFor.equals(List.of(lastOver, needed))) {
      tidiedFor = List.of(lastOver, needed);
      host.runOnFiles(() -> staging.discard(id -> id <= lastOver && id != needed));
    }
  }
}
