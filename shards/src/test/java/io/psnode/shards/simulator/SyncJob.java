package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.store.Requests;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * The members of a sync group, training one weight in each shard by SGD at rate 1. Every pull must
 * equal a local computation bit for bit, with gradients whose sum depends on their order.
 */
final class SyncJob {
  private static final ByteBuffer NO_SECTIONS = ByteBuffer.allocate(0);
  private static final long WAIT_MILLIS = 1_000;

  private final World world;
  private final GroupDef group;
  private final TableDef table;
  private final long[] keys;
  private final List<Rank> ranks = new ArrayList<>();
  private long stepsAllowed;
  private boolean failed;

  /** Rank r must have been seated as member r + 1. */
  SyncJob(World world, GroupDef group, TableDef table, long version) {
    this.world = world;
    this.group = group;
    this.table = table;
    this.keys = new long[world.shape.shards()];
    for (int shard = 0; shard < keys.length; shard++) {
      keys[shard] = world.audit.freshKey(shard);
    }
    for (int rank = 0; rank < group.size(); rank++) {
      ranks.add(new Rank(rank, new Router(world, version)));
    }
  }

  void allowSteps(int more) {
    stepsAllowed += more;
    ranks.forEach(Rank::resume);
  }

  /** Whether every allowed step has been made and read back, or a shard has been lost. */
  boolean resting() {
    return failed || ranks.stream().noneMatch(rank -> rank.busy);
  }

  /** Checks the weights in every shard. */
  void verify() {
    for (int shard = 0; !failed && !world.audit.rolledBack() && shard < keys.length; shard++) {
      if (!world.audit.lost(shard)) {
        requireWeight(
            shard,
            stepsAllowed,
            Requests.pull(world.primary(shard).shards.get(shard).rows(), table, keys[shard])[0]);
        world.reached(HardCase.SYNC_JOB_FINISHED);
      }
    }
  }

  /** Checks the weights that a checkpoint has. */
  void verify(Map<Long, Float> weights, long steps) {
    for (int shard = 0; shard < keys.length; shard++) {
      requireWeight(shard, steps, weights.getOrDefault(keys[shard], 0f));
    }
  }

  private static float gradient(int rank, long step, int shard) {
    return (rank % 2 == 0 ? 1e4f : -0.37f) / (1 + 3L * rank + step + 7L * shard);
  }

  private void requireWeight(int shard, long steps, float found) {
    float weight = 0;
    for (long step = 0; step < steps; step++) {
      float sum = 0;
      for (int rank = 0; rank < group.size(); rank++) {
        sum += gradient(rank, step, shard);
      }
      weight -= group.sum() ? sum : sum / group.size();
    }
    float expected = weight;
    world.require(
        found == expected,
        Rule.SYNC_EXACT,
        () ->
            "shard "
                + shard
                + " has "
                + found
                + ", not "
                + expected
                + ", after "
                + steps
                + " steps");
  }

  private final class Rank {
    final int rank;
    final Router router;
    long step;
    boolean busy;
    int shardsOpen;

    Rank(int rank, Router router) {
      this.rank = rank;
      this.router = router;
    }

    void resume() {
      if (!busy && step < stepsAllowed) {
        busy = true;
        shardsOpen = keys.length;
        for (int shard = 0; shard < keys.length; shard++) {
          List<ByteBuffer> pieces = new ArrayList<>();
          pieces.add(Requests.push(table, gradient(rank, step, shard), keys[shard]));
          if (world.timeline.chance(0.3)) {
            pieces.add(world.timeline.between(0, 1), NO_SECTIONS);
          }
          new Exchange(this, shard, ShardRequest.Kind.STEP, pieces, answer -> shardDone()).send();
        }
      }
    }

    private void shardDone() {
      if (--shardsOpen > 0) {
        return;
      }
      step++;
      int shard = world.timeline.between(0, keys.length - 1);
      ByteBuffer pull = Requests.section(table, Section.PULL, new long[] {keys[shard]});
      Consumer<Part.Answer> check =
          answer -> {
            requireWeight(shard, step, answer.data().getFloat(0));
            busy = false;
            resume();
          };
      new Exchange(this, shard, ShardRequest.Kind.READ, List.of(pull), check).send();
    }
  }

  /** One rank's pieces for one shard. All are sent again if one is. */
  private final class Exchange {
    final Rank sender;
    final int shard;
    final ShardRequest.Kind kind;
    final long step;
    final List<ByteBuffer> pieces;
    final Consumer<Part.Answer> then;
    final int firstEpoch;
    int attempts;
    boolean done;

    Exchange(
        Rank sender,
        int shard,
        ShardRequest.Kind kind,
        List<ByteBuffer> pieces,
        Consumer<Part.Answer> then) {
      this.sender = sender;
      this.shard = shard;
      this.kind = kind;
      this.step = sender.step;
      this.pieces = pieces;
      this.then = then;
      this.firstEpoch = sender.router.epoch(shard);
    }

    void send() {
      int attempt = ++attempts;
      Router router = sender.router;
      if (kind == ShardRequest.Kind.STEP && firstEpoch > 0 && router.epoch(shard) > firstEpoch) {
        world.reached(HardCase.STEP_RESENT_TO_A_NEW_PRIMARY);
      }
      Caller caller = new Caller(0, 0, 0, group.id(), sender.rank, sender.rank + 1L, WAIT_MILLIS);
      for (int piece = 0; piece < pieces.size(); piece++) {
        boolean last = piece == pieces.size() - 1;
        router.send(
            new Part(shard, router.version(), caller, kind, step, piece, last, pieces.get(piece)),
            answer -> hear(attempt, answer));
      }
      world.timeline.after(world.timeline.between(500, 1_500), () -> resend(attempt));
    }

    private void resend(int after) {
      if (attempts == after && !done && !failed) {
        sender.router.fetchLayout();
        send();
      }
    }

    private void hear(int attempt, Part.Answer answer) {
      ErrorCode code = answer.verdict().refusal();
      if (done || failed) {
        return;
      }
      if (code == null) {
        done = true;
        then.accept(answer);
      } else if (code == ErrorCode.RETRY || code == ErrorCode.WAITING) {
        world.timeline.after(Math.min(500, 30L * attempt), () -> resend(attempt));
      } else if (code == ErrorCode.FULL) {
        world.reached(HardCase.STEP_REFUSED);
      } else {
        failed = true;
        world.require(
            world.audit.explains(code, shard),
            Rule.PROPER_ANSWERS,
            () -> "rank " + sender.rank + " got " + answer.verdict());
      }
    }
  }
}
