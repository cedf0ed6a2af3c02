package io.psnode.shards.simulator;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.List;
import java.util.function.LongToIntFunction;

/** Judges, without the balancer's help, whether a cluster is whole, balanced and at rest. */
final class Settled {
  private static final int MAX_VOTERS = 7;

  private Settled() {}

  /** Empty when it is. */
  static String whatIsMissing(World world) {
    ClusterState state = world.state();
    List<Node> members = world.membership.members();
    for (Node node : world.alive()) {
      if (!node.running()
          || !members.contains(node)
          || node.info().leaving()
          || !node.info().equals(state.node(node.id))) {
        return "the arrival or departure of " + node;
      } else if (node.state().version() != state.version()) {
        return "the newest state at " + node;
      }
    }
    if (state.nodes().size() != members.size() || state.placements().isEmpty()) {
      return "placements on the present members";
    } else if (state.voters().size() != Math.min(MAX_VOTERS, members.size())
        || state.voters().stream().anyMatch(world.membership::removed)) {
      return "a vote for every member";
    }
    for (int shard = 0; shard < state.placements().size(); shard++) {
      String missing = whatIsMissing(world, shard);
      if (!missing.isEmpty()) {
        return missing + " of shard " + shard;
      }
    }
    return "";
  }

  static int copiesOn(ClusterState state, long node) {
    return (int)
        state.placements().stream().filter(placement -> placement.copyOn(node) != null).count();
  }

  static int ledBy(ClusterState state, long node) {
    return (int) state.placements().stream().filter(placement -> placement.ledBy(node)).count();
  }

  private static String whatIsMissing(World world, int shard) {
    ClusterState state = world.state();
    Placement placement = world.placement(shard);
    List<NodeInfo> servers = state.nodes().stream().filter(NodeInfo::server).toList();
    List<NodeInfo> holders =
        placement.inSync().stream().map(copy -> state.node(copy.node())).toList();
    int wanted = Math.min(world.shape.copies(), servers.size());
    if (holders.isEmpty()
        || holders.size() != wanted
        || !placement.learners().isEmpty()
        || !placement.away().isEmpty()
        || !placement.restarts().isEmpty()) {
      return "whole copies";
    } else if (hosts(holders) != Math.min(wanted, hosts(servers))) {
      return "a host for each copy";
    } else if (!world.primary(shard).shards.get(shard).serving()) {
      return "a serving primary";
    }
    long index = world.primary(shard).shards.get(shard).index();
    for (Copy backup : placement.backups()) {
      if (world.node(backup.node()).shards.get(shard).index() != index) {
        return "level backups";
      } else if (uneven(node -> ledBy(state, node), holders.get(0).id(), backup.node())) {
        return "a less busy primary";
      }
    }
    for (NodeInfo from : holders) {
      for (NodeInfo to : servers) {
        if (!holders.contains(to)
            && uneven(node -> copiesOn(state, node), from.id(), to.id())
            && hosts(holders.stream().map(holder -> holder.equals(from) ? to : holder).toList())
                == hosts(holders)) {
          return "a lighter server for a copy";
        }
      }
    }
    return "";
  }

  private static boolean uneven(LongToIntFunction load, long from, long to) {
    return load.applyAsInt(from) >= load.applyAsInt(to) + 2;
  }

  private static long hosts(List<NodeInfo> nodes) {
    return nodes.stream().map(NodeInfo::host).distinct().count();
  }
}
