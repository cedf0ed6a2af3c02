package io.psnode.shards.simulator;

import io.psnode.shards.simulator.Network.Cut;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.simulator.Network.Weather;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** What goes wrong in a run. Each run has its own mix, so that rare faults also come in numbers. */
final class Faults {
  private static final int MAX_MEMBERS = 6;

  private final World world;
  private final Timeline timeline;
  private final List<Consumer<Node>> mix = new ArrayList<>();
  private final List<Runnable> repairs = new ArrayList<>();

  /** Whether crashes may take more than the cluster can survive. */
  private final boolean reckless;

  Faults(World world) {
    this.world = world;
    this.timeline = world.timeline;
    this.reckless = timeline.chance(0.15);
    List<Consumer<Node>> all =
        List.of(
            this::crash,
            this::restart,
            this::freeze,
            this::partition,
            this::cutOneLink,
            this::loseAnswers,
            this::slander,
            this::usurp,
            this::squeeze,
            this::leave,
            node -> join(),
            node -> changeWeather());
    if (world.shape.durableShare() > 0) {
      all = new ArrayList<>(all);
      all.addAll(new DiskFaults(world, this).all());
    }
    for (int kinds = timeline.between(2, 9); kinds > 0; kinds--) {
      mix.add(timeline.anyOf(all));
    }
    changeWeather();
  }

  void strike() {
    List<Node> members = liveMembers();
    if (!members.isEmpty()) {
      timeline.anyOf(mix).accept(timeline.chance(0.2) ? members.get(0) : timeline.anyOf(members));
    }
  }

  /** Ends every fault, and starts as many servers as the cluster needs. */
  void heal() {
    List.copyOf(repairs).forEach(this::repair);
    world.network.heal();
    world.machines().forEach(Machine::heal);
    world.membership.heal();
    int needed = world.state().placements().isEmpty() ? world.shape.servers() : 1;
    for (long have = stayingServers(); have < needed; have++) {
      world.start(true);
    }
  }

  /** Whether a run that is not reckless can do without this node for ever. */
  boolean mayLoseForGood(Node node) {
    List<Long> others =
        liveMembers().stream().filter(other -> !other.equals(node)).map(other -> other.id).toList();
    boolean survivable =
        world.state().isQuorum(others)
            && world.state().placements().stream()
                .allMatch(
                    placement ->
                        placement.inSync().stream().anyMatch(copy -> others.contains(copy.node())));
    return (reckless && !others.isEmpty()) || survivable;
  }

  /** A node with a data folder is started again when the run is healed, at the latest. */
  private void crash(Node node) {
    if (node.info().durable() || mayLoseForGood(node)) {
      note(Fault.CRASH, node);
      noteIfMoving(HardCase.CRASH_IN_MID_MOVE);
      node.crash();
    }
  }

  private void restart(Node node) {
    crash(node);
    if (node.stopped()) {
      note(Fault.RESTART, node);
      lasting(node.machine::restart);
    }
  }

  private void freeze(Node node) {
    note(Fault.FREEZE, node);
    if (timeline.chance(0.3)) {
      node.suspend();
    } else {
      node.freeze();
    }
    lasting(node::thaw);
  }

  private void partition(Node node) {
    List<Node> side = new ArrayList<>(List.of(node));
    if (timeline.chance(0.3)) {
      side.add(timeline.anyOf(liveMembers()));
    }
    List<Plane> planes =
        timeline.anyOf(
            List.of(
                List.of(Plane.CONTROL), List.of(Plane.ROWS), List.of(Plane.CONTROL, Plane.ROWS)));
    List<Cut> cuts = new ArrayList<>();
    for (Node inside : side) {
      for (Node outside : world.alive()) {
        for (Plane plane : side.contains(outside) ? List.<Plane>of() : planes) {
          cuts.add(new Cut(plane, inside.id, outside.id));
          cuts.add(new Cut(plane, outside.id, inside.id));
        }
      }
    }
    cut(Fault.PARTITION, cuts);
  }

  private void cutOneLink(Node node) {
    Node other = timeline.anyOf(liveMembers());
    if (!other.equals(node)) {
      cut(
          Fault.ONE_WAY_CUT,
          List.of(new Cut(timeline.chance(0.7) ? Plane.ROWS : Plane.CONTROL, node.id, other.id)));
    }
  }

  private void loseAnswers(Node node) {
    cut(Fault.LOST_ANSWERS, List.of(new Cut(Plane.CLIENTS, node.id, 0)));
  }

  private void cut(Fault fault, List<Cut> cuts) {
    if (cuts.isEmpty()) {
      return;
    }
    note(fault, cuts);
    world.network.cut(cuts);
    lasting(() -> world.network.mend(cuts));
  }

  private void slander(Node victim) {
    for (Node observer : world.alive()) {
      if (!observer.equals(victim) && timeline.chance(0.8)) {
        note(Fault.FALSE_SUSPICION, observer + " suspects " + victim);
        if (observer.coordinating() && victim.running()) {
          world.reached(HardCase.HEALTHY_NODE_SUSPECTED);
        }
        world.membership.slander(observer, victim, true);
        lasting(() -> world.membership.slander(observer, victim, false));
      }
    }
  }

  private void usurp(Node node) {
    if (node.coordinating()) {
      return;
    }
    note(Fault.SECOND_COORDINATOR, node);
    node.usurp(true);
    lasting(() -> node.usurp(false));
  }

  private void squeeze(Node node) {
    note(Fault.FULL_MEMORY, node);
    node.hog.takeAll();
    lasting(node.hog::release);
  }

  private void leave(Node node) {
    if (stayingServers() > (node.info().server() ? 1 : 0)) {
      note(Fault.LEAVE, node);
      noteIfMoving(HardCase.LEAVE_IN_MID_MOVE);
      node.leave();
      if (node.info().durable()) {
        node.machine.retired = timeline.chance(0.3);
        lasting(node.machine::restartOnceStopped);
      }
    }
  }

  private void join() {
    if (world.membership.members().size() < MAX_MEMBERS) {
      noteIfMoving(HardCase.JOIN_IN_MID_MOVE);
      note(Fault.JOIN, world.start(timeline.chance(0.9)));
    }
  }

  private void changeWeather() {
    List<Double> shares = List.of(0.0, 0.0, 0.02, 0.1, 0.2);
    world.network.weather =
        new Weather(
            timeline.anyOf(List.of(3, 20, 60)),
            timeline.anyOf(shares),
            timeline.anyOf(shares),
            timeline.anyOf(shares) / 2);
    world.membership.lag = timeline.anyOf(List.of(0.0, 0.3, 0.7));
    world.trace(world.network.weather::toString);
  }

  /** Some faults outlast a primary's patience with its backups. */
  void lasting(Runnable repair) {
    repairs.add(repair);
    timeline.after(
        timeline.between(50, timeline.chance(0.2) ? 8_000 : 2_000), () -> repair(repair));
  }

  private void repair(Runnable repair) {
    if (repairs.remove(repair)) {
      repair.run();
    }
  }

  void note(Fault fault, Object subject) {
    world.struck.add(fault);
    world.trace(() -> fault + ": " + subject);
  }

  private void noteIfMoving(HardCase hardCase) {
    if (world.state().placements().stream()
        .anyMatch(placement -> !placement.learners().isEmpty())) {
      world.reached(hardCase);
    }
  }

  List<Node> liveMembers() {
    return world.alive();
  }

  private long stayingServers() {
    return liveMembers().stream()
        .filter(node -> node.info().server() && !node.info().leaving())
        .count();
  }
}
