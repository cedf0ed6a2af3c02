package io.psnode.shards.placement;

import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Policy;
import java.util.HashMap;
import java.util.Map;

/**
 * For how long copies have been away and nodes absent, and so whether they are still awaited. None
 * of it is committed: a new coordinator starts every wait again.
 */
final class Absences {
  /** In place of a shard, for the node itself. */
  private static final int WHOLE_NODE = -1;

  private record Key(int shard, long node) {}

  private Map<Key, Long> sinceMillis = new HashMap<>();
  private ClusterMembers members = ClusterMembers.NONE;
  private long nowMillis;

  void update(ClusterState.Draft draft, ClusterMembers now, long timeMillis) {
    members = now;
    nowMillis = timeMillis;
    Map<Key, Long> before = sinceMillis;
    sinceMillis = new HashMap<>();
    for (int shard = 0; shard < draft.placements.size(); shard++) {
      for (long node : draft.placements.get(shard).away()) {
        keep(new Key(shard, node), before);
      }
    }
    for (NodeInfo node : draft.nodes) {
      if (now.gone(node.id())) {
        keep(new Key(WHOLE_NODE, node.id()), before);
      }
    }
  }

  private void keep(Key key, Map<Key, Long> before) {
    sinceMillis.put(key, before.getOrDefault(key, nowMillis));
  }

  boolean awaited(ClusterState.Draft draft, long node) {
    return awaited(draft, WHOLE_NODE, node);
  }

  /**
   * Only a data folder makes the wait pay: without a log, a returning copy is sent whole anyway.
   */
  boolean awaited(ClusterState.Draft draft, int shard, long node) {
    NodeInfo known = draft.node(node);
    long awayMillis = nowMillis - sinceMillis.getOrDefault(new Key(shard, node), nowMillis);
    return known != null
        && known.durable()
        && !replaced(draft, known, members)
        && awayMillis < Policy.of(draft.nodes).rebuildAfterMillis();
  }

  /** Whether another node now has this one's address, which proves that its process has ended. */
  static boolean replaced(ClusterState.Draft draft, NodeInfo node, ClusterMembers members) {
    return members.gone(node.id())
        && draft.nodes.stream()
            .anyMatch(
                other -> other.address().equals(node.address()) && members.healthy(other.id()));
  }
}
