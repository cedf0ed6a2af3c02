package io.psnode.actors.status;

import io.psnode.actors.control.Observations;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Ranges;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Judges from a state and the nodes' figures what is served, what is awaited, and what may fail.
 */
final class ClusterHealth {
  final ClusterState state;
  final Observations.Snapshot observed;
  private final ClusterMembers members;
  private final Map<Long, NodeStats> stats;
  private final int wantedCopies;

  ClusterHealth(
      ClusterState state,
      ClusterMembers members,
      Map<Long, NodeStats> stats,
      Observations.Snapshot observed) {
    this.observed = observed;
    this.state = state;
    this.members = members;
    this.stats = stats;
    // A server that stops with a data folder is expected back, so its copies are missed.
    long servers =
        state.nodes().stream()
            .filter(node -> node.server() && (node.durable() || !node.leaving()))
            .count();
    wantedCopies = (int) Math.max(1, Math.min(state.policy().copies(), servers));
  }

  NodeStats statsOf(long node) {
    return stats.getOrDefault(node, NodeStats.UNKNOWN);
  }

  /** A node's own word is newer, and a full disk may keep the cluster from recording it. */
  String diskFault(NodeInfo node) {
    NodeStats own = statsOf(node.id());
    return own.folder() != null ? own.diskFault() : node.diskFault();
  }

  boolean quorum() {
    return state.isQuorum(members.healthy());
  }

  List<NodeInfo> reachedServers() {
    return state.nodes().stream()
        .filter(node -> node.server() && members.healthy(node.id()))
        .toList();
  }

  /** Whether another node has answered on the address of this member, which is missing. */
  boolean replaced(NodeInfo node) {
    return observed.replaced().contains(node.id()) && !members.healthy(node.id());
  }

  /** Whether the member cannot come back: it kept nothing on disk, and its process has ended. */
  boolean ended(NodeInfo node) {
    return replaced(node) && !node.durable();
  }

  boolean quorumCanReturn() {
    return state.isQuorum(
        state.nodes().stream()
            .filter(node -> !ended(node))
            .map(NodeInfo::id)
            .collect(Collectors.toSet()));
  }

  /** What the shards wait for; empty if each is served. */
  String outage() {
    if (!state.lostShards().isEmpty()) {
      return "a restore: every copy of shards " + Ranges.of(state.lostShards()) + " was lost";
    } else if (!unreadableShards().isEmpty()) {
      return "a repair: no copy of shards " + Ranges.of(unreadableShards()) + " can be read";
    } else if (!state.catalog().freed().isEmpty()) {
      return CheckpointNotes.awaitedRestore(state);
    }
    List<Integer> unserved = shardsNotServedOnce();
    if (unserved.isEmpty()) {
      return "";
    }
    List<NodeInfo> absent = awaited(true);
    String cause =
        !absent.isEmpty()
            ? ", and so for " + names(absent)
            : unserved.stream().anyMatch(shard -> !loading(shard).isEmpty())
                ? ", which are loading from their data folders"
                : "";
    return "the primaries of shards " + Ranges.of(unserved) + cause;
  }

  /** Whether sums over the nodes' figures would miss a part of some table, or count it twice. */
  boolean partial() {
    List<Integer> ids = state.catalog().tables().stream().map(TableDef::id).toList();
    // A table gets a new id at a restore or a loss, and shards learn of that one by one.
    return !outage().isEmpty()
        || stats.values().stream()
            .filter(node -> !node.shards().isEmpty())
            .anyMatch(node -> !Set.copyOf(node.wholeTables()).containsAll(ids));
  }

  /** A replaced primary that has not heard of it still claims to serve, with old rows. */
  List<Integer> shardsNotServedOnce() {
    Map<Integer, List<Long>> claims = new LinkedHashMap<>();
    stats.forEach(
        (node, own) ->
            own.shards()
                .forEach(shard -> claims.computeIfAbsent(shard, s -> new ArrayList<>()).add(node)));
    return shards(
        shard -> {
          List<Long> serving = claims.getOrDefault(shard, List.of());
          return serving.size() != 1
              || !placement(shard).ledBy(serving.get(0))
              || !placement(shard).restarts().isEmpty();
        });
  }

