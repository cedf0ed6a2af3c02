package io.psnode.shards.placement;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Ranges;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/** Takes a node's copies out of the replication, wherever another in-sync copy can go on. */
final class Failover {
  private Failover() {}

  /**
   * Returns what was done, for an event; empty if nothing was. A copy that no other can replace
   * stays as it is: its node may yet come back, and it is all there is.
   *
   * @param fit whether a node's in-sync copies can be relied on
   */
  static String stepAside(ClusterState.Draft draft, NodeInfo node, LongPredicate fit) {
    Map<String, List<Integer>> outcomes = new TreeMap<>();
    for (int shard = 0; shard < draft.placements.size(); shard++) {
      Placement placement = draft.placements.get(shard);
      Copy copy = placement.copyOn(node.id());
      if (copy == null || !placement.restarts().isEmpty()) {
        continue;
      }
      boolean leads = placement.ledBy(node.id());
      Copy leader = leads ? successor(draft, placement, fit) : placement.primary();
      if (leader != null && (fit.test(leader.node()) || placement.learners().contains(copy))) {
        draft.placements.set(
            shard, (leads ? placement.promoting(leader) : placement).without(copy));
        String outcome =
            leads ? "promoted the backups of shards " : "set aside its copies of shards ";
        outcomes.computeIfAbsent(outcome, key -> new ArrayList<>()).add(shard);
      }
    }
    StringBuilder text = new StringBuilder();
    outcomes.forEach(
        (outcome, shards) -> text.append("; ").append(outcome).append(Ranges.of(shards)));
    return text.toString();
  }

  /** The fit backup on the node that leads the fewest shards. */
  private static @Nullable Copy successor(
      ClusterState.Draft draft, Placement placement, LongPredicate fit) {
    return placement.backups().stream()
        .filter(backup -> fit.test(backup.node()))
        .min(
            Comparator.comparingLong(
                backup ->
                    draft.placements.stream().filter(other -> other.ledBy(backup.node())).count()))
        .orElse(null);
  }
}
