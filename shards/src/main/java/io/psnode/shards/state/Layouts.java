package io.psnode.shards.state;

import io.psnode.api.internal.Layout;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import java.util.List;

/** What clients are told of a state. */
public final class Layouts {
  private Layouts() {}

  /** {@code waitingFor} says why the node serves no clients, and is empty if it does. */
  public static Layout of(ClusterState state, String waitingFor) {
    List<Long> ids = state.nodes().stream().map(NodeInfo::id).toList();
    return new Layout(
        state.version(),
        waitingFor.isEmpty(),
        waitingFor,
        state.nodes().stream().map(NodeInfo::address).toList(),
        state.ready()
            ? state.placements().stream().map(placement -> routeOf(placement, ids)).toList()
            : List.of());
  }

  private static Layout.Route routeOf(Placement placement, List<Long> ids) {
    Copy primary = placement.primary();
    return new Layout.Route(placement.epoch(), primary == null ? -1 : ids.indexOf(primary.node()));
  }
}
