package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter.Access;
import io.psnode.actors.rpc.RpcRouter.Place;
import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.Status;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;

/**
 * A node's entry point for checkpoints. Any node accepts clients' RPCs, and forwards them to the
 * server that is the {@link CheckpointLeader}. The leader has each primary's {@link
 * CheckpointWorker} write or read its own files.
 */
public final class CheckpointService implements AutoCloseable {
  private final NodeContext node;
  private final @Nullable FolderService service;

  public CheckpointService(NodeContext node) {
    this.node = node;
    CheckpointDecisions decisions = new CheckpointDecisions(node);
    Path folder = node.settings().checkpointDir();
    service =
        folder != null && node.settings().server()
            ? new FolderService(node, folder, decisions)
            : null;
    route(
        CheckpointCalls.SAVE,
        Access.WRITING_CLIENT,
        CheckpointCalls.Save.class,
        CheckpointCalls.Progress.class);
    route(
        CheckpointCalls.RESTORE,
        Access.WRITING_CLIENT,
        CheckpointCalls.Restore.class,
        CheckpointCalls.Progress.class);
    route(
        CheckpointCalls.DELETE,
        Access.WRITING_CLIENT,
        CheckpointCalls.Name.class,
        Calls.None.class);
    route(CheckpointCalls.LIST, Access.ANY_CLIENT, Calls.None.class, CheckpointCalls.Listing.class);
    route(
        CheckpointCalls.DESCRIBE,
        Access.ANY_CLIENT,
        CheckpointCalls.Name.class,
        CheckpointCalls.Info.class);
    route(
        CheckpointCalls.KEYS,
        Access.ANY_CLIENT,
        CheckpointCalls.KeysRequest.class,
        CheckpointCalls.KeysPage.class);
  }

  private <T> void route(String method, Access access, Class<T> request, Class<?> result) {
    node.rpc()
        .serve(
            method, access, Place.ANY_NODE, request, body -> forward(node, method, body, result));
  }

  static <R> CompletableFuture<R> forward(
      NodeContext node, String method, Object request, Class<R> result) {
    ClusterState state = node.state();
    if (!state.placements().isEmpty()
        && state.policy().shards() > 0
        && !state.policy().checkpoints()) {
      throw ErrorCode.INVALID.refusal(
          "the servers have no checkpoint folder; start them with --checkpoint-dir");
    }
    long leader = leader(node);
    if (leader == 0) {
      throw ErrorCode.RETRY.refusal("no server with a checkpoint folder is up");
    }
    return node.rpc().call(leader, atLeader(method), request, result, Blocking.CALL_TIMEOUT);
  }

  /** The longest-serving server that has the folder and can be reached; 0 if there is none. */
  static long leader(NodeContext node) {
    return node.state().nodes().stream()
        .filter(
            other ->
                other.server()
                    && other.policy().checkpoints()
                    && node.members().healthy(other.id()))
        .mapToLong(NodeInfo::id)
        .findFirst()
        .orElse(0);
  }

  static String atLeader(String method) {
    return method + ".here";
  }

  /** Called on each server that still holds shards when all servers are leaving. */
  public CompletionStage<Void> beforeLastStop() {
    return service == null ? CompletableFuture.completedFuture(null) : service.beforeLastStop();
  }

  /** Saves all tables, and tells the name; none without a folder or anything to save. */
  public CompletionStage<Optional<String>> saveNow() {
    return service == null
        ? CompletableFuture.completedFuture(Optional.empty())
        : service.saveNow();
  }

  /** Called on a node that has been downed. */
  public CompletionStage<Void> rescue() {
    return service == null ? CompletableFuture.completedFuture(null) : service.rescue();
  }

  /** What a new cluster that has placed its shards still waits for. */
  public static String awaitedRestore(ClusterState state) {
    String problem = CheckpointDecisions.problem(state);
    return "the restore of the latest checkpoint" + (problem == null ? "" : " (" + problem + ")");
  }

  public Status.@Nullable Checkpoint latest(ClusterState state) {
    return CheckpointDecisions.latest(state);
  }

  @Override
  public void close() {
    if (service != null) {
      service.close();
    }
  }
}
