package io.psnode.client.internal.group;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.client.internal.call.Call;
import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.transport.GroupCalls;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/**
 * Async and ssp mode: pushes are plain writes. Before a step, an ssp member waits until the
 * coordinator reports that the slowest member is within the staleness bound.
 */
final class AsyncStepProtocol implements StepProtocol {
  private final EventLoop loop;
  private final RowClient calls;
  private final Lease lease;
  private final StepContext context;
  private final boolean bounded;

  AsyncStepProtocol(GroupClient groups, Lease lease) {
    this.loop = groups.loop;
    this.calls = groups.rows;
    this.lease = lease;
    this.context = StepContext.unsynchronized(lease.seat);
    this.bounded = lease.group.mode().equals(GroupDef.SSP);
  }

  @Override
  public long firstStep(GroupCalls.Joined joined, Deadline deadline) {
    return joined.step();
  }

  @Override
  public void pull(List<TableOperation> pulls, long step, Deadline deadline) {
    awaitSlowest(step, deadline);
    calls.run(pulls, context, deadline);
  }

  @Override
  public void endStep(List<TableOperation> operations, long step, Deadline deadline) {
    awaitSlowest(step, deadline);
    List<TableOperation> later = mayStart(step + 1) ? List.of() : pullsOf(operations);
    RowCall call = pushed(calls.run(without(later, operations), context, deadline), step);
    if (!later.isEmpty()) {
      try {
        pull(later, step + 1, deadline);
      } catch (PsException e) {
        throw afterPushes(e);
      }
    }
    call.throwIfOverflowed();
  }

  @Override
  public CompletableFuture<Void> endStepAsync(
      List<TableOperation> operations, long step, Deadline deadline) {
    awaitSlowest(step, deadline);
    List<TableOperation> later = mayStart(step + 1) ? List.of() : pullsOf(operations);
    CompletableFuture<RowCall> pushed =
        calls
            .submit(without(later, operations), context, deadline)
            .thenApply(call -> pushed(call, step));
    return later.isEmpty()
        ? pushed.thenAccept(RowCall::throwIfOverflowed)
        : pushed.thenCompose(
            call -> pullAsync(later, step, deadline).thenRun(call::throwIfOverflowed));
  }

  private CompletableFuture<Void> pullAsync(
      List<TableOperation> pulls, long step, Deadline deadline) {
    return loop.submit(slowestCall(step + 1, deadline))
        .thenCompose(progress -> calls.submit(pulls, context, deadline))
        .thenRun(() -> {})
        .exceptionally(
            failure -> {
              throw failure.getCause() instanceof PsException cause
                  ? afterPushes(cause)
                  : new CompletionException(failure);
            });
  }

  /** Tells the caller that only the pulls failed, so that it does not push again. */
  private static PsException afterPushes(PsException failure) {
    String message = "the pushes are applied, but not the pulls: " + failure.getMessage();
    return Arrays.stream(ErrorCode.values())
        .map(code -> code.exception(message, Outcome.PARTLY_APPLIED))
        .filter(same -> same.getClass() == failure.getClass())
        .findFirst()
        .orElseGet(() -> new PsException.Closed(message, Outcome.PARTLY_APPLIED));
  }

  private RowCall pushed(RowCall call, long step) {
    if (call.wasDiscarded()) {
      lease.discarded.incrementAndGet();
    }
    lease.reached(step + 1);
    if (bounded) {
      lease.beat();
    }
    return call;
  }

  private boolean mayStart(long step) {
    return !bounded || lease.slowestStep() >= step - lease.group.staleness();
  }

  private void awaitSlowest(long step, Deadline deadline) {
    if (!mayStart(step)) {
      loop.run(slowestCall(step, deadline));
    }
  }

  private Call<GroupCalls.Progress> slowestCall(long step, Deadline deadline) {
    long needed = step - lease.group.staleness();
    lease.reached(step);
    return lease.progressCall(
        deadline, GroupCalls.BEAT, lease.beatAwaiting(needed), "to reach step " + needed);
  }

  private static List<TableOperation> pullsOf(List<TableOperation> operations) {
    return operations.stream().filter(TableOperation::isRead).toList();
  }

  private static List<TableOperation> without(
      List<TableOperation> lastPulls, List<TableOperation> operations) {
    return operations.subList(0, operations.size() - lastPulls.size());
  }
}
