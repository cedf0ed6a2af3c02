package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter.Access;
import io.psnode.actors.rpc.RpcRouter.Place;
import io.psnode.actors.session.ClusterView;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.leader.CheckpointLeader;
import io.psnode.shards.checkpoint.leader.CheckpointNode;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.CloneRequest;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.storage.ClaimReport;
import io.psnode.shards.storage.Location;
import io.psnode.transport.Calls;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.CheckpointCalls.Progress;
import io.psnode.transport.NamespaceCalls;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BiFunction;
import org.apache.pekko.actor.typed.ActorSystem;
import org.jspecify.annotations.Nullable;

/**
 * A node's calls about checkpoints, clones and whole namespaces. Any node takes them from clients,
 * and passes them to the server that runs the {@link CheckpointLeader}.
 */
public final class CheckpointService implements AutoCloseable {
  private static final String SIZES = "checkpoint.sizes";

  /** A stopping server asks the leader for a checkpoint. */
  static final String SAVE_FOR_A_SERVER = "checkpoint.save.server";

  private final NodeContext node;
  private final ActorHost host;
  private final ExecutorService lookupThread =
      Executors.newSingleThreadExecutor(ActorHost.daemons("ps-node-checkpoint-lookup"));

  /** It gives up before the node that passed the call on does, so the client hears why. */
  private final StoreCalls lookupCalls =
      new StoreCalls(lookupThread, ActorHost.CALL_TIMEOUT.minusSeconds(1), ErrorCode.RETRY);

  public CheckpointService(ActorSystem<?> system, NodeContext node, ClusterView view) {
    Location root = node.settings().server() ? node.settings().checkpointDir() : null;
    this.node = node;
    this.host = new ActorHost(system, node, view, root == null ? null : new CheckpointFolder(root));
    FolderLookups lookups = new FolderLookups(host);
    route(
        NamespaceCalls.CLONE,
        Access.WRITING_CLIENT,
        NamespaceCalls.Clone.class,
        Progress.class,
        this::clone);
    route(
        NamespaceCalls.DROP,
        Access.WRITING_CLIENT,
        NamespaceCalls.Drop.class,
        Progress.class,
        (own, drop) -> dropNamespace(drop));
    route(
        SIZES,
        Access.NODES_ONLY,
        Calls.None.class,
        NamespaceCalls.Listing.class,
        blocking((own, none) -> lookups.sizes()));
    route(
        CheckpointCalls.SAVE,
        Access.WRITING_CLIENT,
        CheckpointCalls.Save.class,
        Progress.class,
        this::save);
    node.rpc()
        .serveInNamespace(
            SAVE_FOR_A_SERVER,
            Access.NODES_ONLY,
            Place.ANY_NODE,
            SaveRequest.class,
            (namespace, request) -> save(request));
    route(
        CheckpointCalls.RESTORE,
        Access.WRITING_CLIENT,
        CheckpointCalls.Restore.class,
        Progress.class,
        this::restore);
    route(
        CheckpointCalls.RESTORE_AS,
        Access.WRITING_CLIENT,
        CheckpointCalls.RestoreAs.class,
        Progress.class,
        this::restoreAs);
    route(
        CheckpointCalls.DELETE,
        Access.WRITING_CLIENT,
        CheckpointCalls.Name.class,
        Calls.None.class,
        (namespace, name) ->
            lookupCalls
                .run(() -> lookups.delete(namespace, name))
                .thenCompose(
                    none ->
                        host.call(machines -> machines.checkLatest(List.of(namespace)))
                            .thenApply(checked -> none)));
    route(
        CheckpointCalls.LIST,
        Access.ANY_CLIENT,
        Calls.None.class,
        CheckpointCalls.Listing.class,
        blocking((namespace, none) -> lookups.list(namespace)));
    route(
        CheckpointCalls.DESCRIBE,
        Access.ANY_CLIENT,
        CheckpointCalls.Name.class,
        CheckpointCalls.Info.class,
        blocking(lookups::describe));
    route(
        CheckpointCalls.TABLE,
        Access.ANY_CLIENT,
        CheckpointCalls.TableRequest.class,
        CheckpointCalls.SavedTable.class,
        blocking(lookups::table));
    route(
        CheckpointCalls.KEYS,
        Access.ANY_CLIENT,
        CheckpointCalls.KeysRequest.class,
        CheckpointCalls.KeysPage.class,
        blocking(lookups::keys));
  }

  private <T> void route(
      String method,
      Access access,
      Class<T> request,
      Class<?> result,
      BiFunction<String, T, CompletionStage<?>> atLeader) {
    node.rpc()
        .serveInNamespace(
            method,
            access,
            Place.ANY_NODE,
            request,
            (namespace, body) -> forward(namespace, method, body, result));
    node.rpc()
        .serveInNamespace(atLeader(method), Access.NODES_ONLY, Place.ANY_NODE, request, atLeader);
  }

  private <T> BiFunction<String, T, CompletionStage<?>> blocking(
      BiFunction<String, T, Object> lookup) {
    return (namespace, request) -> lookupCalls.run(() -> lookup.apply(namespace, request));
  }

