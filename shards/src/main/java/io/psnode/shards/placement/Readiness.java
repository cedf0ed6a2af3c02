package io.psnode.shards.placement;

import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Ranges;
import java.util.List;
import java.util.stream.IntStream;

/** Whether a node that has started is so far back that, in a rolling restart, the next may go. */
public final class Readiness {
  private Readiness() {}

  /** What the node still waits for; empty if nothing. */
  public static String awaited(NodeInfo self, ClusterState state, ClusterMembers members) {
    if (!state.knowsRunOf(self) || state.placements().isEmpty()) {
      return "the coordinator to place shards";
    }
    if (!self.diskFault().isEmpty()) {
      return "its disk: " + self.diskFault();
    }
    long servers =
        state.nodes().stream()
            .filter(
                node ->
                    node.server()
                        && members.healthy(node.id())
                        && (node.available() || node.id() == self.id()))
            .count();
    int wanted = (int) Math.min(state.policy().copies(), servers);
    List<Integer> shards =
        IntStream.range(0, state.placements().size())
            .filter(shard -> !isWhole(state.placements().get(shard), wanted, members))
            .boxed()
            .toList();
    return shards.isEmpty() ? "" : "the copies of shards " + Ranges.of(shards) + " to be in sync";
  }

  static boolean isWhole(Placement placement, int copies, ClusterMembers members) {
    return placement.restarts().isEmpty()
        && placement.inSync().size() >= copies
        && placement.inSync().stream().allMatch(copy -> members.healthy(copy.node()));
  }
}
