package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.leader.CheckpointLeader;
import io.psnode.shards.checkpoint.leader.CheckpointLeader.JobStatus;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.WriteFence;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/**
 * Clients that save all tables, make {@link ClonedTable}s and restore the {@link RestoredTables}
 * while the {@link Workload} goes on, and the rules for what they are told. The audit of the
 * workload's tables shows that a restore harms no other.
 */
final class CheckpointJobs {
  private static final int MAX_OPEN_JOBS = 2;

  final RestoredTables tables;

  private final World world;
  private final Timeline timeline;
  private final Workload workload;
  private final List<String> saved = new ArrayList<>();
  private final List<Restore> restores = new ArrayList<>();
  private final List<ClonedTable> clones = new ArrayList<>();
  private Faults faults;
  private boolean declared;
  private boolean startedAgain;
  private int openJobs;

  CheckpointJobs(World world, Workload workload) {
    this.world = world;
    this.timeline = world.timeline;
    this.workload = workload;
    this.tables = new RestoredTables(world);
    world.history.onCommit(this::committed);
    world.decide(RestoredTables::declare, decided -> declared = true);
  }

  /** Takes a first checkpoint in calm weather, so that the faults have a restore to strike. */
  void warmUp() {
    world.await("the tables to restore", () -> declared);
    writeSome();
    timeline.runFor(100);
    new Save().start();
    world.await(this::whatIsMissing, 50);
  }

  /** From now on, faults also follow the decisions of a restore closely. */
  void expect(Faults coming) {
    faults = coming;
  }

  /** Starts a few writes, and perhaps a job. */
  void burst() {
    if (!declared || !workload.started() || unjudgeable()) {
      return;
    }
    writeSome();
    if (openJobs < MAX_OPEN_JOBS && timeline.chance(0.7)) {
      if (saved.isEmpty() || timeline.chance(0.4)) {
        // A step that is under way when the shards are cut is the hard case.
        timeline.after(timeline.between(0, 150), () -> workload.burst(60));
        new Save().start();
      } else {
        new Restore(timeline.anyOf(saved)).start();
      }
    }
    if (openJobs <= MAX_OPEN_JOBS && timeline.chance(0.3)) {
      timeline.after(timeline.between(0, 300), () -> workload.burst(100));
      startAClone(workload.job() != null && timeline.chance(0.6));
    }
  }

  ClonedTable startAClone(boolean ofWeights) {
    Clone job = new Clone(ofWeights);
    job.start();
    return job.table;
  }

  void restoreTheFirst() {
    new Restore(saved.get(0)).start();
  }

  private void writeSome() {
    for (int left = timeline.between(2, 6); left > 0; left--) {
      timeline.after(timeline.between(0, 80), tables::write);
    }
  }

  void heal() {
    faults = null;
    world.checkpoints.unreachable = false;
    world.alive().forEach(node -> node.hog.release());
  }

  /** An operator's recovery, or a new start from the latest checkpoint, may undo any decision. */
  boolean unjudgeable() {
    return world.history.wasOverruled() || startedAgain;
  }

  /** Empty when all work has ended, and has left nothing behind. */
  String whatIsMissing() {
    ClusterState state = world.state();
    if (!state.ready() || WriteFence.isUp(state)) {
      return "a cluster that takes writes";
    } else if (!state.catalog().staged().isEmpty() || !state.catalog().freed().isEmpty()) {
      return "the end of a restore";
    } else if (unjudgeable()) {
      return "";
    } else if (!declared || openJobs > 0 || tables.openWrites() > 0) {
      return "answers to saves, restores and their tables' writes";
    }
    for (Node node : world.alive()) {
      if (world.checkpoints.hasStaged(node.id)
          || node.arena.newRowsLimit() != Arena.newRowsLimit(node.arena.budget())) {
        return "the disk and the memory that a restore held on " + node;
      }
    }
    return "";
  }

  void verify() {
    if (!unjudgeable()) {
      tables.verify();
      clones.forEach(ClonedTable::verify);
    }
  }

