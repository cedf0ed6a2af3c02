package io.psnode.shards.simulator;

import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.function.Consumer;

/** One random run: faults strike a working cluster, and then everything is healed. */
final class Simulation {
  /** One seed in so many also saves and restores. */
  static final int CHECKPOINT_SEEDS = 5;

  /** One seed in so many also follows a change stream. */
  private static final int STREAM_SEEDS = 3;

  final World world;

  private final long seed;
  private final Timeline timeline;
  private Workload workload;
  private CheckpointJobs jobs;
  private ChangeFollower follower;
  private Faults faults;
  private boolean stormy = true;

  Simulation(long seed, PlantedBug bug) {
    this.seed = seed;
    timeline = new Timeline(seed);
    world =
        new World(
            timeline,
            Shape.random(timeline),
            bug,
            seed % CHECKPOINT_SEEDS == 0 ? new CheckpointStorage() : null);
  }

  /** Throws an error that says how to replay the run, with what went wrong as its cause. */
  void run() {
    try (world) {
      world.trace(world.shape::toString);
      int ranks = timeline.anyOf(List.of(0, 0, 0, 1, 2, 3));
      workload = new Workload(world, timeline.between(1, 3), ranks, timeline.chance(0.02));
      jobs = world.checkpoints == null ? null : new CheckpointJobs(world, workload);
      follower = seed % STREAM_SEEDS == 0 ? new ChangeFollower(world) : null;
      // Most runs spend their faults on a cluster that has formed.
      if (timeline.chance(0.9)) {
        world.await(() -> workload.started() && world.state().ready() ? "" : "a cluster", 100);
        withJobs(CheckpointJobs::warmUp);
        workload.burst(10);
      }
      storm();
      heal();
    } catch (Violation | RuntimeException failure) {
      String bug = world.bug == PlantedBug.NONE ? "" : " " + world.bug;
      throw new AssertionError(
          "seed " + seed + ": " + failure + "\n  replay: bench/simulate " + seed + " 1" + bug,
          failure);
    }
  }

  private void withJobs(Consumer<CheckpointJobs> action) {
    if (jobs != null) {
      action.accept(jobs);
    }
  }

  private void followChanges(int millis) {
    for (int left = follower == null ? 0 : 2; left > 0; left--) {
      follower.burst(millis);
    }
  }

  private void storm() {
    faults = new Faults(world);
    withJobs(own -> own.expect(faults));
    world.history.onCommit(this::workThroughChanges);
    for (int left = timeline.between(2, 9); left > 0; left--) {
      for (Writer writer : workload.writers) {
        writer.impatience = 0.02;
        writer.deafness = 0.3;
      }
      workload.burst(60);
      followChanges(60);
      withJobs(CheckpointJobs::burst);
      if (timeline.chance(0.15)) {
        workload.administer();
      }
      timeline.runFor(timeline.between(0, 60));
      faults.strike();
      followChanges(30);
      timeline.runFor(timeline.between(0, 1_500));
    }
    timeline.runFor(timeline.between(0, 2_000));
    stormy = false;
  }

  /** The moments after a change of placement or voters are where the protocol can go wrong. */
  private void workThroughChanges(ClusterState before, ClusterState after) {
    boolean moved = !before.placements().equals(after.placements());
    if (stormy && moved) {
      workload.burst(3 * world.network.weather.usualMillis());
      if (timeline.chance(0.4)) {
        world.network.echo();
      }
      if (workload.started()) {
        timeline.after(timeline.between(0, 200), timeline.anyOf(workload.writers)::insist);
      }
    }
    if (stormy && (moved || !after.formerVoters().isEmpty()) && timeline.chance(0.15)) {
      timeline.after(
          timeline.between(0, 3 * world.network.weather.usualMillis()),
          () -> {
            if (stormy) {
              faults.strike();
            }
          });
    }
  }

  private void heal() {
    world.trace(() -> "healing");
    withJobs(CheckpointJobs::heal);
    faults.heal();
    workload.writers.forEach(Writer::heal);
    if (awaitRest()) {
      workload.touchEveryShard();
      if (awaitRest()) {
        workload.verify();
        withJobs(CheckpointJobs::verify);
        if (follower != null) {
          follower.verify();
        }
        world.reached(HardCase.HEALED);
      }
    }
  }

  /** Returns false if an operator's recovery has left no table to check. */
  private boolean awaitRest() {
    Operator operator = new Operator(world);
    world.await(
        () -> {
          operator.look();
          return world.audit.tableForgotten() ? "" : whatIsMissing();
        },
        200);
    return !world.audit.tableForgotten();
  }

  private String whatIsMissing() {
    String missing = workload.whatIsMissing();
    if (missing.isEmpty() && jobs != null) {
      missing = jobs.whatIsMissing();
    }
    if (missing.isEmpty()
        && world.membership.members().stream().anyMatch(node -> node.openRequests() > 0)) {
      return "answers to requests that their clients have given up";
    }
    return missing.isEmpty() ? Settled.whatIsMissing(world) : missing;
  }
}
