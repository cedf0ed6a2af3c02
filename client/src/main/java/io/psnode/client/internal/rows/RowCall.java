package io.psnode.client.internal.rows;

import io.psnode.api.Outcome;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.client.internal.call.Call;
import io.psnode.client.internal.call.CallScheduler;
import io.psnode.client.internal.call.ErrorMessages;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.transport.RowsFrame;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One batch of pulls and writes in flight, as a {@link ShardTask} for each shard that it touches.
 * When a shard refuses a write the others go on, so that the error can say what was applied.
 */
public final class RowCall extends Call<RowCall> {
  private static final long FIRST_WAIT_MILLIS = 2_000;
  private static final long MAX_WAIT_MILLIS = 32_000;
  private static final long MIN_WAIT_MILLIS = 50;

  final RowsSender sender;
  final StepContext context;
  final List<ShardTask> tasks;
  final boolean writes;

  /** Those that fetch pages. Their key plans are not from the pool. */
  final List<RowTransfer> pageTransfers = new ArrayList<>(0);

  private final List<RowTransfer> transfers;
  private final KeyPlanPool pool;
  private final long weightBytes;
  private final List<OverflowReport> overflows = new ArrayList<>(0);
  private int endedTasks;
  private boolean started;
  private boolean applied;
  private boolean discarded;
  private long layoutsAtLoss = -1;
  private int waits;
  private @Nullable String awaitedRanks;
  private @Nullable ErrorCode failureCode;
  private String failureMessage = "";

  /** A call with no tasks yet. Writes come first among its transfers. */
  RowCall(
      CallScheduler loop,
      RowsSender sender,
      Deadline deadline,
      StepContext context,
      List<RowTransfer> transfers,
      KeyPlanPool pool) {
    super(loop, deadline);
    this.sender = sender;
    this.context = context;
    this.transfers = transfers;
    this.pool = pool;
    this.tasks = new ArrayList<>(loop.nodes.shardCount());
    this.writes =
        context.endsStep() || (!transfers.isEmpty() && !transfers.get(0).operation.isRead());
    long bytes = 1;
    for (RowTransfer transfer : transfers) {
      bytes += 8L * transfer.operation.keys().length + 4L * transfer.operation.values().length;
    }
    // A sync step must never wait for room that only other members' steps can free.
    this.weightBytes = context.sync() ? 0 : bytes;
  }

  /** Makes a task for every shard that has keys, or that must hear of the step's end. */
  RowCall split() {
    for (int shard = 0; shard < loop.nodes.shardCount(); shard++) {
      ShardTask task = new ShardTask(this, shard);
      if (context.endsStep()) {
        task.lastPart(RowsFrame.STEP);
      }
      for (int i = 0; i < transfers.size(); i++) {
        RowTransfer transfer = transfers.get(i);
        int writeKind = context.endsStep() ? RowsFrame.STEP : RowsFrame.WRITE;
        task.add(transfer, transfer.operation.isRead() ? RowsFrame.READ : writeKind);
      }
      if (!task.parts.isEmpty()) {
        tasks.add(task);
      }
    }
    return this;
  }

  /** Adds a task of one empty part, for the caller to fill or not. */
  RequestPart addPart(int shard, int kind) {
    ShardTask task = new ShardTask(this, shard);
    tasks.add(task);
    return task.lastPart(kind);
  }

  /** Whether shards may hold this call's parts until other members have ended a step. */
  boolean held() {
    return context.sync();
  }

  @Override
  protected void advance(long nowNanos) {
    if (!started && !mayStart(nowNanos)) {
      return;
    }
    for (int i = 0; i < tasks.size() && !isDone(); i++) {
      tasks.get(i).route(loop.nodes, nowNanos);
    }
  }

  /** A call that needs a lost shard sends nothing, so that it fails with nothing applied. */
  private boolean mayStart(long nowNanos) {
    for (int i = 0; i < tasks.size(); i++) {
      int shard = tasks.get(i).shard;
      if (loop.nodes.primary(shard) == null) {
        if (lossConfirmed(nowNanos)) {
          fail(ErrorCode.SHARD_LOST.exception(lossMessage(shard)));
        }
        return false;
      }
    }
    started = true;
    layoutsAtLoss = -1;
    if (tasks.isEmpty()) {
      succeed(this);
    }
    return true;
  }

  /**
   * The layout may be older than a restore, so a loss counts once a node has been asked anew. That
   * node may lag too, so the layout must be as new as any answer that this client has had.
   */
  boolean lossConfirmed(long nowNanos) {
    if (layoutsAtLoss < 0) {
      layoutsAtLoss = loop.nodes.layoutsHeard();
    }
    loop.nodes.checkLayout(nowNanos);
    return loop.nodes.layoutsHeard() > layoutsAtLoss
        && loop.nodes.layoutVersion() >= loop.nodes.version();
  }

