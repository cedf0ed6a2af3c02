package io.psnode.actors.control;

import static io.psnode.actors.rpc.RpcRouter.Access.ANY_CLIENT;
import static io.psnode.actors.rpc.RpcRouter.Access.NODES_ONLY;
import static io.psnode.actors.rpc.RpcRouter.Access.WRITING_CLIENT;
import static io.psnode.actors.rpc.RpcRouter.Place.ANY_NODE;
import static io.psnode.actors.rpc.RpcRouter.Place.COORDINATOR;

import io.psnode.actors.rpc.RpcRouter;
import io.psnode.actors.session.ClusterView;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Layout;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.consensus.Coordinator.Decided;
import io.psnode.shards.state.ClusterState;
import io.psnode.transport.Calls;
import io.psnode.transport.GroupCalls;
import io.psnode.transport.ServingCalls;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.BiFunction;
import java.util.function.Function;

/** Registers the clients' RPCs about tables and groups, and passes them to the coordinator. */
public final class ClientMethods {
  private static final Duration LAYOUT_HOLD = Duration.ofSeconds(1);

  private interface TableDecision<T> {
    Tables.Opened apply(ClusterState.Draft draft, String namespace, T request);
  }

  private final NodeContext node;
  private final ClusterView view;

  public ClientMethods(NodeContext node, ClusterView view) {
    this.node = node;
    this.view = view;
  }

  public void serve() {
    RpcRouter rpc = node.rpc();
    rpc.serve(
        Calls.PING, ANY_CLIENT, ANY_NODE, Calls.None.class, CompletableFuture::completedFuture);
    rpc.serve(Calls.LAYOUT, ANY_CLIENT, ANY_NODE, Calls.LayoutRequest.class, this::layout);

    table(
        Calls.DECLARE,
        WRITING_CLIENT,
        TableDef.class,
        (draft, namespace, table) ->
            Tables.declare(draft, table.in(namespace).createdAt(System.currentTimeMillis())));
    table(
        Calls.ALTER,
        WRITING_CLIENT,
        TableDef.class,
        (draft, namespace, table) -> Tables.alter(draft, table.in(namespace)));
    table(
        Calls.OPEN,
        ANY_CLIENT,
        Calls.Reopen.class,
        (draft, namespace, open) -> Tables.reopen(draft, namespace, open.name(), open.id()));
    table(
        Calls.NOTE_IMPORT,
        WRITING_CLIENT,
        Calls.NoteImport.class,
        (draft, namespace, note) ->
            Tables.noteImport(draft, namespace, note.id(), note.former(), note.note()));
    table(
        Calls.RENAME,
        WRITING_CLIENT,
        Calls.Rename.class,
        (draft, namespace, rename) ->
            Tables.rename(draft, namespace, rename.id(), rename.name(), rename.newName()));
    rpc.serveInNamespace(
        Calls.LIST,
        ANY_CLIENT,
        COORDINATOR,
        Calls.None.class,
        (namespace, none) ->
            whenReady(
                    draft ->
                        draft.catalog.tablesIn(namespace).stream()
                            .map(TableDef::withoutNamespace)
                            .toList())
                .thenApply(all -> new Calls.Tables(all.version(), all.value())));
    rpc.serve(
        Calls.DROP,
        WRITING_CLIENT,
        COORDINATOR,
        Calls.Drop.class,
        drop ->
            whenReady(draft -> Tables.drop(draft, drop.id()))
                .thenApply(done -> new Calls.Version(done.version())));

    rpc.serveInNamespace(
        GroupCalls.JOIN,
        WRITING_CLIENT,
        COORDINATOR,
        GroupCalls.Join.class,
        (namespace, join) -> {
          requireReady();
          return node.onCoordinator(scope -> scope.groups().join(namespace, join));
        });
    rpc.serve(
        ServingCalls.NEAREST,
        ANY_CLIENT,
        ANY_NODE,
        Calls.None.class,
        any -> {
          throw ErrorCode.INVALID.refusal(
              "only a replica searches for the nearest rows; start `ps-node --role replica`, and connect to that");
        });
    group(GroupCalls.BEAT, GroupCalls.Beat.class, GroupService::beat);
    group(GroupCalls.BARRIER, GroupCalls.Barrier.class, GroupService::barrier);
    group(GroupCalls.LEAVE, GroupCalls.Leave.class, GroupService::leave);
    serveTakes(rpc);
  }

  private void serveTakes(RpcRouter rpc) {
    TakeBatcher batcher =
        new TakeBatcher(
            batch ->
                rpc.callCoordinator(
                    TakeBatcher.METHOD,
                    batch,
                    TakeBatcher.Answers.class,
                    RpcRouter.FORWARD_TIMEOUT));
    rpc.serve(GroupCalls.TAKE, WRITING_CLIENT, ANY_NODE, GroupCalls.Take.class, batcher::take);
    rpc.serve(
        TakeBatcher.METHOD,
        NODES_ONLY,
        COORDINATOR,
        TakeBatcher.Batch.class,
        batch -> {
          requireReady();
          return node.onCoordinator(scope -> scope.groups().take(batch));
        });
  }

  /** A long poll, so that a client whose request is stuck hears of a failover at once. */
  private CompletionStage<Layout> layout(Calls.LayoutRequest request) {
    return view.awaitVersion(request.awaitVersion(), LAYOUT_HOLD)
        .thenApplyAsync(known -> view.layout(), node.rpc().executor());
  }

  private <T> void table(
      String name, RpcRouter.Access access, Class<T> type, TableDecision<T> decision) {
    node.rpc()
        .serveInNamespace(
            name,
            access,
            COORDINATOR,
            type,
            (namespace, request) ->
                whenReady(draft -> decision.apply(draft, namespace, request))
                    .thenApply(
                        done ->
                            new Calls.Table(
                                done.version(),
                                done.value().table().withoutNamespace(),
                                done.value().created(),
                                done.value().warnings())));
  }

  private <T, R> void group(
      String name, Class<T> type, BiFunction<GroupService, T, CompletionStage<R>> job) {
    node.rpc()
        .serve(
            name,
            WRITING_CLIENT,
            COORDINATOR,
            type,
            request -> {
              requireReady();
              return node.onCoordinator(scope -> job.apply(scope.groups(), request));
            });
  }

  private <T> CompletableFuture<Decided<T>> whenReady(Function<ClusterState.Draft, T> change) {
    requireReady();
    return node.decide(change);
  }

  /**
   * Refuses until a new cluster has restored its checkpoint. A table declared earlier would hide
   * the restored one of the same name.
   */
  private void requireReady() {
    ClusterState state = view.state();
    if (!state.ready()) {
      throw ErrorCode.RETRY.refusal("the cluster is waiting for " + view.waitingFor(state));
    }
  }
}
