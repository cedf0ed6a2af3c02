package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.Manifest.Part;
import io.psnode.shards.checkpoint.leader.CheckpointLeader;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.simulator.Network.Cut;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.simulator.RestoredTables.Row;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.WriteFence;
import io.psnode.shards.store.Requests;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@link SimulationTest} runs checkpoints under random faults; these are what it cannot show. */
class CheckpointSimulationTest {
  @Test
  void aSaveThatIgnoresSyncStepsIsCaught() {
    assertThat(
            LongStream.rangeClosed(1, 400)
                .anyMatch(
                    run ->
                        breaks(
                            new Simulation(
                                    run * Simulation.CHECKPOINT_SEEDS, PlantedBug.STEPS_IGNORED)
                                ::run,
                            "SYNC_EXACT")))
        .isTrue();
  }

  @Test
  void aPowerCutJustAfterARestoreTakesNoneOfItsRows() {
    LongStream.rangeClosed(1, 10).forEach(seed -> cutPowerAfterARestore(seed, PlantedBug.NONE));
  }

  @Test
  void aRestoreThatDoesNotSyncIsCaught() {
    assertThat(
            LongStream.rangeClosed(1, 10)
                .anyMatch(
                    seed ->
                        breaks(
                            () -> cutPowerAfterARestore(seed, PlantedBug.LOAD_NOT_SYNCED),
                            "RESTORE_ALL_OR_NOTHING")))
        .isTrue();
  }

  @Test
  void aPowerCutJustAfterACloneTakesNoneOfItsRowsUnlessItSkipsTheSync() {
    LongStream.rangeClosed(1, 10).forEach(seed -> cutPowerAfterAClone(seed, PlantedBug.NONE));
    assertThat(
            LongStream.rangeClosed(1, 10)
                .anyMatch(
                    seed ->
                        breaks(
                            () -> cutPowerAfterAClone(seed, PlantedBug.LOAD_NOT_SYNCED),
                            "CLONE_ALL_OR_NOTHING")))
        .isTrue();
  }

  private static void cutPowerAfterAClone(long seed, PlantedBug bug) {
    Shape shape = Shape.of(2, 2, 2).withFsyncMillis(3_000);
    try (World world = new World(new Timeline(seed), shape, bug, new CheckpointStorage())) {
      Workload workload = Workload.started(world, 0);
      CheckpointJobs jobs = new CheckpointJobs(world, workload);
      world.await("a ready cluster", () -> world.state().ready());
      workload.touchEveryShard();
      workload.awaitDone();

      world.await("the clone", jobs.startAClone(false)::published);
      world.machines().forEach(Machine::cutPower);
      world.machines().forEach(Machine::restart);

      world.await(jobs::whatIsMissing, 100);
      world.awaitSettled();
      jobs.verify();
    }
  }

  /** The writes come after one server's cut and before the other's. Past a second, it cuts anew. */
  @ParameterizedTest
  @CsvSource({"500, false", "3000, true"})
  void aCloneShowsOneInstantThoughAServerIsCutLate(int lateMillis, boolean hasTheWrites) {
    try (World world =
        new World(new Timeline(1), Shape.of(2, 2, 2), PlantedBug.NONE, new CheckpointStorage())) {
      Workload workload = Workload.started(world, 0);
      CheckpointJobs jobs = new CheckpointJobs(world, workload);
      world.await("a ready cluster", () -> world.state().ready());
      world.await("a primary on each server", () -> world.primary(0).id != world.primary(1).id);
      workload.touchEveryShard();
      workload.awaitDone();

      world.checkpoints.orderDelayMillis.put(WorkOrder.Kind.CLONE, lateMillis);
      ClonedTable clone = jobs.startAClone(false);
      world.await("the order to cut", world.checkpoints.orderDelayMillis::isEmpty);
      world.timeline.runFor(150);
      workload.touchEveryShard();
      world.await("the clone", clone::published);
      workload.awaitDone();

      // Each write has a row of its own, beside its shard's total.
      assertThat(List.of(clone.rowsIn(0), clone.rowsIn(1))).containsOnly(hasTheWrites ? 3 : 2);
    }
  }

