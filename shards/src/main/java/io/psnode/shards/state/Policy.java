package io.psnode.shards.state;

import java.util.List;

/**
 * The settings that steer a coordinator, as one node states them or as the whole cluster does.
 *
 * @param defaultGroupSize the size of a sync group that names none; 0 if there is no default
 * @param checkpoints whether there is a checkpoint folder, which a new cluster first restores from
 * @param rebuildAfterMillis how long a copy in a data folder is awaited before it is built
 *     elsewhere
 */
public record Policy(
    int shards,
    int copies,
    int minServers,
    int defaultGroupSize,
    boolean checkpoints,
    long rebuildAfterMillis) {
  /**
   * The whole cluster's policy. Servers agree on shards and copies, or they could not have joined.
   * For the other numbers, the highest of any node counts.
   */
  public static Policy of(List<NodeInfo> nodes) {
    List<Policy> all = nodes.stream().map(NodeInfo::policy).toList();
    List<Policy> servers = nodes.stream().filter(NodeInfo::server).map(NodeInfo::policy).toList();
    return new Policy(
        servers.isEmpty() ? 0 : servers.get(0).shards(),
        servers.isEmpty() ? 0 : servers.get(0).copies(),
        all.stream().mapToInt(Policy::minServers).max().orElse(1),
        all.stream().mapToInt(Policy::defaultGroupSize).max().orElse(0),
        servers.stream().anyMatch(Policy::checkpoints),
        all.stream().mapToLong(Policy::rebuildAfterMillis).max().orElse(0));
  }
}
