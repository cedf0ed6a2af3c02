package io.psnode.actors.node;

import io.psnode.actors.control.NodeContext;
import io.psnode.shards.placement.Drain;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Delivers ticks to the {@link Drain} of a stopping node, and takes its last checkpoint. */
final class DrainActor {
  private static final Logger LOG = LoggerFactory.getLogger(DrainActor.class);

  /** How long a node with a data folder waits for a last checkpoint that cannot be taken. */
  private static final int MAX_BLOCKED_TICKS = 3_000 / Replica.TICK_MILLIS;

  enum Signal {
    TICK,
    SAVED
  }

  private final NodeInfo self;
  private final NodeContext node;
  private final Supplier<CompletionStage<Void>> lastCheckpoint;
  private final CompletableFuture<Void> done;
  private final Drain drain;
  private boolean saving;
  private int blockedTicks;

  private DrainActor(
      NodeInfo self,
      NodeContext node,
      Supplier<CompletionStage<Void>> lastCheckpoint,
      CompletableFuture<Void> done) {
    this.self = self;
    this.node = node;
    this.lastCheckpoint = lastCheckpoint;
    this.done = done;
    this.drain = new Drain(self);
  }

  /** {@code done} completes once the node may go, and fails if its last checkpoint does. */
  static Behavior<Signal> create(
      NodeInfo self,
      NodeContext node,
      Supplier<CompletionStage<Void>> lastCheckpoint,
      CompletableFuture<Void> done) {
    DrainActor actor = new DrainActor(self, node, lastCheckpoint, done);
    return Behaviors.withTimers(
        timers -> {
          timers.startTimerWithFixedDelay(
              Signal.TICK, Duration.ZERO, Duration.ofMillis(Replica.TICK_MILLIS));
          return Behaviors.receive(
              (context, signal) -> {
                actor.advance(signal, context.getSelf());
                return done.isDone() ? Behaviors.stopped() : Behaviors.same();
              });
        });
  }

  private void advance(Signal signal, ActorRef<Signal> actor) {
    if (signal == Signal.SAVED) {
      drain.saved();
      saving = false;
    }
    Drain.Stage stage = drain.tick(node.state(), node.members());
    if (stage == Drain.Stage.DONE) {
      done.complete(null);
    } else if (stage == Drain.Stage.SAVING && !saving) {
      saving = true;
      CompletableFuture.completedFuture(true)
          .thenCompose(begun -> lastCheckpoint.get())
          .whenComplete(
              (saved, failure) -> {
                if (failure == null) {
                  actor.tell(Signal.SAVED);
                } else {
                  done.completeExceptionally(failure);
                }
              });
    } else if (stage == Drain.Stage.SAVING && self.durable()) {
      blockedTicks = canSave(node.state(), node.members()) ? 0 : blockedTicks + 1;
      if (blockedTicks > MAX_BLOCKED_TICKS) {
        LOG.warn("Too few nodes are left for a last checkpoint. The rows stay in the data folders");
        done.complete(null);
      }
    }
  }

  private static boolean canSave(ClusterState state, ClusterMembers members) {
    return state.isQuorum(members.healthy())
        && state.placements().stream()
            .flatMap(placement -> placement.inSync().stream())
            .allMatch(copy -> members.healthy(copy.node()));
  }
}
