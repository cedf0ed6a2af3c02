package io.psnode.shards.simulator;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The tables and the clients of a run. It works in bursts, which the faults are timed against. */
final class Workload {
  private static final TableDef BALLAST = declaration("ballast", 1_024);
  private static final TableDef COUNTS = declaration("counts", 1);
  private static final TableDef WEIGHTS = declaration("weights", 1);
  private static final TableDef SCRATCH = declaration("scratch", 1);

  /** More than a primary sends before it awaits an answer, so that writes come between chunks. */
  private static final int BALLAST_ROWS = 400;

  private static final int MAX_OPEN_WRITES = 5;

  /** In a random run, clients tick up to this far apart, which makes it several times cheaper. */
  static final int SLOW_TICK_MILLIS = 400;

  private record Declared(TableDef ballast, TableDef counts, TableDef weights, GroupDef group) {}

  final List<Writer> writers = new ArrayList<>();

  private final World world;
  private final Timeline timeline;
  private SyncJob job;
  private int decisionsAsked;
  private int decisionsMade;

  /** Declares the tables, and starts the clients when that is committed. */
  Workload(World world, int writerCount, int ranks, boolean ballast) {
    this(world, writerCount, ranks, ballast, SLOW_TICK_MILLIS);
  }

  private Workload(World world, int writerCount, int ranks, boolean ballast, int tickMillis) {
    this.world = world;
    this.timeline = world.timeline;
    boolean sum = timeline.chance(0.5);
    world.audit.comparesAtCommitsOnly = ballast;
    world.decide(
        draft -> declare(draft, ranks, sum, ballast),
        decided -> {
          Declared declared = decided.value();
          world.audit.countIn(declared.counts());
          for (int id = 1; id <= writerCount; id++) {
            writers.add(new Writer(world, id, decided.version(), tickMillis));
          }
          if (ranks > 0) {
            job =
                new SyncJob(
                    world, declared.group(), declared.weights(), decided.version(), tickMillis);
          }
          if (ballast) {
            long[] keys =
                LongStream.range(0, BALLAST_ROWS).map(row -> world.audit.freshKey(0)).toArray();
            writers.get(0).fill(declared.ballast(), keys);
          }
        });
  }

  /** A workload that is ready for use. */
  static Workload started(World world, int ranks) {
    Workload workload = new Workload(world, 1, ranks, false, SimulatedClient.REAL_TICK_MILLIS);
    world.await("the tables", workload::started);
    world.awaitSettled();
    return workload;
  }

  SyncJob job() {
    return job;
  }

  boolean started() {
    return !writers.isEmpty();
  }

  /**
   * Starts a few writes, and perhaps a sync step or a trainer's death, within the next {@code
   * millis}.
   */
  void burst(int millis) {
    for (int left = timeline.between(1, 3); left > 0; left--) {
      timeline.after(timeline.between(0, millis), this::write);
    }
    if (job != null && job.resting() && timeline.chance(0.4)) {
      int delay = timeline.between(0, millis);
      timeline.after(delay, () -> job.allowSteps(1));
      if (timeline.chance(0.25)) {
        timeline.after(
            delay + timeline.between(0, 2 * world.network.weather.usualMillis()), job::kill);
      }
    } else if (job != null && timeline.chance(0.03)) {
      timeline.after(timeline.between(0, millis), job::kill);
    }
  }

  /** Writes once to each shard, and makes a sync step. */
  void touchEveryShard() {
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      writers.get(0).count(shard);
    }
    if (job != null) {
      job.allowSteps(1);
    }
  }

  /** Asks for a decision that must never be forgotten, and creates or drops a table with it. */
  void administer() {
    String note = "decision " + ++decisionsAsked;
    world.decide(
        draft -> {
          if (draft.notes.put(note, "") == null) {
            Tables.Opened scratch = Tables.declare(draft, SCRATCH);
            if (!scratch.created()) {
              Tables.drop(draft, scratch.table().id());
            }
          }
          return note;
        },
        decided -> {
          decisionsMade++;
          world.history.decided(note, decided.version());
        });
  }

  /** Empty when all work has ended. */
  String whatIsMissing() {
    if (!started() || decisionsMade < decisionsAsked) {
      return "a decision";
    } else if (writers.stream().anyMatch(writer -> writer.openWrites() > 0)) {
      return "answers to writes";
    }
    return job == null || job.resting() ? "" : "a sync step";
  }

  /** Returns how many simulated milliseconds it took. */
  long awaitDone() {
    return world.await(this::whatIsMissing, 20);
  }

  void verify() {
    world.audit.checkAllShards();
    if (job != null) {
      job.verify();
    }
  }

  private void write() {
    Writer writer = started() ? timeline.anyOf(writers) : null;
    if (writer != null && writer.openWrites() < MAX_OPEN_WRITES) {
      int first = timeline.between(0, world.shape.shards() - 1);
      int last = timeline.chance(0.15) ? world.shape.shards() - 1 : first;
      writer.count(IntStream.rangeClosed(first, last).toArray());
    }
  }

  /** A snapshot sends tables in the order of their ids, so the ballast comes first. */
  private static Declared declare(ClusterState.Draft draft, int ranks, boolean sum, boolean heavy) {
    TableDef ballast = heavy ? Tables.declare(draft, BALLAST).table() : null;
    TableDef counts = Tables.declare(draft, COUNTS).table();
    TableDef weights = ranks > 0 ? Tables.declare(draft, WEIGHTS).table() : null;
    GroupDef group = new GroupDef(0, "job", GroupDef.SYNC, ranks, sum, true, 0, -1, 10_000, 0);
    for (int rank = 0; rank < ranks; rank++) {
      group = Groups.join(draft, group, rank, rank + 1L, 0, 0).group().def();
    }
    if (ranks > 0) {
      Groups.addTables(draft, group.id(), 0, 1, List.of(weights.id()));
    }
    return new Declared(ballast, counts, weights, group);
  }

  private static TableDef declaration(String name, int dim) {
    return TableDef.of(
        TableSpec.sparse(name, dim).optimizer(Optimizer.sgd(1)).init(Initializer.zeros()));
  }
}
