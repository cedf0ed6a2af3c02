package io.psnode.actors.checkpoint;

import io.psnode.actors.runtime.NodeContext;
import io.psnode.shards.cluster.ClusterState;
import io.psnode.transport.Status;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/** A node's part in checkpoints. A node without a checkpoint folder has none. */
public final class Checkpoints implements AutoCloseable {
  public Checkpoints(NodeContext node) {
    if (node.settings().checkpointDir() != null) {
      throw new IllegalArgumentException("this build takes no checkpoint folder");
    }
  }

  /** Called on each server that still holds shards when all servers are leaving. */
  public CompletionStage<Void> beforeLastStop() {
    return CompletableFuture.completedFuture(null);
  }

  /** Called on a node that has been downed. */
  public CompletionStage<Void> rescue() {
    return CompletableFuture.completedFuture(null);
  }

  public Status.@Nullable Checkpoint latest(ClusterState state) {
    return null;
  }

  @Override
  public void close() {}
}
