package io.psnode.shards.shard;

import io.psnode.api.internal.Section;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import java.util.HashMap;
import java.util.Map;

/**
 * Enforces a group's {@code max_lag}: counts how many pushes of others a shard has applied since a
 * member last pulled from it. Only the primary counts; after a failover, gradients count as fresh
 * until their member pulls again.
 */
final class StalePushes {
  private static final class Tally {
    long pushes;

    /** For each rank, the pushes that it has seen or made itself. */
    final Map<Integer, Long> known = new HashMap<>();
  }

  private final Map<Integer, Tally> groups = new HashMap<>();

  void pulled(Group group, int rank) {
    if (group.def().maxLag() >= 0) {
      Tally tally = tally(group);
      tally.known.put(rank, tally.pushes);
    }
  }

  /** Whether to apply a write. A write with any section other than a push is always applied. */
  boolean admit(Group group, ShardRequest write) {
    if (group.def().maxLag() < 0) {
      return true;
    }
    for (int at = write.from(); at < write.to(); at += (int) Section.requestBytes(write.in(), at)) {
      if (Section.op(write.in(), at) != Section.PUSH) {
        return true;
      }
    }
    Tally tally = tally(group);
    int rank = write.caller().rank();
    long known = tally.known.getOrDefault(rank, tally.pushes);
    if (tally.pushes - known > group.def().maxLag()) {
      return false;
    }
    tally.pushes++;
    tally.known.put(rank, known + 1);
    return true;
  }

  void keepOnlyGroupsOf(ClusterState cluster) {
    groups.keySet().removeIf(id -> cluster.group(id) == null);
  }

  void clear() {
    groups.clear();
  }

  private Tally tally(Group group) {
    return groups.computeIfAbsent(group.def().id(), id -> new Tally());
  }
}
