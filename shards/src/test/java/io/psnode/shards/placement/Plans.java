package io.psnode.shards.placement;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Event;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A planner whose every decision is committed at once, and whose learners catch up on request. */
final class Plans {
  final Set<Long> unreachable = new HashSet<>();
  ClusterState state = ClusterState.UNKNOWN;
  long nowMillis;

  private final Planner planner = new Planner();
  private final Set<Long> present = new HashSet<>();
  private final Policy policy;
  private long lastId;

  /** Starts a server on each of the hosts, numbered from 1, and places the shards. */
  Plans(int shards, int copies, List<String> hosts) {
    policy = new Policy(shards, copies, hosts.size(), 0, false, 0);
    hosts.forEach(this::join);
    settle();
  }

  long join(String host) {
    long id = ++lastId;
    present.add(id);
    meet(
        new NodeInfo(
            id, NodeRun.ONLY, host + ":" + id, host, "", "", true, false, policy, false, ""));
    return id;
  }

  void startLeaving(long id) {
    meet(state.node(id).asLeaving());
  }

  void remove(long id) {
    present.remove(id);
    unreachable.remove(id);
  }

  /** The node is gone for good, and an operator says so. */
  void forget(long id) {
    remove(id);
    state = state.edit(draft -> Losses.forget(draft, List.of(id), nowMillis));
  }

  void plan() {
    state = planner.plan(state, new ClusterMembers(present, unreachable), nowMillis);
  }

  void report(CopyReport report) {
    state = planner.applyReport(state, report, new ClusterMembers(present, unreachable), nowMillis);
  }

  void reportDamage(int shard, Copy copy) {
    report(
        new CopyReport(
            CopyReport.Kind.DAMAGED,
            shard,
            state.placements().get(shard).epoch(),
            copy,
            "it broke"));
  }

  /** Lets every learner catch up, and returns how many there were. */
  int catchUp() {
    int built = 0;
    for (int shard = 0; shard < state.placements().size(); shard++) {
      Placement placement = state.placements().get(shard);
      for (Copy learner : placement.learners()) {
        report(new CopyReport(CopyReport.Kind.CAUGHT_UP, shard, placement.epoch(), learner, ""));
        built++;
      }
    }
    return built;
  }

  /** Plans until nothing changes, and returns how many copies were built. */
  int settle() {
    int built = 0;
    for (int round = 0; round < 1_000; round++) {
      ClusterState before = state;
      plan();
      built += catchUp();
      if (state.equals(before)) {
        return built;
      }
    }
    throw new AssertionError("the placement never comes to rest: " + state.placements());
  }

  int copiesOn(long node) {
    return (int) state.placements().stream().filter(shard -> shard.copyOn(node) != null).count();
  }

  int ledBy(long node) {
    return (int) state.placements().stream().filter(shard -> shard.ledBy(node)).count();
  }

  List<Long> servers() {
    return state.nodes().stream().filter(node -> !node.leaving()).map(NodeInfo::id).toList();
  }

  List<String> events() {
    return state.events().stream().map(Event::text).toList();
  }

  private void meet(NodeInfo node) {
    state = planner.register(state, node, nowMillis);
  }
}
