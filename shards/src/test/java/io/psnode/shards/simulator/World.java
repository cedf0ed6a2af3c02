package io.psnode.shards.simulator;

import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Layouts;
import io.psnode.transport.Json;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** A simulated cluster, under watch: the harness of random runs and of scenarios alike. */
final class World implements AutoCloseable {
  /** Longer than the longest time for which a server is denied a copy. */
  private static final long PATIENCE_MILLIS = 200_000;

  final Timeline timeline;
  final Shape shape;
  final Network network;
  final Membership membership;
  final History history = new History(this);
  final Audit audit;

  /** Null unless the servers have a checkpoint folder. */
  final CheckpointStorage checkpoints;

  final Set<HardCase> reached = EnumSet.noneOf(HardCase.class);
  final Set<Fault> struck = EnumSet.noneOf(Fault.class);
  PlantedBug bug;
  boolean tracing;

  private final List<Machine> machines = new ArrayList<>();
  private final Map<Long, byte[]> layouts = new HashMap<>();
  private int serversStarted;

  World(Timeline timeline, Shape shape, PlantedBug bug) {
    this(timeline, shape, bug, null);
  }

  World(Timeline timeline, Shape shape, PlantedBug bug, CheckpointStorage checkpoints) {
    this.checkpoints = checkpoints;
    this.bug = bug;
    this.timeline = timeline;
    this.shape = shape;
    this.network = new Network(timeline);
    this.membership = new Membership(this);
    this.audit = new Audit(this);
    int schedulersFirst = timeline.between(0, shape.schedulers());
    for (int i = 0; i < shape.servers() + shape.schedulers(); i++) {
      start(i >= schedulersFirst && i < schedulersFirst + shape.servers());
      if (i == 0) {
        node(1).voter.bootstrap();
        await("the first vote", node(1)::hasSavedAVote);
      }
    }
  }

  /** A cluster that has placed its shards, in calm weather. */
  static World settled(long seed, Shape shape) {
    World world = new World(new Timeline(seed), shape, PlantedBug.NONE);
    world.awaitSettled();
    return world;
  }

  Node start(boolean server) {
    String host = "host" + (server ? serversStarted++ % shape.hosts() : 0);
    return start(server, host, host + ":" + (machines.size() + 1));
  }

  /** Starts a node that has never run before. */
  Node start(boolean server, String host, String address) {
    Machine machine = new Machine(this, machines.size() + 1L, server, host, address);
    machines.add(machine);
    return machine.start();
  }

  /** Starts a server without a data folder, whatever the others have. */
  Node startEphemeral() {
    Machine machine = new Machine(this, machines.size() + 1L, true, "spare", "spare:1", false);
    machines.add(machine);
    return machine.start();
  }

  /** The node's latest run. */
  Node node(long id) {
    return machines.get((int) id - 1).node;
  }

  List<Machine> machines() {
    return List.copyOf(machines);
  }

  /** Those that have not stopped, members or not. */
  List<Node> alive() {
    return machines.stream().map(machine -> machine.node).filter(node -> !node.stopped()).toList();
  }

  /** The newest state that any coordinator has committed. */
  ClusterState state() {
    return history.newest();
  }

  /** What a node that knows this state answers when it is asked for the layout. */
  byte[] layoutJson(ClusterState state) {
    return layouts.computeIfAbsent(state.version(), any -> Json.write(Layouts.of(state, "")));
  }

  Placement placement(int shard) {
    return state().placements().isEmpty() ? Placement.NOWHERE : state().placements().get(shard);
  }

  Node primary(int shard) {
    return node(placement(shard).primary().node());
  }

  Node backup(int shard) {
    return node(placement(shard).backups().get(0).node());
  }

  long nowMillis() {
    return timeline.nowMillis();
  }

  /** Asks every coordinator in office, again and again, until one says that it has committed. */
  <T> void decide(Function<ClusterState.Draft, T> change, Consumer<Coordinator.Decided<T>> then) {
    decide(change, then, new AtomicBoolean());
  }

  /** Like the other {@code decide}, but runs the cluster until it is decided. */
  <T> T decide(Function<ClusterState.Draft, T> change) {
    List<T> result = new ArrayList<>();
    decide(change, decided -> result.add(decided.value()));
    await("a decision", () -> !result.isEmpty());
    awaitSettled();
    return result.get(0);
  }

  private <T> void decide(
      Function<ClusterState.Draft, T> change,
      Consumer<Coordinator.Decided<T>> then,
      AtomicBoolean done) {
    if (done.get()) {
      return;
    }
    Consumer<Coordinator.Decided<T>> once =
        decided -> {
          if (!done.getAndSet(true)) {
            // A future would swallow what the caller throws.
            timeline.after(0, () -> then.accept(decided));
          }
        };
    for (Node node : alive()) {
      if (node.running()) {
        node.coordinate(
            coordinator -> {
              if (coordinator.draft() != null) {
                coordinator.decide(change).thenAccept(once);
              }
            });
      }
    }
    timeline.after(300, () -> decide(change, then, done));
  }

  /** Returns how many simulated milliseconds it took. */
  long await(String what, BooleanSupplier condition) {
    return await(() -> condition.getAsBoolean() ? "" : what, 10);
  }

  void awaitSettled() {
    await(() -> Settled.whatIsMissing(this), 100);
  }

  /** Runs until nothing is {@code missing}. */
  long await(Supplier<String> missing, long stepMillis) {
    long start = nowMillis();
    while (!missing.get().isEmpty()) {
      if (nowMillis() - start > PATIENCE_MILLIS) {
        throw new Violation(Rule.PROGRESS, "still awaiting " + missing.get());
      }
      timeline.runFor(stepMillis);
    }
    return nowMillis() - start;
  }

  void require(boolean kept, Rule rule, Supplier<String> what) {
    if (!kept) {
      throw new Violation(rule, what.get() + " (at " + nowMillis() + " ms)");
    }
  }

  void reached(HardCase hardCase) {
    reached.add(hardCase);
  }

  void trace(Supplier<String> line) {
    if (tracing) {
      System.out.printf("%7d %s%n", nowMillis(), line.get());
    }
  }

  @Override
  public void close() {
    alive().forEach(Node::crash);
  }
}
