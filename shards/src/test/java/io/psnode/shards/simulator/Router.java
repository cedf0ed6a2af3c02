package io.psnode.shards.simulator;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.function.Consumer;

/** A client's layout and connections. No partition keeps it from a deposed primary. */
final class Router {
  private final World world;
  private ClusterState layout = ClusterState.UNKNOWN;
  private long version;

  /** {@code version} is that of the answer which gave the client its tables. */
  Router(World world, long version) {
    this.world = world;
    this.version = version;
    fetchLayout();
  }

  long version() {
    // A client learns of a table's new id from a node that knows the state which gave it.
    return Math.max(version, world.audit.tableVersion());
  }

  int epoch(int shard) {
    return layout.placements().isEmpty() ? 0 : layout.placements().get(shard).epoch();
  }

  void fetchLayout() {
    List<Node> alive = world.alive();
    Node asked = alive.isEmpty() ? null : world.timeline.anyOf(alive);
    if (asked != null && asked.running() && asked.state().version() > layout.version()) {
      layout = asked.state();
      version = Math.max(version, layout.version());
    }
  }

  /** {@code reply} may run any number of times. */
  void send(Part part, Consumer<Part.Answer> reply) {
    Copy primary =
        layout.placements().isEmpty() ? null : layout.placements().get(part.shard()).primary();
    if (primary == null) {
      return;
    }
    Consumer<Part.Answer> back =
        answer -> {
          long serverVersion = world.node(primary.node()).state().version();
          world.network.send(
              Plane.CLIENTS,
              primary.node(),
              0,
              () -> {
                version = Math.max(version, serverVersion);
                reply.accept(answer);
              });
        };
    world.network.send(
        Plane.CLIENTS, 0, primary.node(), () -> world.node(primary.node()).take(part, back));
  }
}