  /** A failover would give their ticks to other writes, which an export of changes then misses. */
  @Test
  void aSaveWaitsUntilItsWritesAreCommitted() {
    Shape shape = Shape.of(3, 1, 2);
    try (World world =
        new World(new Timeline(1), shape, PlantedBug.NONE, new CheckpointStorage())) {
      Workload workload = Workload.started(world, 0);
      world.await("a ready cluster", () -> world.state().ready());
      world.awaitSettled();
      Supplier<List<Manifest>> saved = saveUntilJustBeforeTheCut(world);
      world.network.cut(List.of(new Cut(Plane.ROWS, world.primary(0).id, world.backup(0).id)));
      workload.touchEveryShard();
      world.timeline.runFor(3_000);
      assertThat(saved.get()).isEmpty();

      world.network.heal();
      world.await("the checkpoint", () -> !saved.get().isEmpty());
      assertThat(saved.get().get(0).shards().get(0).storeId()).isNotEqualTo(Part.UNCOMMITTED);
    }
  }

  @Test
  void aLogThatHangsDoesNotPreventASaveButIsNotedInIt() {
    Shape shape = new Shape(1, 3, 4, 1, 1, 5_000, 7_000, 1, 1_000, 1 << 20, 60_000);
    try (World world =
        new World(new Timeline(1), shape, PlantedBug.NONE, new CheckpointStorage())) {
      Workload workload = Workload.started(world, 0);
      world.await("a ready cluster", () -> world.state().ready());
      world.awaitSettled();
      Supplier<List<Manifest>> saved = saveUntilJustBeforeTheCut(world);
      world.primary(0).machine.diskHung = true;
      workload.touchEveryShard();
      world.await("the checkpoint", () -> !saved.get().isEmpty());
      assertThat(saved.get().get(0).shards().get(0).storeId()).isEqualTo(Part.UNCOMMITTED);
    }
  }

  private static Supplier<List<Manifest>> saveUntilJustBeforeTheCut(World world) {
    world.checkpoints.orderDelayMillis.put(WorkOrder.Kind.WRITE, 3_000);
    Node leader = world.node(CheckpointLeader.of(world.state(), any -> true));
    var request = SaveRequest.automatic(world.checkpoints.takeId(), Namespaces.DEFAULT);
    leader.run(() -> leader.checkpoints.machines.leader().save(request));
    world.timeline.runFor(2_700);
    return () -> world.checkpoints.store(Namespaces.DEFAULT).list().readable();
  }

  /** The server gets its first copy between the orders to measure and to copy. */
  @Test
  void anEphemeralServerThatJoinsARestoreInPlaceDoesNotBreakIt() {
    Timeline timeline = new Timeline(1);
    try (World world =
        new World(timeline, Shape.of(1, 2, 2), PlantedBug.NONE, new CheckpointStorage())) {
      CheckpointJobs jobs = new CheckpointJobs(world, Workload.started(world, 0));
      world.await("a ready cluster", () -> world.state().ready());
      jobs.warmUp();
      world.checkpoints.orderDelayMillis.put(WorkOrder.Kind.MEASURE, 2_000);
      jobs.restoreTheFirst();
      timeline.runFor(100);
      Node joiner = world.startEphemeral();
      timeline.runFor(1_800);
      Node first = world.node(1);
      first.hog.release();
      // Room for the restored tables, but not beside the old ones.
      first.hog.takeAllBut(first.arena.budget() / 16 + 1_400);
      world.await("the order to copy", () -> world.checkpoints.orderedToCopy.contains(joiner.id));
      first.hog.release();
      world.await(jobs::whatIsMissing, 100);
      world.awaitSettled();
      jobs.verify();
    }
  }

  private static boolean breaks(Runnable run, String rule) {
    Throwable failure = catchThrowable(run::run);
    return failure != null && failure.getMessage().contains(rule);
  }

