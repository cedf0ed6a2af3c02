package io.psnode.client.internal.group;

import io.psnode.client.internal.call.EventLoop;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.transport.GroupCalls;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * Sync mode. Each shard holds its replies until it has every member's push for the step, so the
 * coordinator takes no part.
 */
final class SyncStepProtocol implements StepProtocol {
  private final EventLoop loop;
  private final RowClient calls;
  private final Lease lease;
  private final Set<Integer> reportedTables = new HashSet<>();

  SyncStepProtocol(GroupClient groups, Lease lease) {
    this.loop = groups.loop;
    this.calls = groups.rows;
    this.lease = lease;
  }

  @Override
  public long firstStep(GroupCalls.Joined joined, Deadline deadline) {
    StepCatchUp catchUp = new StepCatchUp(calls.calls, lease.seat, lease.group.strict(), deadline);
    for (RowCall call = catchUp.next(); call != null; call = catchUp.next()) {
      loop.run(call);
    }
    return catchUp.step();
  }

  @Override
  public void pull(List<TableOperation> pulls, long step, Deadline deadline) {
    calls.run(pulls, context(step, false), deadline);
  }

  @Override
  public void endStep(List<TableOperation> operations, long step, Deadline deadline) {
    reportNewTables(operations, deadline);
    ended(calls.run(operations, context(step, true), deadline), step);
  }

  @Override
  public CompletableFuture<Void> endStepAsync(
      List<TableOperation> operations, long step, Deadline deadline) {
    reportNewTables(operations, deadline);
    return calls
        .submit(operations, context(step, true), deadline)
        .thenAccept(call -> ended(call, step));
  }

  /** A strict group that loses all its members resumes for as long as its tables are there. */
  private void reportNewTables(List<TableOperation> operations, Deadline deadline) {
    if (!lease.group.strict()) {
      return;
    }
    List<Integer> ids = new ArrayList<>();
    for (TableOperation operation : operations) {
      if (!operation.isRead()) {
        operation.table().followOwnRestores(deadline);
        ids.add(operation.table().definition().id());
      }
    }
    if (!reportedTables.containsAll(ids)) {
      lease.reportTables(ids, deadline);
      reportedTables.addAll(ids);
    }
  }

  private void ended(RowCall call, long step) {
    lease.reached(step + 1);
    call.throwIfOverflowed();
  }

  private StepContext context(long step, boolean endsStep) {
    return new StepContext(lease.seat, true, step, endsStep);
  }
}
