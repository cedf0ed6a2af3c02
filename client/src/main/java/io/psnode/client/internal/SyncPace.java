package io.psnode.client.internal;

import io.psnode.transport.GroupCalls;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Sync mode. The shards hold each member back, so the coordinator has no part in a step. */
final class SyncPace implements Pace {
  private final RowCalls calls;
  private final Lease lease;

  SyncPace(Client client, Lease lease) {
    this.calls = client.rows;
    this.lease = lease;
  }

  /** A rank's previous holder may have died in mid-push, leaving shards at different steps. */
  @Override
  public long firstStep(GroupCalls.Joined joined, Deadline deadline) {
    int[] shards = IntStream.range(0, calls.shardCount(deadline)).toArray();
    long[] collecting = calls.sendEmpty(shards, turn(0, false), deadline);
    long lowest = Arrays.stream(collecting).min().orElseThrow();
    long highest = Arrays.stream(collecting).max().orElseThrow();
    if (lease.group.strict()) {
      return lowest;
    }
    for (long step = lowest; step < highest; step++) {
      long missed = step;
      int[] behind = Arrays.stream(shards).filter(shard -> collecting[shard] <= missed).toArray();
      calls.sendEmpty(behind, turn(missed, true), deadline);
    }
    return highest;
  }

  @Override
  public void pull(List<Operation> pulls, long step, Deadline deadline) {
    calls.run(pulls, turn(step, false), deadline);
  }

  @Override
  public void endStep(List<Operation> operations, long step, Deadline deadline) {
    calls.run(operations, turn(step, true), deadline);
    lease.reached(step + 1);
  }

  @Override
  public CompletableFuture<Void> endStepAsync(
      List<Operation> operations, long step, Deadline deadline) {
    return calls
        .submit(operations, turn(step, true), deadline)
        .thenRun(() -> lease.reached(step + 1));
  }

  private Turn turn(long step, boolean endsStep) {
    return new Turn(lease.seat, true, step, endsStep);
  }
}
