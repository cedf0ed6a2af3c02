package io.psnode.client.internal.group;

import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.transport.GroupCalls;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * Sync mode. Each shard holds its replies until it has every member's push for the step, so the
 * coordinator takes no part.
 */
final class SyncStepProtocol implements StepProtocol {
  private final RowClient calls;
  private final Lease lease;
  private final Set<Integer> reportedTables = new HashSet<>();

  SyncStepProtocol(GroupClient groups, Lease lease) {
    this.calls = groups.rows;
    this.lease = lease;
  }

  /** A rank's previous holder may have died in mid-push, leaving shards at different steps. */
  @Override
  public long firstStep(GroupCalls.Joined joined, Deadline deadline) {
    int[] shards = IntStream.range(0, calls.shardCount(deadline)).toArray();
    long[] collecting = calls.sendEmpty(shards, context(0, false), deadline);
    long lowest = Arrays.stream(collecting).min().orElseThrow();
    long highest = Arrays.stream(collecting).max().orElseThrow();
    if (lease.group.strict()) {
      return lowest;
    }
    for (long step = lowest; step < highest; step++) {
      long missed = step;
      int[] behind = Arrays.stream(shards).filter(shard -> collecting[shard] <= missed).toArray();
      calls.sendEmpty(behind, context(missed, true), deadline);
    }
    return highest;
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