  private static String atLeader(String method) {
    return method + ".here";
  }

  private <R> CompletableFuture<R> forward(
      String namespace, String method, Object request, Class<R> result) {
    ClusterState state = node.state();
    boolean needsStore =
        !method.equals(NamespaceCalls.CLONE) && !method.equals(NamespaceCalls.DROP);
    if (needsStore
        && !state.placements().isEmpty()
        && state.policy().shards() > 0
        && !state.policy().checkpoints()) {
      throw ErrorCode.INVALID.refusal(
          "the servers have no checkpoint folder; start them with --checkpoint-dir");
    }
    long leader = CheckpointLeader.of(state, host::healthy);
    if (leader == 0) {
      throw ErrorCode.RETRY.refusal(
          state.policy().checkpoints()
              ? "no server with a checkpoint folder is up"
              : "no server is up");
    }
    return node.rpc()
        .call(leader, namespace, atLeader(method), request, result, ActorHost.CALL_TIMEOUT);
  }

  private CompletionStage<Progress> save(String namespace, CheckpointCalls.Save call) {
    if (call.name() != null) {
      CheckpointFolder.checkName(call.name());
    }
    String blob = Objects.requireNonNullElse(call.blob(), "");
    try {
      Limits.checkRange(
          "the blob's size",
          Base64.getDecoder().decode(blob).length,
          0,
          CheckpointCalls.MAX_BLOB_BYTES);
    } catch (IllegalArgumentException notBase64) {
      throw ErrorCode.INVALID.refusal("the blob is not Base64");
    }
    return save(
        new SaveRequest(
            call.requestId(),
            namespace,
            call.name(),
            orAll(call.tables()),
            call.incremental(),
            blob,
            false));
  }

  private CompletionStage<Progress> save(SaveRequest request) {
    return host.call(machines -> machines.leader().save(request)).thenApply(this::progressOf);
  }

  private CompletionStage<Progress> restore(String namespace, CheckpointCalls.Restore call) {
    return start(
        new RestoreRequest(call.requestId(), namespace, call.name(), orAll(call.tables())));
  }

  private CompletionStage<Progress> restoreAs(String namespace, CheckpointCalls.RestoreAs call) {
    return start(
        RestoreRequest.renaming(
            call.requestId(), namespace, call.name(), orAll(call.tables()), call.rename()));
  }

  private CompletionStage<Progress> start(RestoreRequest request) {
    if (request.name() != null) {
      CheckpointFolder.checkName(request.name());
    }
    return host.call(machines -> machines.leader().restore(request)).thenApply(this::progressOf);
  }

  private CompletionStage<Progress> clone(String namespace, NamespaceCalls.Clone call) {
    var request =
        new CloneRequest(
            call.requestId(),
            namespace,
            Limits.checkName("table", call.name()),
            Namespaces.checkName(Objects.requireNonNullElse(call.toNamespace(), namespace)),
            Limits.checkName("table", call.newName()),
            call.optimizer());
    return host.call(machines -> machines.leader().clone(request)).thenApply(this::progressOf);
  }

  private CompletionStage<Progress> dropNamespace(NamespaceCalls.Drop call) {
    String namespace = Namespaces.checkName(call.namespace());
    return host.call(machines -> machines.leader().dropNamespace(call.requestId(), namespace))
        .thenApply(this::progressOf);
  }

  /** The namespaces that have checkpoints, with only those figures. */
  public CompletableFuture<NamespaceCalls.Listing> storedSizes() {
    return node.state().policy().checkpoints()
        ? forward(Namespaces.DEFAULT, SIZES, new Calls.None(), NamespaceCalls.Listing.class)
        : CompletableFuture.completedFuture(new NamespaceCalls.Listing(List.of()));
  }

  private static List<String> orAll(@Nullable List<String> tables) {
    return tables == null ? List.of() : tables.stream().distinct().toList();
  }

  /** A finished job's version is one that shows the tables that it made. */
  private Progress progressOf(CheckpointLeader.JobStatus job) {
    Manifest saved = job.checkpoint();
    return new Progress(
        job.done() ? node.state().version() : 0,
        job.bytes(),
        job.awaited(),
        saved == null ? null : FolderLookups.infoOf(saved, saved.blob()),
        job.done());
  }

  /** Null unless this server has tried to claim a store. */
  public @Nullable ClaimReport claimReport() {
    return host.claimReport();
  }

  /** See {@link CheckpointNode#lastCheckpoint}. */
  public CompletionStage<Void> beforeLastStop() {
    return host.call(CheckpointNode::lastCheckpoint).thenAccept(name -> {});
  }

  /** Saves all tables, and tells the name; none without a folder or anything to save. */
  public CompletionStage<Optional<String>> saveNow() {
    return host.call(CheckpointNode::saveNow);
  }

  /** What a new cluster that has placed its shards still waits for. */
  public static String awaitedRestore(ClusterState state) {
    return CheckpointNotes.awaitedRestore(state);
  }

  @Override
  public void close() {
    lookupThread.shutdownNow();
    host.close();
  }
}
