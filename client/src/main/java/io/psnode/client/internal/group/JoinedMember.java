package io.psnode.client.internal.group;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import io.psnode.client.Batch;
import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.internal.call.ControlCall;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.client.internal.table.OperationList;
import io.psnode.transport.GroupCalls;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/**
 * The {@link GroupMember}. Its {@link StepProtocol} runs steps as the group's mode requires, and
 * its {@link Lease} keeps its rank.
 */
public final class JoinedMember implements GroupMember {
  /** An asynchronous end of a step that the member has not waited for yet. */
  private record OpenStep(long step, CompletableFuture<?> ended) {}

  final Lease lease;

  final GroupClient groups;
  private final StepProtocol steps;
  private final Map<String, Long> barrierRounds;
  private final List<OpenStep> openSteps = new ArrayList<>();
  private long step;
  private boolean finished;

  private JoinedMember(
      GroupClient groups, Lease lease, GroupCalls.Joined joined, Deadline deadline) {
    this.groups = groups;
    this.lease = lease;
    this.steps =
        lease.group.sync()
            ? new SyncStepProtocol(groups, lease)
            : new AsyncStepProtocol(groups, lease);
    this.barrierRounds = new HashMap<>(joined.barriers());
    this.step = steps.firstStep(joined, deadline);
    lease.reached(step);
  }

  public static JoinedMember join(GroupClient groups, GroupSpec spec, int rank) {
    Deadline deadline = groups.rows.deadline();
    long memberId = new SecureRandom().nextLong() | 1;
    var request = new GroupCalls.Join(definitionOf(spec), rank, memberId);
    groups.rows.shardCount(deadline);
    GroupCalls.Joined joined =
        groups.loop.run(
            new ControlCall<>(
                groups.loop, deadline, GroupCalls.JOIN, request, GroupCalls.Joined.class));
    var seat = new GroupCalls.Seat(joined.group().id(), joined.rank(), memberId);
    Lease lease = new Lease(groups, joined.group(), seat, joined.step());
    lease.start();
    try {
      return new JoinedMember(groups, lease, joined, deadline);
    } catch (RuntimeException e) {
      lease.giveUp().run();
      throw e;
    }
  }

  private static GroupDef definitionOf(GroupSpec spec) {
    return new GroupDef(
        0,
        spec.name(),
        spec.mode().name().toLowerCase(Locale.ROOT),
        spec.size(),
        spec.isSum(),
        spec.isStrict(),
        spec.staleness(),
        spec.maxLag().orElse(-1),
        spec.lease().toMillis(),
        spec.firstStep());
  }

  @Override
  public int rank() {
    return lease.seat.rank();
  }

  @Override
  public int size() {
    return lease.group.size();
  }

  @Override
  public long step() {
    return step;
  }

  @Override
  public void pull(Batch pulls) {
    List<TableOperation> operations = OperationList.operationsOf(pulls);
    if (!operations.stream().allMatch(TableOperation::isRead)) {
      throw ErrorCode.INVALID.exception("pull takes only pulls; give the pushes to endStep");
    }
    awaitStepsIfOrdered();
    whileMember(() -> steps.pull(operations, step, groups.rows.deadline()));
  }

  @Override
  public void endStep(Batch batch) {
    awaitStepsIfOrdered();
    try {
      whileMember(
          () -> steps.endStep(OperationList.operationsOf(batch), step, groups.rows.deadline()));
    } finally {
      // The step has ended once its pushes are in, even if the pulls then fail.
      step = Math.max(step, lease.step());
    }
  }

  @Override
  public CompletableFuture<Void> endStepAsync(Batch batch) {
    awaitStepsIfOrdered();
    lease.requireHeld();
    CompletableFuture<Void> ended =
        steps.endStepAsync(OperationList.operationsOf(batch), step, groups.rows.deadline());
    openSteps.removeIf(open -> open.ended().isDone());
    openSteps.add(new OpenStep(step++, ended));
    return ended.copy();
  }

  private void awaitStepsIfOrdered() {
    if (!lease.group.mode().equals(GroupDef.ASYNC)) {
      awaitSteps();
    }
  }

  /**
   * Waits for the steps that were ended asynchronously. If a sync step failed, the member goes back
   * to that step, so that the caller can repeat it, and this throws the failure.
   */
  private void awaitSteps() {
    while (!openSteps.isEmpty()) {
      OpenStep open = openSteps.get(0);
      try {
        open.ended().get();
        openSteps.remove(0);
      } catch (ExecutionException e) {
        openSteps.remove(0);
        if (lease.group.sync()) {
          step = Math.max(open.step(), lease.step()); // A step that overflowed has ended.
          throw e.getCause() instanceof PsException failure
              ? failure
              : new PsException("step " + step + " failed: " + e.getCause(), Outcome.UNKNOWN);
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new PsException(
            "interrupted while waiting for step " + open.step() + " to end", Outcome.NOT_APPLIED);
      }
    }
  }

  @Override
  public void barrier(String name) {
    Limits.checkName("barrier", name);
    awaitSteps();
    long round = barrierRounds.getOrDefault(name, 0L);
    var request = new GroupCalls.Barrier(lease.seat, name, round);
    String purpose = "to reach barrier '" + name + "'";
    Deadline deadline = groups.rows.deadline();
    whileMember(
        () -> groups.loop.run(lease.progressCall(deadline, GroupCalls.BARRIER, request, purpose)));
    barrierRounds.put(name, round + 1);
  }

  @Override
  public DataQueue queue(String name, String source, int splits, int epochs) {
    Limits.checkName("queue", name);
    Limits.checkRange("splits", splits, 0, Integer.MAX_VALUE);
    Limits.checkRange("epochs", epochs, 1, Integer.MAX_VALUE);
    lease.requireHeld();
    DataQueueClient queue = new DataQueueClient(groups, lease.seat, name, source, splits, epochs);
    return () -> {
      // A split is done only once its pushes are in.
      awaitSteps();
      lease.requireHeld();
      return queue.next();
    };
  }

  private void whileMember(Runnable call) {
    lease.requireHeld();
    try {
      call.run();
    } catch (PsException.Dropped dropped) {
      lease.lost(dropped);
      throw dropped;
    }
  }

  @Override
  public long discarded() {
    return lease.discarded.get();
  }

  @Override
  public List<Integer> droppedRanks() {
    return lease.droppedRanks();
  }

  @Override
  public void finish() {
    if (!finished) {
      awaitSteps();
      whileMember(() -> lease.finish(groups.rows.deadline()));
      finished = true;
    }
  }

  @Override
  public void close() {
    lease.giveUp().run();
  }
}
