package io.psnode.shards.simulator;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.group.StepCatchUp;
import io.psnode.client.internal.rows.FrameSizes;
import io.psnode.client.internal.rows.RowCall;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.shards.groups.Groups;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.store.Requests;
import io.psnode.transport.GroupCalls.Seat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The trainers of a strict sync group, which die and start again. They train a weight in each
 * shard, and a second in the first, by SGD at rate 1. Every pull must equal a local computation bit
 * for bit, with gradients that depend on all pulled weights, and whose sum depends on their order.
 */
final class SyncJob {
  /** Puts each key in a part of its own, and each part in a frame of its own. */
  private static final FrameSizes TINY = new FrameSizes(40, 1, 1);

  private final World world;
  private final Timeline timeline;
  private final GroupDef group;
  private final TableDef table;
  private final int tickMillis;
  private final FrameSizes sizes;
  private final long[] keys;

  /** By step: the weights before it. */
  private final List<float[]> expected = new ArrayList<>();

  /** By rank: its latest process. */
  private final List<Trainer> trainers = new ArrayList<>();

  private long membersStarted;
  private long stepsAllowed;
  private boolean failed;

  /** Rank r must have been seated as member r + 1. */
  SyncJob(World world, GroupDef group, TableDef table, long version, int tickMillis) {
    this.world = world;
    this.timeline = world.timeline;
    this.group = group;
    this.table = table;
    this.tickMillis = tickMillis;
    this.sizes = timeline.chance(0.3) ? TINY : FrameSizes.USUAL;
    int shards = world.shape.shards();
    this.keys =
        IntStream.rangeClosed(0, shards)
            .mapToLong(at -> world.audit.freshKey(at % shards))
            .toArray();
    expected.add(new float[keys.length]);
    for (int rank = 0; rank < group.size(); rank++) {
      trainers.add(new Trainer(rank));
      trainers.get(rank).begin(version);
    }
  }

  void allowSteps(int more) {
    stepsAllowed += more;
    trainers.forEach(Trainer::proceed);
  }

  /** Kills a rank, or sometimes all. Each is started again a little later. */
  void kill() {
    for (Trainer trainer :
        timeline.chance(0.2) ? List.copyOf(trainers) : List.of(timeline.anyOf(trainers))) {
      trainer.die();
    }
  }

  /** Whether every allowed step has been made and read back, or a shard has been lost. */
  boolean resting() {
    return failed || trainers.stream().noneMatch(trainer -> trainer.busy || trainer.dead);
  }

  /** Checks the weights in every shard. */
  void verify() {
    for (int at = 0; !failed && !world.audit.rolledBack() && at < keys.length; at++) {
      int shard = at % world.shape.shards();
      if (!world.audit.lost(shard)) {
        float found =
            Requests.pull(world.primary(shard).shards.get(shard).rows(), table, keys[at])[0];
        requireWeight(at, stepsAllowed, found);
        world.reached(HardCase.SYNC_JOB_FINISHED);
      }
    }
  }

  /** Checks the weights that a checkpoint has. */
  void verify(Map<Long, Float> weights, long steps) {
    for (int at = 0; at < keys.length; at++) {
      requireWeight(at, steps, weights.getOrDefault(keys[at], 0f));
    }
  }

  private static float[] gradients(int rank, long step, float[] weights) {
    float all = 0;
    for (float weight : weights) {
      all += weight;
    }
    float[] gradients = new float[weights.length];
    for (int at = 0; at < weights.length; at++) {
      gradients[at] = (rank % 2 == 0 ? 1e4f : -0.37f) / (1 + 3L * rank + step + 7L * at) + all / 32;
    }
    return gradients;
  }

  private float[] weightsBefore(long step) {
    while (expected.size() <= step) {
      float[] before = expected.get(expected.size() - 1);
      float[] after = new float[keys.length];
      for (int at = 0; at < keys.length; at++) {
        float sum = 0;
        for (int rank = 0; rank < group.size(); rank++) {
          sum += gradients(rank, expected.size() - 1, before)[at];
        }
        after[at] = before[at] - (group.sum() ? sum : sum / group.size());
      }
      expected.add(after);
    }
    return expected.get((int) step);
  }

  private void requireWeight(int at, long steps, float found) {
    float weight = weightsBefore(steps)[at];
    world.require(
        found == weight,
        Rule.SYNC_EXACT,
        () ->
            "key "
                + keys[at]
                + " has "
                + found
                + ", not "
                + weight
                + ", after "
                + steps
                + " steps");
  }

  private void fail(boolean explained, String what) {
    world.require(explained, Rule.PROPER_ANSWERS, () -> what);
    failed = true;
    trainers.stream()
        .filter(trainer -> trainer.client != null)
        .forEach(trainer -> trainer.client.die());
  }