  private static String lossMessage(int shard) {
    return "every copy of shard " + shard + " is lost; restore a checkpoint";
  }

  void shardLost(int shard) {
    taskFailed(ErrorCode.SHARD_LOST, lossMessage(shard));
  }

  void wrote(boolean discardedAsStale) {
    applied |= !discardedAsStale;
    discarded |= discardedAsStale;
  }

  void overflowed(OverflowReport report) {
    if (!overflows.contains(report)) { // Every piece of a sync step gets the same one.
      overflows.add(report);
    }
  }

  /** Call it last: the call has succeeded, and whatever follows from that must happen first. */
  public void throwIfOverflowed() {
    if (!overflows.isEmpty()) {
      throw OverflowReport.failureOf(
          overflows, transfers.stream().map(transfer -> transfer.table).toList());
    }
  }

  /** The value of each shard's last status, in the order of the tasks. */
  public long[] values() {
    return tasks.stream().mapToLong(task -> task.value).toArray();
  }

  /** The pages that were asked for, in order, once the call has succeeded. */
  public List<ChangePage> pages() {
    return pageTransfers.stream().map(transfer -> Objects.requireNonNull(transfer.page)).toList();
  }

  public boolean wasDiscarded() {
    return discarded;
  }

  void holdTimedOut(String message) {
    awaitedRanks = message;
    waits++;
  }

  /**
   * How long shards may hold parts. It starts short, because a frame is answered only as a whole
   * and one of its parts may need a resend. It ends before the deadline, so that the error can name
   * the ranks.
   */
  int waitMillis(long nowNanos) {
    long rounds = Math.min(waits / Math.max(1, tasks.size() - endedTasks), 8);
    long patience = Math.min(MAX_WAIT_MILLIS, FIRST_WAIT_MILLIS << rounds);
    long remaining = TimeUnit.NANOSECONDS.toMillis(deadline.remainingNanos(nowNanos));
    long limit = awaitedRanks == null ? remaining / 2 : remaining;
    return (int) Math.max(MIN_WAIT_MILLIS, Math.min(patience, limit));
  }

  /** Whether some shard has refused its share for good. */
  boolean wasRefused() {
    return failureCode != null;
  }

  void taskFailed(ErrorCode code, String message) {
    if (failureCode == null) {
      failureCode = code;
      failureMessage = message;
    }
    if (writes) {
      taskEnded();
    } else {
      fail(code.exception(message));
    }
  }

  void taskEnded() {
    if (++endedTasks < tasks.size()) {
      return;
    }
    if (failureCode != null) {
      fail(failureCode.exception(failureMessage, outcome()));
    } else {
      transfers.forEach(RowTransfer::fillRepeats);
      succeed(this);
    }
  }

  void releaseNumber(RequestPart part) {
    if (part.number != RequestPart.UNNUMBERED) {
      sender.numbers.release(part.number);
      part.number = RequestPart.UNNUMBERED;
    }
  }

  @Override
  protected Outcome outcome() {
    if (tasks.stream().anyMatch(ShardTask::inDoubt)) {
      return Outcome.UNKNOWN;
    }
    return applied ? Outcome.PARTLY_APPLIED : Outcome.NOT_APPLIED;
  }

  @Override
  protected boolean writes() {
    return writes;
  }

  @Override
  protected long weightBytes() {
    return weightBytes;
  }

  @Override
  protected void release() {
    tasks.forEach(ShardTask::end);

    for (int i = transfers.size() - 1; i >= 0; i--) {
      pool.give(transfers.get(i).plan);
    }
  }

  @Override
  protected String awaited(long nowNanos) {
    Map<String, List<Integer>> shardsByObstacle = new LinkedHashMap<>();
    for (ShardTask task : tasks) {
      if (!task.hasEnded()) {
        shardsByObstacle
            .computeIfAbsent(task.obstacle(nowNanos), any -> new ArrayList<>())
            .add(task.shard);
      }
    }
    String shards =
        shardsByObstacle.entrySet().stream()
            .limit(3)
            .map(
                stuck ->
                    ErrorMessages.numbered("shard", stuck.getValue()) + " at " + stuck.getKey())
            .collect(Collectors.joining(", and "));
    return shards
        + (awaitedRanks == null ? "" : ": " + awaitedRanks)
        + (failureCode == null ? "" : "; another shard refused its share: " + failureMessage);
  }
}