  private void committed(ClusterState before, ClusterState after) {
    startedAgain |= before.ready() && !after.ready();
    boolean swapped = false;
    CheckpointNotes.PendingRestore pending = CheckpointNotes.pending(after);
    for (Restore restore : unjudgeable() ? List.<Restore>of() : restores) {
      var outcome = CheckpointNotes.outcome(after.notes(), restore.id);
      if (pending != null && pending.request().requestId() == restore.id) {
        restore.freed();
      } else if (outcome != null && outcome.code() == 0 && !restore.swapped) {
        restore.swapped();
        swapped = true;
      }
    }
    if (!swapped && !unjudgeable() && after.catalog().losses() == before.catalog().losses()) {
      for (String name : RestoredTables.NAMES) {
        TableDef old = before.catalog().named(Namespaces.DEFAULT, name);
        world.require(
            old == null || old.equals(after.catalog().named(Namespaces.DEFAULT, name)),
            Rule.RESTORE_ALL_OR_NOTHING,
            () -> old + " was replaced, and not by a new restore");
      }
    }
    tables.follow(after);
    if (!unjudgeable()) {
      clones.forEach(clone -> clone.follow(after));
    }
    if (faults != null && !before.catalog().equals(after.catalog()) && timeline.chance(0.3)) {
      timeline.after(
          timeline.between(0, 3 * world.network.weather.usualMillis() + 40), this::strike);
    }
  }

  private void strike() {
    if (faults != null && world.shape.durableShare() > 0 && timeline.chance(0.4)) {
      new DiskFaults(world, faults).outage();
    } else if (faults != null) {
      faults.strike();
    }
  }

  private void cutAllPower() {
    for (Node node : faults == null ? List.<Node>of() : world.alive()) {
      if (node.info().durable()) {
        faults.note(Fault.POWER_CUT, node);
        node.machine.cutPower();
        faults.lasting(node.machine::restart);
      }
    }
  }

  /** Asks any node, again and again, until it is done or has a final refusal. */
  private abstract class Job {
    final long id = world.checkpoints.takeId();
    private boolean answered;

    abstract CompletableFuture<JobStatus> ask(CheckpointLeader leader);

    abstract void done(Manifest checkpoint);

    abstract void refused(Refusal refusal);

    void start() {
      openJobs++;
      send();
    }

    private void send() {
      if (answered) {
        return;
      }
      timeline.after(timeline.between(300, 1_500), this::send);
      List<Node> alive = world.alive();
      if (!alive.isEmpty()) {
        Node asked = timeline.anyOf(alive);
        world.network.send(Plane.CLIENTS, 0, asked.id, () -> asked.run(() -> forward(asked)));
      }
    }

    private void forward(Node asked) {
      long leader = CheckpointLeader.of(asked.state(), asked.members()::healthy);
      asked
          .checkpoints
          .call(leader, callee -> ask(callee.checkpoints.machines.leader()))
          .whenComplete(
              (status, failure) ->
                  world.network.send(
                      Plane.CLIENTS,
                      asked.id,
                      0,
                      () -> hear(status, failure == null ? null : Refusal.of(failure))));
    }

    private void hear(JobStatus status, Refusal refusal) {
      boolean isFinal = refusal != null ? refusal.code() != ErrorCode.RETRY : status.done();
      if (answered || !isFinal) {
        return;
      }
      world.trace(() -> "job " + id + " ends with " + (refusal != null ? refusal : status));
      answered = true;
      openJobs--;
      if (unjudgeable()) {
        return;
      }
      if (refusal == null) {
        done(status.checkpoint());
      } else {
        refused(refusal);
      }
    }
  }

  private final class Save extends Job {
    final SaveRequest request =
        new SaveRequest(id, Namespaces.DEFAULT, null, List.of(), timeline.chance(0.5), "", false);
    final List<Write> counted = world.audit.acknowledged();
    final RestoredTables.Generation generation = tables.current();
    final Set<RestoredTables.Row> written = Set.copyOf(generation.acknowledged);

    @Override
    CompletableFuture<JobStatus> ask(CheckpointLeader leader) {
      return leader.save(request);
    }

    @Override
    void done(Manifest checkpoint) {
      world.reached(checkpoint.base() == null ? HardCase.SAVED : HardCase.SAVED_AN_INCREMENT);
      saved.add(checkpoint.name());
      if (world.audit.rolledBack()) {
        return;
      }
      Map<Long, Float> counts = world.checkpoints.rowsOf(checkpoint.name(), "counts");
      for (Write write : counted) {
        require(counts.getOrDefault(write.key, 0f) == 1, checkpoint, write);
      }
      RestoredTables.Generation cut =
          tables.generationOf(checkpoint.pick(RestoredTables.NAMES).get(0));
      Set<RestoredTables.Row> rows = tables.rowsOf(checkpoint.name());
      require(cut.number >= generation.number, checkpoint, "the last restore");
      require(rows.containsAll(cut.restored), checkpoint, "restored rows");
      require(cut.number > generation.number || rows.containsAll(written), checkpoint, "a write");
      Long step = checkpoint.training().groupSteps().get("job");
      if (step != null && checkpoint.training().tornSteps() == null) {
        workload.job().verify(world.checkpoints.rowsOf(checkpoint.name(), "weights"), step);
        world.reached(HardCase.SAVED_BETWEEN_STEPS);
      }
    }

