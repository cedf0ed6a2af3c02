package io.psnode.actors.node;

import io.psnode.actors.peers.PeerLinks;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;

/** Gives a node's shards the real network and clock. */
record ShardHost(ControlPlane control, PeerLinks peers, IntConsumer wakeShard)
    implements ReplicaHost {
  @Override
  public void send(long node, ReplicaMessage message) {
    peers.send(node, message);
  }

  @Override
  public void report(CopyReport report) {
    control.send(control.coordinator(), new ControlMessage.Report(report));
  }

  @Override
  public long monotonicMillis() {
    return Math.floorDiv(System.nanoTime(), 1_000_000);
  }

  @Override
  public void wakeAfter(int shard, long millis) {
    CompletableFuture.delayedExecutor(millis, TimeUnit.MILLISECONDS, Runnable::run)
        .execute(() -> wakeShard.accept(shard));
  }
}
