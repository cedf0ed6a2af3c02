package io.psnode.shards.simulator;

import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Membership as Pekko Cluster gives it. Joins and removals form one history, because the split
 * brain resolver lets only one side remove the other. Each node learns that history late, has its
 * own suspicions, and runs the coordinator while it takes itself for the oldest member. A removed
 * node runs on for a while.
 */
final class Membership {
  /** What one node has heard. */
  private static final class View {
    List<Node> members = List.of();
    final Map<Node, Long> silentSinceMillis = new HashMap<>();
    final Set<Node> slandered = new HashSet<>();
    boolean usurping;
  }

  private final World world;
  private final Timeline timeline;
  private final Map<Node, View> views = new HashMap<>();
  private final Map<Node, Long> outsideSinceMillis = new HashMap<>();

  /** Oldest first; replaced at every change. */
  private List<Node> members = List.of();

  private int lost;
  private boolean lostOneOfFewVoters;

  /** The chance that a node hears no gossip in one tick. */
  double lag;

  Membership(World world) {
    this.world = world;
    this.timeline = world.timeline;
    timeline.after(1, this::resolve);
  }

  List<Node> members() {
    return members;
  }

  boolean removed(long node) {
    return !members.contains(world.node(node));
  }

  void join(Node node) {
    List<Node> grown = new ArrayList<>(members);
    grown.add(node);
    members = grown;
    views.put(node, new View());
  }

  /** Whether a member has been removed that did not leave in good order. */
  boolean anyLost() {
    return lost > 0;
  }

  /** Whether more was lost than the one member of three that a cluster promises to outlive. */
  boolean beyondThePromise() {
    return lost > 1 || lostOneOfFewVoters;
  }

  void remove(Node node) {
    if (members.contains(node)) {
      lost++;
      lostOneOfFewVoters |= world.state().voters().size() < 3;
      release(node);
    }
  }

  private void release(Node node) {
    if (members.contains(node)) {
      world.trace(() -> node + " is removed");
      members = members.stream().filter(member -> !member.equals(node)).toList();
      timeline.after(timeline.between(0, 3_000), node::crash);
    }
  }

  /** Makes {@code observer} suspect a node that is well, or stop doing so. */
  void slander(Node observer, Node victim, boolean on) {
    if (on) {
      views.get(observer).slandered.add(victim);
    } else {
      views.get(observer).slandered.remove(victim);
    }
  }

  /** Runs a second coordinator, which is more than Pekko would ever do. */
  void usurp(Node node, boolean on) {
    views.get(node).usurping = on;
  }

  /** Ends all lag and error, and removes the dead as their restarts would. */
  void heal() {
    lag = 0;
    for (View view : views.values()) {
      view.slandered.clear();
      view.usurping = false;
    }
    members.stream().filter(Node::stopped).forEach(this::remove);
  }

  /** One round of gossip and heartbeats at a running node. */
  void gossip(Node node) {
    View view = views.get(node);
    boolean news = !view.members.equals(members);
    if (news && !timeline.chance(lag) && hearsGossip(node, view)) {
      view.members = members;
      if (!members.contains(node)) {
        node.crash();
        return;
      }
    }
    node.up = node.up || (members.contains(node) && converged());
    Set<Long> present = new HashSet<>();
    Set<Long> unreachable = new HashSet<>();
    for (Node other : view.members) {
      present.add(other.id);
      if (suspects(node, view, other)) {
        unreachable.add(other.id);
      }
    }
    node.see(new ClusterMembers(present, unreachable));
    node.coordinating(node.up && (view.usurping || view.members.get(0).equals(node)));
    if (node.info().leaving() && drained(node)) {
      release(node);
    }
  }

  private boolean hearsGossip(Node node, View view) {
    return view.members.size() < 2
        || members.stream().anyMatch(other -> connected(node, other) && !other.equals(node))
        || members.equals(List.of(node));
  }

  private boolean converged() {
    return members.stream().allMatch(member -> views.get(member).members.equals(members));
  }

  private boolean suspects(Node node, View view, Node other) {
    if (connected(node, other)) {
      view.silentSinceMillis.remove(other);
      return view.slandered.contains(other);
    }
    long since = view.silentSinceMillis.computeIfAbsent(other, key -> world.nowMillis());
    return world.nowMillis() - since >= world.shape.suspectMillis();
  }

  private boolean connected(Node one, Node other) {
    return one.running()
        && other.running()
        && !world.network.isCut(Plane.CONTROL, one.id, other.id)
        && !world.network.isCut(Plane.CONTROL, other.id, one.id);
  }

  /** The conditions on which a real node goes on to leave the cluster. */
  private static boolean drained(Node node) {
    ClusterState state = node.state();
    NodeInfo known = state.node(node.id);
    return known != null
        && known.leaving()
        && state.placements().stream().allMatch(placement -> placement.copyOn(node.id) == null)
        && !state.voters().contains(node.id);
  }

  /** Keeps the majority, or the half with the oldest member. With neither, nobody is removed. */
  private void resolve() {
    timeline.after(200, this::resolve);
    for (Node center : members) {
      List<Node> side = members.stream().filter(other -> connected(center, other)).toList();
      if (2 * side.size() > members.size()
          || (2 * side.size() == members.size() && side.contains(members.get(0)))) {
        removeAllBut(side);
        return;
      }
    }
    outsideSinceMillis.clear();
  }

  private void removeAllBut(List<Node> side) {
    for (Node member : members) {
      if (side.contains(member)) {
        outsideSinceMillis.remove(member);
      } else {
        long since = outsideSinceMillis.computeIfAbsent(member, key -> world.nowMillis());
        if (world.nowMillis() - since >= world.shape.suspectMillis() + world.shape.removeMillis()) {
          remove(member);
        }
      }
    }
  }
}