  private static void cutPowerAfterARestore(long seed, PlantedBug bug) {
    Shape shape = Shape.of(2, 2, 2).withFsyncMillis(3_000);
    try (World world = new World(new Timeline(seed), shape, bug, new CheckpointStorage())) {
      CheckpointJobs jobs = new CheckpointJobs(world, Workload.started(world, 0));
      world.await("a ready cluster", () -> world.state().ready());
      jobs.warmUp();
      jobs.restoreTheFirst();
      world.await("the restore", () -> jobs.tables.current().number > 0);

      world.machines().forEach(Machine::cutPower);
      world.machines().forEach(Machine::restart);

      world.await(jobs::whatIsMissing, 100);
      world.awaitSettled();
      jobs.verify();
    }
  }

  @Test
  void aServerThatJoinsDuringTheLastCheckpointLosesNoWrite() {
    List<Joining> runs =
        LongStream.rangeClosed(1, 30).mapToObj(seed -> join(seed, PlantedBug.NONE)).toList();

    assertThat(runs).allSatisfy(run -> assertThat(run.lost()).isEmpty());
    assertThat(runs)
        .as("a hand-over behind the fence")
        .anyMatch(run -> run.fenced() && !run.startedAgain());
    assertThat(runs).as("a start from the last checkpoint").anyMatch(Joining::startedAgain);
  }

  @Test
  void withoutTheFenceSomeAreLost() {
    assertThat(
            LongStream.rangeClosed(1, 30)
                .anyMatch(seed -> !join(seed, PlantedBug.WRITES_NOT_FENCED).lost().isEmpty()))
        .isTrue();
  }

  private record Joining(Set<Row> lost, boolean fenced, boolean startedAgain) {}

  /**
   * Servers without data folders all stop under load, and a new one comes at any moment of that.
   */
  private static Joining join(long seed, PlantedBug bug) {
    Timeline timeline = new Timeline(seed);
    Shape shape = new Shape(timeline.between(1, 2), 1, 9, 2, 2, 600, 1_200, 0, 0, 0, 0);
    try (World world = new World(timeline, shape, bug, new CheckpointStorage())) {
      RestoredTables tables = new RestoredTables(world);
      List<ClusterState> states = new ArrayList<>();
      world.await("a ready cluster", () -> world.state().ready());
      world.history.onCommit(
          (before, after) -> {
            tables.follow(after);
            states.add(after);
          });
      world.decide(RestoredTables::declare);
      for (int millis = 0; millis < 1_400; millis += 40) {
        timeline.after(millis, tables::write);
      }
      timeline.runFor(200);
      world.alive().stream().filter(node -> node.info().server()).forEach(Node::leave);
      timeline.runFor(timeline.between(0, 1_000));
      world.start(true);
      timeline.runFor(2_000);
      // Servers that went before the new one was known are awaited until an operator gives them up.
      Operator operator = new Operator(world);
      world.await(
          () -> {
            operator.look();
            return world.state().ready()
                    && !WriteFence.isUp(world.state())
                    && tables.openWrites() == 0
                ? ""
                : "writes to be taken again";
          },
          200);
      world.awaitSettled();

      // Without the fence nothing is restored unasked, so an operator would restore the latest.
      Set<Row> lost = new HashSet<>(tables.current().acknowledged);
      assertThat(lost).isNotEmpty();
      lost.removeAll(
          world.state().lostShards().isEmpty()
              ? liveRows(world)
              : tables.rowsOf(
                  world.checkpoints.store(Namespaces.DEFAULT).list().latest(List.of()).name()));
      return new Joining(
          lost,
          states.stream().anyMatch(WriteFence::isUp),
          states.stream().anyMatch(state -> !state.ready()));
    }
  }

  private static Set<Row> liveRows(World world) {
    Set<Row> rows = new HashSet<>();
    for (TableDef table : world.state().catalog().tables()) {
      for (int shard = 0; shard < world.shape.shards(); shard++) {
        Requests.scan(world.primary(shard).shards.get(shard).rows(), table)
            .keySet()
            .forEach(key -> rows.add(new Row(table.name(), key)));
      }
    }
    return rows;
  }
}
