package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.placement.Losses;
import io.psnode.shards.placement.Readiness;
import io.psnode.shards.simulator.Network.Cut;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.Event;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Stories of nodes with data folders, with every rule checked as in a random run. */
class RestartScenarioTest {
  private World world;
  private Workload workload;
  private Writer writer;
  private int rounds;

  private void start(Shape shape) {
    world = World.settled(1, shape);
    workload = Workload.started(world, 2);
    writer = workload.writers.get(0);
    work();
    world.timeline.runFor(3_000);
  }

  @AfterEach
  void stop() {
    world.close();
  }

  private void beginWork() {
    workload.touchEveryShard();
    rounds++;
  }

  private long work() {
    beginWork();
    return workload.awaitDone();
  }

  private void assertNothingLostAndNoShardSentWhole() {
    assertNothingLost();
    assertThat(world.audit.snapshotsSent()).isZero();
  }

  private void assertNothingLost() {
    workload.awaitDone();
    world.awaitSettled();
    workload.verify();
    assertThat(writer.failures).isEmpty();
    assertThat(world.state().catalog().losses()).isZero();
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      assertThat(world.audit.total(shard)).isEqualTo(rounds);
    }
  }

  private static void damageTheLogOf(Machine machine) {
    String first =
        machine.disk.list().stream().filter(name -> name.startsWith("log-0")).findFirst().get();
    byte[] bytes = machine.disk.contents(first);
    for (int at = bytes.length / 4; at < bytes.length / 2; at++) {
      bytes[at] = 0;
    }
    machine.disk.overwrite(first, bytes);
    machine.damage();
  }

  @ParameterizedTest
  @ValueSource(strings = {"123", "321", "231", "312"})
  void allProcessesAreKilledInMidWriteAndStartedInAnyOrder(String order) {
    start(Shape.of(3, 8, 2));
    beginWork();
    world.timeline.runFor(4);
    world.alive().forEach(Node::crash);
    for (int i = 0; i < order.length(); i++) {
      world.node(order.charAt(i) - '0').machine.restart();
      world.timeline.runFor(15_000);
    }

    assertNothingLostAndNoShardSentWhole();
    assertThat(world.reached).contains(HardCase.REPEAT_AFTER_A_RESTART);
  }

  @Test
  void aRollingRestartMovesNoShardAndPausesNoCall() {
    start(Shape.of(3, 8, 2));
    for (Machine machine : world.machines()) {
      machine.node.leave();
      while (!machine.node.stopped()) {
        assertThat(work()).isLessThan(1_500);
      }
      work();
      machine.restart();
      Node back = machine.node;
      world.await(() -> Readiness.awaited(back.info(), back.state(), back.members()), 10);
      assertThat(world.state().placements()).allMatch(shard -> shard.inSync().size() == 2);
    }

    assertNothingLostAndNoShardSentWhole();
    assertThat(world.state().events()).noneMatch(Event::alarming);
  }

  @Test
  void aFrozenPrimaryUndoesWhatOnlyItAppliedAndFetchesWhatItMissed() {
    start(Shape.of(3, 8, 2));
    world.network.cut(List.of(new Cut(Plane.ROWS, 2, 1), new Cut(Plane.ROWS, 2, 3)));
    beginWork();
    world.timeline.runFor(50);
    world.node(2).freeze();
    workload.awaitDone();
    world.network.heal();
    world.node(2).thaw();

    assertNothingLostAndNoShardSentWhole();
    assertThat(world.reached).contains(HardCase.DROPPED_BACK, HardCase.CAUGHT_UP_FROM_THE_LOG);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void everyLinkIsDownForAMinute(boolean durable) {
    start(durable ? Shape.of(3, 8, 2) : Shape.of(3, 8, 2).ephemeral());
    List<Cut> cuts = new ArrayList<>();
    for (long from = 1; from <= 3; from++) {
      for (long to : List.of(from % 3 + 1, (from + 1) % 3 + 1)) {
        cuts.addAll(List.of(new Cut(Plane.CONTROL, from, to), new Cut(Plane.ROWS, from, to)));
      }
    }
    world.network.cut(cuts);
    beginWork();
    world.timeline.runFor(60_000);
    assertThat(world.membership.members()).hasSize(3);
    world.network.heal();

    assertNothingLost();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void oneOfTwoMembersIsKilledAndComesBack(int victim) {
    start(Shape.of(2, 4, 2));
    world.node(victim).crash();
    beginWork();
    world.timeline.runFor(120_000);
    world.node(victim).machine.restart();

    assertNothingLostAndNoShardSentWhole();
  }

  @Test
  void anAbsentServersCopiesAreAwaitedAndThenBuiltElsewhere() {
    start(Shape.of(3, 8, 2));
    world.node(3).crash();
    world.timeline.runFor(world.shape.rebuildMillis());
    assertThat(world.audit.snapshotsSent()).isZero();

    assertNothingLost();
    assertThat(world.state().nodes()).hasSize(2);
  }

  @Test
  void aCopyThatWasSparedAPowerCutIsAwaited() {
    start(Shape.of(3, 1, 2));
    Machine cut = world.primary(0).machine;
    Machine spared = world.backup(0).machine;
    work();
    cut.cutPower();
    spared.node.crash();
    cut.restart();
    world.timeline.runFor(120_000);
    assertThat(world.placement(0).restarts()).hasSize(1);
    spared.restart();

    assertNothingLost();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void aServerWithAQuorumOfItsOwnDoesNotSetASparedCopyAsideAfterItsPowerCut(int first) {
    start(Shape.of(2, 4, 2));
    work();
    world.node(first).machine.cutPower();
    world.node(3 - first).crash();
    world.membership.heal();
    world.node(first).machine.restart();
    world.timeline.runFor(30_000);
    world.node(3 - first).machine.restart();

    assertNothingLost();
  }

  @Test
  void aPowerCutToAllCopiesIsOneRollbackThatClientsHearOf() {
    start(Shape.of(3, 8, 2));
    work();
    world.machines().forEach(Machine::cutPower);
    beginWork();
    world.machines().forEach(Machine::restart);
    workload.awaitDone();
    world.awaitSettled();

    assertThat(writer.failures).containsOnly(ErrorCode.ROLLED_BACK).hasSize(8);
    assertThat(world.state().catalog().losses()).isOne();
    assertThat(world.state().notes().get(Losses.LAST_ROLLBACK)).contains("power cut");
    assertThat(world.state().notes().get(Losses.LAST_ROLLBACK_TABLE))
        .isEqualTo(
            ""
                + world.state().catalog().tables().stream()
                    .mapToInt(TableDef::id)
                    .max()
                    .orElseThrow());
    for (int shard = 0; shard < 8; shard++) {
      assertThat(world.audit.total(shard)).isBetween(1f, 2f);
    }
  }

  @Test
  void withFsyncAlwaysAPowerCutToAllCopiesLosesNothing() {
    start(Shape.of(3, 8, 2).withFsyncMillis(0));
    work();
    world.machines().forEach(Machine::cutPower);
    world.machines().forEach(Machine::restart);

    assertNothingLostAndNoShardSentWhole();
  }

  @Test
  void aRebootAfterAnOrderlyStopLosesNothing() {
    start(Shape.of(3, 8, 2));
    work();
    world.alive().forEach(Node::leave);
    world.await("all to stop", () -> world.alive().isEmpty());
    world.machines().forEach(Machine::cutPower);
    world.machines().forEach(Machine::restart);

    assertNothingLost();
  }

  @Test
  void aFolderThatIsPutBackFromABackupWaitsForTheOtherCopy() {
    start(Shape.of(3, 1, 2));
    Machine putBack = world.primary(0).machine;
    Machine spared = world.backup(0).machine;
    Runnable restoreBackup = putBack.disk.backup();
    work();
    List.of(putBack.node, spared.node).forEach(Node::crash);
    restoreBackup.run();
    putBack.restart();
    world.timeline.runFor(120_000);
    spared.restart();

    assertNothingLost();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 5})
  void whatAFolderThatIsRolledBackInPlaceLosesIsReportedByTheOtherCopy(int writesMeanwhile) {
    world = World.settled(1, Shape.of(3, 1, 2));
    workload = Workload.started(world, 0);
    writer = workload.writers.get(0);
    work();
    Machine rolledBack = world.primary(0).machine;
    Machine spared = world.backup(0).machine;
    Runnable rollBack = rolledBack.disk.snapshot();
    for (int i = 0; i < 2; i++) {
      Write doomed = writer.count(0);
      workload.awaitDone();
      doomed.fate = Write.Fate.ROLLED_BACK;
    }
    List.of(rolledBack.node, spared.node).forEach(Node::crash);
    rollBack.run();
    rolledBack.rolledBackInPlace = true;
    rolledBack.restart();
    world.timeline.runFor(10_000);
    for (int i = 0; i < writesMeanwhile; i++) {
      work();
    }
    spared.restart();
    world.awaitSettled();

    assertThat(world.state().catalog().losses()).isOne();
    assertThat(world.state().notes().get(Losses.LAST_ROLLBACK)).contains("shard 0", "rolled back,");
    assertThat(world.placement(0).inSync()).hasSize(2);
    assertThat(world.audit.total(0)).isEqualTo(1 + writesMeanwhile);
  }

  @Test
  void aDamagedCopyIsFetchedFromAnother() {
    start(Shape.of(3, 8, 2));
    work();
    world.alive().forEach(Node::crash);
    damageTheLogOf(world.node(1).machine);
    world.machines().forEach(Machine::restart);

    assertNothingLost();
    assertThat(world.audit.snapshotsSent()).isPositive();
    assertThat(world.node(1).storage.damagedCopies()).isPositive();
    assertThat(world.node(2).storage.damagedCopies()).isZero();
  }

  @Test
  void aDamagedLastCopyFailsItsCallsUntilAnOperatorGivesItUp() {
    start(Shape.of(1, 1, 1));
    work();
    world.node(1).crash();
    damageTheLogOf(world.node(1).machine);
    world.node(1).machine.restart();
    writer.count(0);
    workload.awaitDone();
    assertThat(writer.failures).containsExactly(ErrorCode.SHARD_LOST);
    assertThat(world.state().lostShards()).isEmpty();

    world.node(1).coordinate(coordinator -> coordinator.recover(coordinator.planRecovery()));
    world.awaitSettled();
    assertThat(world.state().lostShards()).containsExactly(0);
  }

  @Test
  void aServerWithAFullDiskStepsAsideAndComesBackWhenThereIsRoom() {
    start(Shape.of(3, 8, 2));
    world.node(2).machine.disk.capacityBytes = 0;
    assertThat(work()).isLessThan(2_500);
    assertThat(Settled.copiesOn(world.state(), 2)).isZero();
    assertThat(world.state().node(2).diskFault()).contains("No space left");
    world.node(2).machine.disk.capacityBytes = 1L << 40;

    assertNothingLostAndNoShardSentWhole();
  }

  @Test
  void aHungDiskHoldsOtherServersUpForSecondsOnly() {
    start(Shape.of(3, 8, 2));
    world.node(1).machine.diskHung = true;
    assertThat(work()).isLessThan(8_000);
    assertThat(work()).isLessThan(1_500);
    world.node(1).machine.diskHung = false;

    assertNothingLostAndNoShardSentWhole();
  }
}
