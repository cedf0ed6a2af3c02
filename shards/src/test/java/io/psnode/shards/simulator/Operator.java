package io.psnode.shards.simulator;

import io.psnode.shards.placement.RecoveryPlan;
import io.psnode.shards.simulator.Violation.Rule;

/**
 * Runs {@code recover} on a healed cluster that cannot go on by itself, and only for nodes that are
 * gone for good or disks that were damaged. Any other cluster must come to rest without help.
 */
final class Operator {
  /** Long enough for everything that can restart to have done so. */
  private static final long PATIENCE_MILLIS = 8_000;

  private final World world;
  private long nextLookMillis;

  Operator(World world) {
    this.world = world;
    this.nextLookMillis = world.nowMillis() + PATIENCE_MILLIS;
  }

  void look() {
    if (world.nowMillis() < nextLookMillis) {
      return;
    }
    nextLookMillis = world.nowMillis() + 1_000;
    world.membership.heal();
    if (world.alive().stream().noneMatch(node -> node.info().server() && !node.info().leaving())) {
      world.start(true);
    }
    boolean allHere =
        world.machines().stream()
            .allMatch(
                machine ->
                    machine.goneForGood()
                        || (machine.node.up && !world.membership.removed(machine.id)));
    for (Node node : world.alive()) {
      if (allHere && node.members().healthy().size() == world.alive().size()) {
        node.coordinate(
            coordinator -> {
              RecoveryPlan plan = coordinator.planRecovery();
              if (plan != null && !plan.nothingToDo()) {
                agreeTo(plan);
                coordinator.recover(plan);
              }
            });
      }
    }
  }

  private void agreeTo(RecoveryPlan plan) {
    world.trace(() -> "recover: " + plan);
    world.require(
        world.machines().stream().anyMatch(machine -> machine.goneForGood() || machine.damaged()),
        Rule.PROGRESS,
        () -> "every disk is sound and back, yet the cluster needs " + plan);
    world.reached(plan.quorum() ? HardCase.RECOVERED : HardCase.RECOVERED_WITHOUT_A_QUORUM);
    if (!plan.quorum()) {
      world.history.overruled();
    }
    nextLookMillis += 2_000;
  }
}
