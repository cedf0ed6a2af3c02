package io.psnode.actors.status;

import static io.psnode.actors.rpc.RpcRouter.Access.ANY_CLIENT;
import static io.psnode.actors.rpc.RpcRouter.Access.NODES_ONLY;
import static io.psnode.actors.rpc.RpcRouter.Place.ANY_NODE;

import io.psnode.actors.checkpoint.CheckpointService;
import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.table.StoredRow;
import io.psnode.transport.Calls;
import io.psnode.transport.NamespaceCalls;
import io.psnode.transport.Status;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/** Serves the calls that only look: the sizes of namespaces, and a row with its optimizer state. */
public final class Inspections {
  private static final String ROW_AT_PRIMARY = NamespaceCalls.ROW + ".here";
  private static final Duration TIMEOUT = Duration.ofSeconds(3);

  private final NodeContext node;

  private Inspections(NodeContext node) {
    this.node = node;
  }

  public static void serve(
      NodeContext node, StatusService statuses, CheckpointService checkpoints) {
    Inspections own = new Inspections(node);
    RpcRouter rpc = node.rpc();
    rpc.serve(
        NamespaceCalls.LIST,
        ANY_CLIENT,
        ANY_NODE,
        Calls.None.class,
        none -> checkpoints.storedSizes().thenCombine(statuses.status(null, false), own::merge));
    rpc.serve(
        NamespaceCalls.ROW, ANY_CLIENT, ANY_NODE, NamespaceCalls.RowRequest.class, own::askPrimary);
    rpc.serve(ROW_AT_PRIMARY, NODES_ONLY, ANY_NODE, NamespaceCalls.RowRequest.class, own::read);
  }

  private NamespaceCalls.Listing merge(NamespaceCalls.Listing stored, Status status) {
    // What only an operator or a restore can mend must not keep a namespace from being found.
    boolean lasting =
        !status.lostShards().isEmpty()
            || !status.unreadableShards().isEmpty()
            || !node.state().catalog().freed().isEmpty();
    if (!node.state().ready() || (status.partial() && !lasting)) {
      throw ErrorCode.RETRY.refusal(
          "the sizes are waiting for "
              + (status.ready() ? "every shard to know every table" : status.waitingFor()));
    }
    Map<String, NamespaceCalls.Size> sizes = new TreeMap<>();
    stored.namespaces().forEach(size -> sizes.put(size.name(), size));
    for (Status.Namespace live : status.namespaces()) {
      NamespaceCalls.Size saved = sizes.get(live.name());
      sizes.put(
          live.name(),
          new NamespaceCalls.Size(
              live.name(),
              live.tables(),
              live.rows(),
              live.bytes(),
              saved == null ? 0 : saved.checkpoints(),
              saved == null ? 0 : saved.checkpointBytes()));
    }
    return new NamespaceCalls.Listing(List.copyOf(sizes.values()));
  }

  private CompletableFuture<NamespaceCalls.Row> askPrimary(NamespaceCalls.RowRequest request) {
    ClusterState state = node.state();
    TableDef table = tableOf(state, request);
    int shard = Keys.shardOf(request.key(), state.placements().size());
    Placement placement = state.placements().get(shard);
    Copy primary = placement.primary();
    if (table.id() < placement.lostBelowId() || placement.unreadable()) {
      throw ErrorCode.SHARD_LOST.refusal("no copy of shard " + shard + " has that row any more");
    } else if (primary == null) {
      throw ErrorCode.RETRY.refusal("shard " + shard + " has no primary");
    }
    return node.rpc()
        .call(primary.node(), ROW_AT_PRIMARY, request, NamespaceCalls.Row.class, TIMEOUT);
  }

  private CompletableFuture<NamespaceCalls.Row> read(NamespaceCalls.RowRequest request) {
    ClusterState state = node.state();
    TableDef table = tableOf(state, request);
    return node.onShard(
        Keys.shardOf(request.key(), state.placements().size()),
        shard -> {
          if (!shard.serving() || !shard.rows().tables().contains(table)) {
            throw ErrorCode.RETRY.refusal("the row's shard has another primary, or other tables");
          }
          StoredRow row = StoredRow.of(table, shard.rows().usedTable(table.id()), request.key());
          return new NamespaceCalls.Row(row.found(), row.weights(), row.state());
        });
  }

  private static TableDef tableOf(ClusterState state, NamespaceCalls.RowRequest request) {
    if (!state.ready() || state.version() < request.version()) {
      throw ErrorCode.RETRY.refusal("the node has not heard the coordinator's newest decision");
    }
    TableDef table = state.catalog().withId(request.table());
    if (table == null) {
      throw ErrorCode.NOT_FOUND.refusal("the table was dropped or restored meanwhile");
    } else if (table.dense()) {
      Limits.checkRange(
          "the number of a dense tensor's block",
          request.key(),
          0,
          (Limits.denseFloats(table.shape()) - 1) / table.dim());
    }
    return table;
  }
}
