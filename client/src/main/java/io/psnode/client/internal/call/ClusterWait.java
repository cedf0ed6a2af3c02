package io.psnode.client.internal.call;

import io.psnode.client.internal.connection.Deadline;

/** Waits until some node has answered, or until the shards have been placed. */
public final class ClusterWait extends Call<Integer> {
  private final boolean needsShards;

  public ClusterWait(CallScheduler loop, Deadline deadline, boolean needsShards) {
    super(loop, deadline);
    this.needsShards = needsShards;
  }

  public static void anyNode(EventLoop loop, Deadline deadline) {
    loop.run(new ClusterWait(loop, deadline, false));
  }

  public static int shardCount(EventLoop loop, Deadline deadline) {
    int shards = loop.nodes.shardCount();
    return shards > 0 ? shards : loop.run(new ClusterWait(loop, deadline, true));
  }

  @Override
  protected void advance(long nowNanos) {
    if (loop.nodes.pick(nowNanos) != null && (!needsShards || loop.nodes.shardCount() > 0)) {
      succeed(loop.nodes.shardCount());
    } else {
      loop.nodes.wantLayout();
    }
  }

  @Override
  protected String awaited(long nowNanos) {
    String reason = loop.nodes.waitingFor();
    return reason.isEmpty()
        ? "an answer from " + loop.nodes.describe(nowNanos)
        : "the cluster to be ready: " + reason;
  }
}
