package io.psnode.actors.runtime;

import static io.psnode.actors.runtime.Switchboard.Access.ANY_CLIENT;
import static io.psnode.actors.runtime.Switchboard.Access.WRITING_CLIENT;
import static io.psnode.actors.runtime.Switchboard.Place.ANY_NODE;
import static io.psnode.actors.runtime.Switchboard.Place.COORDINATOR;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.cluster.ClusterState;
import io.psnode.shards.cluster.Coordinator.Decided;
import io.psnode.shards.cluster.Tables;
import io.psnode.transport.Calls;
import io.psnode.transport.GroupCalls;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.BiFunction;
import java.util.function.Function;

/** Connects the calls about tables and groups to the code that decides them. */
final class ClientMethods {
  private final NodeContext node;
  private final View view;

  ClientMethods(NodeContext node, View view) {
    this.node = node;
    this.view = view;
  }

  void serve() {
    Switchboard board = node.switchboard();
    board.serve(
        Calls.PING, ANY_CLIENT, ANY_NODE, Calls.None.class, CompletableFuture::completedFuture);
    board.serve(
        Calls.LAYOUT,
        ANY_CLIENT,
        ANY_NODE,
        Calls.None.class,
        none -> completedFuture(view.layout()));

    table(Calls.DECLARE, WRITING_CLIENT, TableDef.class, Tables::declare);
    table(Calls.ALTER, WRITING_CLIENT, TableDef.class, Tables::alter);
    table(
        Calls.OPEN, ANY_CLIENT, Calls.Name.class, (draft, name) -> Tables.open(draft, name.name()));
    board.serve(
        Calls.LIST,
        ANY_CLIENT,
        COORDINATOR,
        Calls.None.class,
        none ->
            whenReady(draft -> draft.catalog.tables())
                .thenApply(all -> new Calls.Tables(all.version(), all.value())));
    board.serve(
        Calls.DROP,
        WRITING_CLIENT,
        COORDINATOR,
        Calls.Drop.class,
        drop ->
            whenReady(draft -> Tables.drop(draft, drop.id()))
                .thenApply(done -> new Calls.Version(done.version())));

    group(GroupCalls.JOIN, GroupCalls.Join.class, GroupDesk::join);
    group(GroupCalls.BEAT, GroupCalls.Beat.class, GroupDesk::beat);
    group(GroupCalls.BARRIER, GroupCalls.Barrier.class, GroupDesk::barrier);
    group(GroupCalls.LEAVE, GroupCalls.Leave.class, GroupDesk::leave);
    group(GroupCalls.TAKE, GroupCalls.Take.class, GroupDesk::take);
  }

  private <T> void table(
      String name,
      Switchboard.Access access,
      Class<T> type,
      BiFunction<ClusterState.Draft, T, Tables.Opened> decision) {
    node.switchboard()
        .serve(
            name,
            access,
            COORDINATOR,
            type,
            request ->
                whenReady(draft -> decision.apply(draft, request))
                    .thenApply(
                        done ->
                            new Calls.Table(
                                done.version(),
                                done.value().table(),
                                done.value().created(),
                                done.value().warnings())));
  }

  private <T, R> void group(
      String name, Class<T> type, BiFunction<GroupDesk, T, CompletionStage<R>> job) {
    node.switchboard()
        .serve(
            name,
            WRITING_CLIENT,
            COORDINATOR,
            type,
            request -> {
              requireReady();
              return node.inOffice(office -> job.apply(office.groups(), request));
            });
  }

  private <T> CompletableFuture<Decided<T>> whenReady(Function<ClusterState.Draft, T> change) {
    requireReady();
    return node.decide(change);
  }

  /** A table declared before a new cluster's restore would hide the one that it brings back. */
  private void requireReady() {
    ClusterState state = view.state();
    if (!state.ready()) {
      throw ErrorCode.RETRY.refusal("the cluster is waiting for " + view.waitingFor(state));
    }
  }
}