  /** One process that holds a rank, from its start to its death. */
  private final class Trainer {
    final int rank;
    final Seat seat;
    SimulatedClient client;
    StepCatchUp catchUp;
    long step = -1;

    /** What it has pulled for its step, if it has. */
    float[] weights;

    boolean busy = true;
    boolean dead;

    Trainer(int rank) {
      this.rank = rank;
      this.seat = new Seat(group.id(), rank, ++membersStarted);
    }

    void begin(long version) {
      client = new SimulatedClient(world, seat.member(), version, sizes, tickMillis);
      client.whenConnected(
          () -> {
            catchUp =
                new StepCatchUp(
                    client.calls,
                    seat,
                    world.bug != PlantedBug.TORN_STEP_SKIPPED,
                    client.noDeadline());
            catchUp();
          });
    }

    private void catchUp() {
      RowCall call = catchUp.next();
      if (call == null) {
        step = catchUp.step();
        busy = false;
        proceed();
        return;
      }
      run(
          call,
          () -> {
            if (Arrays.stream(call.values()).distinct().count() > 1) {
              world.reached(HardCase.TORN_STEP_REPEATED);
            }
            catchUp();
          });
    }

    void proceed() {
      if (busy || dead || failed || step >= stepsAllowed) {
        return;
      }
      busy = true;
      float[] pulled = new float[keys.length];
      List<TableOperation> batch = new ArrayList<>();
      boolean pushes = weights != null;
      if (pushes) {
        batch.add(
            SimulatedClient.operation(table, Section.PUSH, keys, gradients(rank, step, weights)));
      }
      batch.add(SimulatedClient.operation(table, Section.PULL, keys, pulled));
      int epochs = epochs();
      run(
          client.calls.batch(batch, new StepContext(seat, true, step, pushes), client.noDeadline()),
          () -> {
            if (pushes && epochs() > epochs) {
              world.reached(HardCase.STEP_RESENT_TO_A_NEW_PRIMARY);
            }
            step += pushes ? 1 : 0;
            for (int at = 0; at < keys.length; at++) {
              requireWeight(at, step, pulled[at]);
            }
            weights = pulled;
            busy = false;
            proceed();
          });
    }

    private int epochs() {
      return IntStream.range(0, client.nodes.shardCount()).map(client.nodes::epoch).sum();
    }

    private void run(RowCall call, Runnable then) {
      client.run(
          call, failure -> (failure == null ? then : (Runnable) () -> refused(failure)).run());
    }

    private void refused(PsException failure) {
      ErrorCode code = SimulatedClient.codeOf(failure);
      if (code == ErrorCode.FULL) {
        world.reached(HardCase.STEP_REFUSED);
        timeline.after(
            timeline.between(100, 1_000),
            () -> {
              busy = false;
              proceed();
            });
      } else {
        fail(
            IntStream.range(0, world.shape.shards())
                .anyMatch(shard -> world.audit.explains(code, shard)),
            "rank " + rank + " got " + failure);
      }
    }

    void die() {
      if (dead || failed) {
        return;
      }
      dead = true;
      world.struck.add(Fault.TRAINER_DEATH);
      world.trace(() -> "rank " + rank + " dies at step " + step);
      if (client != null) {
        client.die();
      }
      // Its lease runs out, and its replacement joins as soon as it may.
      timeline.after(
          timeline.between(0, 600),
          () ->
              world.decide(
                  draft -> Groups.leave(draft, group.id(), rank, seat.member(), 0, false, 0),
                  left -> timeline.after(timeline.between(0, 300), this::replace)));
    }

    private void replace() {
      Trainer next = new Trainer(rank);
      trainers.set(rank, next);
      askForSeat(next);
    }

    private void askForSeat(Trainer next) {
      world.decide(
          next::join,
          joined -> {
            if (next.dead || failed) {
              return;
            }
            if (joined.value() == group.id()) {
              next.begin(joined.version());
            } else if (joined.value() == 0 && !world.audit.rolledBack()) {
              // A coordinator that has just thawed takes the seat for held, and says to retry.
              timeline.after(300, () -> askForSeat(next));
            } else {
              fail(world.audit.rolledBack(), "rank " + rank + " did not get its group back");
            }
          });
    }

    /** Returns the id of the group that it is in now, or 0. */
    private int join(ClusterState.Draft draft) {
      if (dead || failed) {
        return 0;
      }
      if (draft.groups.stream().noneMatch(Group::anyActive)) {
        world.reached(HardCase.GROUP_RESUMED_WITHOUT_MEMBERS);
      }
      try {
        return Groups.join(draft, group, rank, seat.member(), 0, 0).group().def().id();
      } catch (Refusal heldAgainAfterARecovery) {
        return 0;
      }
    }
  }
}
