package io.psnode.client.internal;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.transport.RowsFrame;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Plans calls on the caller's thread, outside the lock, and follows tables through a restore. */
final class RowCalls {
  private final EventLoop loop;
  private final Settings settings;
  private final PlanPool pool = new PlanPool();

  RowCalls(EventLoop loop, Settings settings) {
    this.loop = loop;
    this.settings = settings;
  }

  Deadline deadline() {
    return Deadline.after(settings.timeout());
  }

  int shardCount(Deadline deadline) {
    return ClusterWait.shardCount(loop, deadline);
  }

  RowCall run(List<Operation> operations, Turn turn, Deadline deadline) {
    try {
      return loop.run(plan(operations, turn, deadline).split());
    } catch (PsException.RolledBack restored) {
      return afterRestore(restored, operations, turn, deadline);
    }
  }

  CompletableFuture<RowCall> submit(List<Operation> operations, Turn turn, Deadline deadline) {
    return loop.submit(plan(operations, turn, deadline).split())
        .exceptionallyCompose(
            failure ->
                failure instanceof PsException.RolledBack restored
                    ? CompletableFuture.completedFuture(
                        afterRestore(restored, operations, turn, deadline))
                    : CompletableFuture.failedFuture(failure));
  }

  /** A pull is repeated on the restored table. A write was meant for the old one, and fails. */
  private RowCall afterRestore(
      PsException restored, List<Operation> operations, Turn turn, Deadline deadline) {
    boolean repeatable = !turn.endsStep() && operations.stream().allMatch(Operation::isRead);
    try {
      for (Handle table : operations.stream().map(Operation::table).distinct().toList()) {
        table.reopen(deadline);
      }
    } catch (PsException e) {
      if (repeatable) {
        throw e;
      }
      restored.addSuppressed(e);
    }
    if (!repeatable) {
      throw restored;
    }
    return loop.run(plan(operations, turn, deadline).split());
  }

  /** Checks and sorts. Nothing has been sent when this throws. */
  private RowCall plan(List<Operation> operations, Turn turn, Deadline deadline) {
    for (Operation operation : operations) {
      if (operation.table().client().rows != this) {
        throw ErrorCode.INVALID.exception(
            "table '" + operation.table().name() + "' belongs to another client");
      }
      if (turn.endsStep() && !operation.isRead() && operation.op() != Section.PUSH) {
        throw ErrorCode.INVALID.exception(
            "a sync step takes only pushes and pulls; run other writes as a batch of their own");
      }
      operation.table().followOwnRestores(deadline);
    }
    int shards = shardCount(deadline);
    List<Transfer> transfers = new ArrayList<>(operations.size());
    for (Operation operation : PushMerger.merge(operations, turn.endsStep())) {
      KeyPlan plan = operation.isRead() ? pool.take() : pool.takeFor(operation.keys());
      transfers.add(new Transfer(operation, plan, shards, settings.element()));
    }
    return new RowCall(loop, deadline, turn, transfers, pool);
  }

  /** Fetches one page of one shard into the operation's arrays. */
  Transfer scan(Operation operation, int shard, Deadline deadline) {
    Transfer page = new Transfer(operation, pool.take(), shardCount(deadline), Section.FLOAT32);
    RowCall call = new RowCall(loop, deadline, Turn.ALONE, List.of(page), pool);
    call.addPart(shard, RowsFrame.READ).add(page, 0, operation.keys().length);
    loop.run(call);
    return page;
  }

  /** Sends each of these shards an empty part, and returns the values of their statuses. */
  long[] sendEmpty(int[] shards, Turn turn, Deadline deadline) {
    RowCall call = new RowCall(loop, deadline, turn, List.of(), pool);
    for (int shard : shards) {
      call.addPart(shard, turn.endsStep() ? RowsFrame.STEP : RowsFrame.READ);
    }
    return loop.run(call).tasks.stream().mapToLong(task -> task.value).toArray();
  }
}
