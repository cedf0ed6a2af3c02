package io.psnode.client.internal;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.transport.GroupCalls;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;

/** Async and ssp mode: pushes are plain writes, and an ssp member holds itself back. */
final class LoosePace implements Pace {
  private final EventLoop loop;
  private final RowCalls calls;
  private final Lease lease;
  private final Turn turn;
  private final boolean bounded;

  LoosePace(Client client, Lease lease) {
    this.loop = client.loop;
    this.calls = client.rows;
    this.lease = lease;
    this.turn = Turn.unsynchronized(lease.seat);
    this.bounded = lease.group.mode().equals(GroupDef.SSP);
  }

  @Override
  public long firstStep(GroupCalls.Joined joined, Deadline deadline) {
    return joined.step();
  }

  @Override
  public void pull(List<Operation> pulls, long step, Deadline deadline) {
    awaitTurn(step, deadline);
    calls.run(pulls, turn, deadline);
  }

  @Override
  public void endStep(List<Operation> operations, long step, Deadline deadline) {
    awaitTurn(step, deadline);
    List<Operation> later = mayStart(step + 1) ? List.of() : pullsOf(operations);
    pushed(calls.run(without(later, operations), turn, deadline), step);
    if (!later.isEmpty()) {
      try {
        pull(later, step + 1, deadline);
      } catch (PsException e) {
        throw afterPushes(e);
      }
    }
  }

  @Override
  public CompletableFuture<Void> endStepAsync(
      List<Operation> operations, long step, Deadline deadline) {
    awaitTurn(step, deadline);
    List<Operation> later = mayStart(step + 1) ? List.of() : pullsOf(operations);
    CompletableFuture<Void> pushed =
        calls
            .submit(without(later, operations), turn, deadline)
            .thenAccept(call -> pushed(call, step));
    return later.isEmpty() ? pushed : pushed.thenCompose(done -> pullAsync(later, step, deadline));
  }

  private CompletableFuture<Void> pullAsync(List<Operation> pulls, long step, Deadline deadline) {
    return loop.submit(turnCall(step + 1, deadline))
        .thenCompose(progress -> calls.submit(pulls, turn, deadline))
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

  private void pushed(RowCall call, long step) {
    if (call.wasDiscarded()) {
      lease.discarded.incrementAndGet();
    }
    lease.reached(step + 1);
    if (bounded) {
      lease.beat();
    }
  }

  private boolean mayStart(long step) {
    return !bounded || lease.slowestStep() >= step - lease.group.staleness();
  }

  private void awaitTurn(long step, Deadline deadline) {
    if (!mayStart(step)) {
      loop.run(turnCall(step, deadline));
    }
  }

  private Call<GroupCalls.Progress> turnCall(long step, Deadline deadline) {
    long needed = step - lease.group.staleness();
    lease.reached(step);
    return lease.progressCall(
        deadline, GroupCalls.BEAT, lease.beatAwaiting(needed), "to reach step " + needed);
  }

  private static List<Operation> pullsOf(List<Operation> operations) {
    return operations.stream().filter(Operation::isRead).toList();
  }

  private static List<Operation> without(List<Operation> lastPulls, List<Operation> operations) {
    return operations.subList(0, operations.size() - lastPulls.size());
  }
}