    private void require(boolean held, Manifest checkpoint, Object what) {
      world.require(held, Rule.CHECKPOINT_COMPLETE, () -> checkpoint.name() + " lacks " + what);
    }

    @Override
    void refused(Refusal refusal) {
      boolean expected =
          refusal.code() == ErrorCode.FAILED
              || world.audit.explains(refusal.code(), 0)
              || refusal.code() == ErrorCode.SHARD_LOST;
      world.require(expected, Rule.PROPER_ANSWERS, () -> "a save got " + refusal);
    }
  }

  private final class Clone extends Job {
    final ClonedTable table;
    final List<Node> squeezed = new ArrayList<>();

    Clone(boolean ofWeights) {
      table = new ClonedTable(world, workload, id, ofWeights);
      clones.add(table);
      if (faults != null && openJobs == 0 && timeline.chance(0.3)) {
        squeezed.addAll(world.alive());
        squeezed.forEach(node -> node.hog.takeAllBut(node.arena.budget() / 16));
      }
    }

    @Override
    CompletableFuture<JobStatus> ask(CheckpointLeader leader) {
      return leader.clone(table.request);
    }

    @Override
    void done(Manifest none) {
      squeezed.forEach(node -> node.hog.release());
      table.reported();
      if (faults != null && timeline.chance(0.1)) {
        cutAllPower();
      }
    }

    @Override
    void refused(Refusal refusal) {
      squeezed.forEach(node -> node.hog.release());
      table.refused(refusal);
    }
  }

  private final class Restore extends Job {
    final RestoreRequest request;
    final List<Node> squeezed = new ArrayList<>();
    final long startMillis = world.nowMillis();
    boolean freed;
    boolean swapped;
    boolean refused;

    Restore(String checkpoint) {
      request = new RestoreRequest(id, Namespaces.DEFAULT, checkpoint, RestoredTables.NAMES);
      restores.add(this);
      // With this little room for new rows, the tables do not fit twice.
      for (Node node : timeline.chance(0.7) ? world.alive() : List.<Node>of()) {
        node.hog.takeAllBut(node.arena.budget() / 16 + timeline.between(0, 300));
        squeezed.add(node);
      }
    }

    @Override
    CompletableFuture<JobStatus> ask(CheckpointLeader leader) {
      return leader.restore(request);
    }

    void freed() {
      requireNotRefused();
      if (!freed && faults != null && timeline.chance(0.8)) {
        // The store comes back with the swap or, if the restore needs it, with the healing.
        world.checkpoints.unreachable = true;
      }
      freed = true;
    }

    void swapped() {
      requireNotRefused();
      swapped = true;
      world.reached(freed ? HardCase.RESTORED_IN_PLACE : HardCase.RESTORED_BESIDE);
      if (freed && world.checkpoints.unreachable) {
        world.reached(HardCase.RESTORED_WITHOUT_THE_STORE);
        world.checkpoints.unreachable = false;
      }
      if (freed && world.alive().stream().allMatch(node -> node.startMillis > startMillis)) {
        world.reached(HardCase.RESTORE_FINISHED_AFTER_AN_OUTAGE);
      }
      tables.restored(request.name());
      if (faults != null && timeline.chance(0.1)) {
        timeline.after(timeline.between(0, 30), CheckpointJobs.this::cutAllPower);
      }
    }

    private void requireNotRefused() {
      world.require(
          !refused,
          Rule.REFUSED_RESTORE_CHANGES_NOTHING,
          () -> request + " goes on after its refusal");
    }

    @Override
    void done(Manifest checkpoint) {
      squeezed.forEach(node -> node.hog.release());
      world.require(
          swapped, Rule.RESTORE_ALL_OR_NOTHING, () -> request + " was reported, and never made");
    }

    @Override
    void refused(Refusal refusal) {
      squeezed.forEach(node -> node.hog.release());
      refused = true;
      world.reached(HardCase.RESTORE_REFUSED);
      // A restore that has freed its tables ends only by giving way to a later one.
      world.require(
          !swapped && (!freed || refusal.code() == ErrorCode.CONFLICT),
          Rule.REFUSED_RESTORE_CHANGES_NOTHING,
          () -> request + " changed tables, and got " + refusal);
    }
  }
}