  List<Integer> unreadableShards() {
    return shards(shard -> placement(shard).unreadable());
  }

  /** The nodes that are replaying their copy of a shard. */
  List<Long> loading(int shard) {
    Placement placement = placement(shard);
    return state.nodes().stream()
        .map(NodeInfo::id)
        .filter(node -> placement.keptOn(node) && statsOf(node).loading().contains(shard))
        .toList();
  }

  /** The shards that cannot go on without an absent copy, by the nodes of which they need one. */
  Map<List<NodeInfo>, List<Integer>> waitingShards() {
    Map<List<NodeInfo>, List<Integer>> waiting = new LinkedHashMap<>();
    for (int shard : shards(each -> !hasUsableCopy(placement(each)))) {
      List<Long> holders = placement(shard).inSync().stream().map(Copy::node).toList();
      List<NodeInfo> absent =
          state.nodes().stream()
              .filter(node -> holders.contains(node.id()) && !members.healthy(node.id()))
              .toList();
      if (!absent.isEmpty()) {
        waiting.computeIfAbsent(absent, nodes -> new ArrayList<>()).add(shard);
      }
    }
    return waiting;
  }

  /**
   * Whether a member has a copy that holds every acknowledged write, or will once it has loaded.
   */
  private boolean hasUsableCopy(Placement placement) {
    return placement.inSync().stream()
        .filter(copy -> members.healthy(copy.node()))
        .map(copy -> placement.restartOf(copy.node()))
        .anyMatch(
            restart ->
                restart == null
                    || (restart.trust() == Restart.Trust.INTACT
                        && restart.index() != Restart.UNREADABLE));
  }

  /** The nodes that shards wait for and, without a quorum, the missing voters. */
  List<NodeInfo> awaited(boolean quorum) {
    Set<Long> ids = new HashSet<>();
    waitingShards().keySet().forEach(nodes -> nodes.forEach(node -> ids.add(node.id())));
    if (!quorum) {
      ids.addAll(state.voters());
      ids.addAll(state.formerVoters());
    }
    return state.nodes().stream()
        .filter(node -> ids.contains(node.id()) && !members.healthy(node.id()))
        .toList();
  }

  int underReplicated() {
    return shards(shard -> workingCopies(placement(shard)) < wantedCopies).size();
  }

  int moving() {
    return shards(
            shard ->
                !placement(shard).learners().isEmpty()
                    || placement(shard).inSync().size() > wantedCopies)
        .size();
  }

  /** Training goes on while every shard keeps a copy and a quorum is left, whoever dies. */
  int toleratedFailures() {
    if (!state.lostShards().isEmpty()) {
      return 0; // Such shards have new, empty copies, but training cannot go on as it is.
    }
    long copies = state.placements().stream().mapToLong(this::workingCopies).min().orElse(0);
    int spare = spareVoters(state.voters());
    if (!state.formerVoters().isEmpty()) {
      spare = Math.min(spare, spareVoters(state.formerVoters()));
    }
    return (int) Math.max(0, Math.min(copies - 1, spare));
  }

  /** The worst to lose is the voter that breaks ties, and it is the first in the list. */
  private int spareVoters(List<Long> voters) {
    List<Long> working = voters.stream().filter(this::works).toList();
    int spare = 0;
    while (spare < working.size()
        && ClusterState.isQuorum(voters, working.subList(spare + 1, working.size()))) {
      spare++;
    }
    return spare;
  }

  private long workingCopies(Placement placement) {
    return placement.inSync().stream()
        .filter(copy -> works(copy.node()) && placement.restartOf(copy.node()) == null)
        .count();
  }

  /** A node whose disk takes no writes can keep neither a vote nor a write. */
  private boolean works(long id) {
    NodeInfo node = state.node(id);
    return members.healthy(id) && (node == null || diskFault(node).isEmpty());
  }

  static String names(List<NodeInfo> nodes) {
    return nodes.stream().map(NodeInfo::describe).collect(Collectors.joining(", "));
  }

  private Placement placement(int shard) {
    return state.placements().get(shard);
  }

  private List<Integer> shards(IntPredicate wanted) {
    return IntStream.range(0, state.placements().size()).filter(wanted).boxed().toList();
  }
}
