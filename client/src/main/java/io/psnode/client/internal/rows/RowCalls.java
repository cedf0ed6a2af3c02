package io.psnode.client.internal.rows;

import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.internal.call.CallScheduler;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.transport.RowsFrame;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Makes the {@link RowCall}s of one client, once it knows the number of shards. It sends nothing
 * and waits for nothing, so it needs no lock.
 */
public final class RowCalls {
  final KeyPlanPool pool = new KeyPlanPool();
  private final CallScheduler scheduler;
  private final RowsSender sender;
  private final int wireElement;

  public RowCalls(CallScheduler scheduler, long clientId, int wireElement, FrameSizes sizes) {
    this.scheduler = scheduler;
    this.sender = new RowsSender(scheduler.nodes, clientId, sizes);
    this.wireElement = wireElement;
  }

  public int shardCount() {
    return scheduler.nodes.shardCount();
  }

  /** Checks the operations' values, and splits their keys by shard. */
  public RowCall batch(List<TableOperation> operations, StepContext context, Deadline deadline) {
    List<RowTransfer> transfers = new ArrayList<>(operations.size());
    for (TableOperation operation : PushMerger.merge(operations, context.endsStep())) {
      KeyPlan plan = operation.isRead() ? pool.take() : pool.takeFor(operation.keys());
      transfers.add(new RowTransfer(operation, plan, shardCount(), wireElement));
    }
    return withoutParts(transfers, context, deadline).split();
  }

  /** One empty part for each of these shards. */
  public RowCall empty(int[] shards, StepContext context, Deadline deadline) {
    RowCall call = withoutParts(List.of(), context, deadline);
    for (int shard : shards) {
      call.addPart(shard, context.endsStep() ? RowsFrame.STEP : RowsFrame.READ);
    }
    return call;
  }

  /** Asks for pages of change streams or exports. {@code any} is a table of this client. */
  public RowCall pages(TableRef any, List<PageRequest> requests, Deadline deadline) {
    RowCall call = withoutParts(List.of(), StepContext.NO_GROUP, deadline);
    Map<Integer, RequestPart> parts = new HashMap<>();
    KeyPlan noKeys = new KeyPlan();
    for (PageRequest request : requests) {
      RequestPart part = parts.get(request.shard());
      if (part == null || part.bytes() + request.replyBytes() > sender.sizes.partBytes()) {
        part = call.addPart(request.shard(), RowsFrame.READ);
        parts.put(request.shard(), part);
      }
      RowTransfer transfer = new RowTransfer(any, request, noKeys);
      part.add(transfer, 0, request.room());
      call.pageTransfers.add(transfer);
    }
    return call;
  }

  RowCall withoutParts(List<RowTransfer> transfers, StepContext context, Deadline deadline) {
    return new RowCall(scheduler, sender, deadline, context, transfers, pool);
  }
}
