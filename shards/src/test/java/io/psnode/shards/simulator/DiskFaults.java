package io.psnode.shards.simulator;

import io.psnode.shards.disk.SimulatedDisk;
import java.util.List;
import java.util.function.Consumer;

/** What goes wrong with disks, and with all machines at once. */
final class DiskFaults {
  private final World world;
  private final Timeline timeline;
  private final Faults faults;

  DiskFaults(World world, Faults faults) {
    this.world = world;
    this.timeline = world.timeline;
    this.faults = faults;
  }

  List<Consumer<Node>> all() {
    return List.of(
        onDisk(this::crashInADiskCall),
        onDisk(this::cutPower),
        onDisk(this::fill),
        onDisk(this::hang),
        onDisk(this::failSyncs),
        onDisk(this::flipABit),
        onDisk(this::loseDisk),
        node -> outage(),
        node -> outage(),
        node -> stopEverything());
  }

  private static Consumer<Node> onDisk(Consumer<Machine> fault) {
    return node -> {
      if (node.machine.disk != null) {
        fault.accept(node.machine);
      }
    };
  }

  private void crashInADiskCall(Machine machine) {
    machine.disk.crashAfter(timeline.between(0, 12));
    faults.lasting(timeline.chance(0.5) ? machine::restart : () -> reboot(machine));
  }

  private void reboot(Machine machine) {
    if (machine.node.stopped()) {
      machine.cutPower();
      machine.restart();
    }
  }

  private void cutPower(Machine machine) {
    faults.note(Fault.POWER_CUT, machine.node);
    machine.cutPower();
    faults.lasting(machine::restart);
  }

  /** All nodes with a data folder die within moments, and come back in any order. */
  void outage() {
    faults.note(Fault.OUTAGE_OF_EVERYTHING, "");
    double powerCuts = timeline.anyOf(List.of(0.0, 0.0, 0.5, 1.0));
    for (Machine machine : world.machines()) {
      if (machine.disk != null && !machine.goneForGood()) {
        if (timeline.chance(powerCuts)) {
          faults.note(Fault.POWER_CUT, machine.node);
          machine.cutPower();
        } else {
          machine.node.crash();
        }
        faults.lasting(machine::restart);
      }
    }
  }

  private void stopEverything() {
    if (world.alive().stream().allMatch(node -> node.info().durable())) {
      faults.note(Fault.STOP_OF_EVERYTHING, "");
      for (Node node : world.alive()) {
        node.leave();
        faults.lasting(node.machine::restartOnceStopped);
      }
    }
  }

  private void fill(Machine machine) {
    faults.note(Fault.FULL_DISK, machine.node);
    SimulatedDisk disk = machine.disk;
    disk.capacityBytes = disk.usedBytes() + timeline.between(0, 600);
    faults.lasting(() -> disk.capacityBytes = 1L << 40);
  }

  private void hang(Machine machine) {
    faults.note(Fault.HUNG_DISK, machine.node);
    machine.diskHung = true;
    faults.lasting(() -> machine.diskHung = false);
  }

  /** A failed sync is final, so the operator restarts the node once the disk is mended. */
  private void failSyncs(Machine machine) {
    faults.note(Fault.FAILED_SYNC, machine.node);
    machine.disk.syncsFail = true;
    faults.lasting(
        () -> {
          machine.disk.syncsFail = false;
          if (!machine.goneForGood()) {
            machine.node.crash();
            machine.restartOnceStopped();
          }
        });
  }

  /** Only a restart finds most damage, so one usually follows. */
  private void flipABit(Machine machine) {
    List<String> files =
        machine.disk.list().stream().filter(name -> !name.equals("node-b")).toList();
    if (machine.disk.flipABitOf(timeline.anyOf(files))) {
      faults.note(Fault.FLIPPED_BIT, machine.node);
      machine.damage();
      if (timeline.chance(0.7)) {
        machine.node.crash();
        faults.lasting(machine::restart);
      }
    }
  }

  private void loseDisk(Machine machine) {
    if (faults.mayLoseForGood(machine.node)) {
      faults.note(Fault.LOST_DISK, machine.node);
      machine.retired = true;
      machine.node.crash();
      if (timeline.chance(0.5)) {
        faults.lasting(machine::restart);
      }
    }
  }
}
