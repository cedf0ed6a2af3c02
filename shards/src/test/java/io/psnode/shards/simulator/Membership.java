package io.psnode.shards.simulator;

import io.psnode.shards.simulator.Network.Plane;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Membership as Pekko Cluster gives it. Joins and removals form one history, because only a side
 * with a quorum of voters removes the other. Each node learns that history late, and has its own
 * suspicions. A removed node runs on, and joins again once it hears of its removal.
 */
final class Membership {
  /** What one node has heard. */
  private static final class View {
    List<Node> members = List.of();
    final Map<Node, Long> silentSinceMillis = new HashMap<>();
    final Set<Node> slandered = new HashSet<>();
  }

  private final World world;
  private final Timeline timeline;
  private final Map<Node, View> views = new HashMap<>();
  private final Map<Node, Long> outsideSinceMillis = new HashMap<>();

  /** Oldest first; replaced at every change. */
  private List<Node> members = List.of();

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

  void remove(Node node) {
    if (members.contains(node)) {
      world.trace(() -> node + " is removed");
      members = members.stream().filter(member -> !member.equals(node)).toList();
      outsideSinceMillis.remove(node);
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

  /** Ends all lag and error, and removes the dead as their restarts would. */
  void heal() {
    lag = 0;
    for (View view : views.values()) {
      view.slandered.clear();
    }
    world.alive().forEach(node -> node.usurp(false));
    members.stream().filter(Node::stopped).forEach(this::remove);
  }

  /** One round of gossip and heartbeats at a running node. */
  void gossip(Node node) {
    View view = views.get(node);
    boolean news = !view.members.equals(members);
    if (news && !timeline.chance(lag) && hearsGossip(node, view)) {
      view.members = members;
      if (!members.contains(node)) {
        world.reached(HardCase.REMOVED_NODE_REJOINED);
        node.up = false;
        node.see(Set.of(), Set.of(), List.of());
        join(node);
        return;
      }
    }
    node.up = node.up || (members.contains(node) && converged());
    Set<Long> present = new HashSet<>();
    Set<Long> unreachable = new HashSet<>();
    List<Long> upByAge = new ArrayList<>();
    for (Node other : view.members) {
      present.add(other.id);
      if (other.up) {
        upByAge.add(other.id);
      }
      if (suspects(node, view, other)) {
        unreachable.add(other.id);
      }
    }
    node.see(present, unreachable, upByAge);
  }

  private boolean hearsGossip(Node node, View view) {
    return view.members.size() < 2
        || members.stream().anyMatch(other -> connected(node, other) && !other.equals(node))
        || members.stream().allMatch(other -> other.equals(node) || other.stopped());
  }

  private boolean converged() {
    return members.stream()
        .allMatch(member -> member.stopped() || views.get(member).members.equals(members));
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

  /** Keeps the side that has a quorum of the voters. With none, nobody is removed. */
  private void resolve() {
    timeline.after(200, this::resolve);
    for (Node center : members) {
      List<Node> side = members.stream().filter(other -> connected(center, other)).toList();
      if (center.voter.held().isQuorum(side.stream().map(node -> node.id).toList())) {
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
