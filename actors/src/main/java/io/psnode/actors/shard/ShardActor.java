package io.psnode.actors.shard;

import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.state.ClusterState;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.pekko.actor.DeadLetterSuppression;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.ExtensibleBehavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.Signal;
import org.apache.pekko.actor.typed.TypedActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Delivers events to one {@link Shard}. It is the only code that touches that copy's rows. */
public final class ShardActor extends ExtensibleBehavior<ShardActor.Command> {
  private static final Logger LOG = LoggerFactory.getLogger(ShardActor.class);

  public sealed interface Command extends DeadLetterSuppression
      permits ClientRequest, Update, FromPeer, Tick, LogAdvanced, Task {}

  /** A client's request to this shard. It is its own message, which saves an allocation. */
  public abstract static non-sealed class ClientRequest implements ShardRequest, Command {}

  public record Update(ClusterState state) implements Command {}

  public record FromPeer(ReplicaMessage message) implements Command {}

  /** The log has written, synced or read something that the shard may be waiting for. */
  public enum LogAdvanced implements Command {
    INSTANCE
  }

  public enum Tick implements Command {
    INSTANCE
  }

  public record Task<T>(Function<Shard, T> work, CompletableFuture<T> result) implements Command {
    void run(Shard shard) {
      try {
        result.complete(work.apply(shard));
      } catch (RuntimeException failure) {
        result.completeExceptionally(failure);
      }
      shard.runPending();
    }
  }

  private final Shard shard;
  private final Runnable stopped;
  private final Consumer<Error> abortNode;
  private @Nullable Error fatal;
  private boolean aborted;

  public static Behavior<Command> create(Shard shard, Runnable stopped, Consumer<Error> abortNode) {
    return new ShardActor(shard, stopped, abortNode);
  }

  private ShardActor(Shard shard, Runnable stopped, Consumer<Error> abortNode) {
    this.shard = shard;
    this.stopped = stopped;
    this.abortNode = abortNode;
  }

  @Override
  public Behavior<Command> receive(TypedActorContext<Command> context, Command command) {
    if (fatal == null) {
      try {
        deliverDespiteBugs(context, command);
      } catch (Error error) {
        // The error may have come between a write and its replication, so this copy must not answer
        // anything more.
        fatal = error;
      } catch (RuntimeException second) {
        fatal = new AssertionError("a damaged copy could not give up its role: " + second, second);
      }
    }
    if (fatal != null && !aborted) {
      abortNode.accept(fatal); // If memory is too short even for this, the next tick tries again.
      aborted = true;
    }
    return Behaviors.same();
  }

  private void deliverDespiteBugs(TypedActorContext<Command> context, Command command) {
    try {
      deliver(command, System.currentTimeMillis());
    } catch (RuntimeException bug) {
      // Stopping the node would let one bad request, sent again, stop every node in turn.
      LOG.error("{} failed", context.asJava().getSelf().path().name(), bug);
      if (!(command instanceof ClientRequest request && request.kind() == ShardRequest.Kind.READ)) {
        shard.damagedBy(bug);
      }
    }
  }

  private void deliver(Command command, long nowMillis) {
    if (command instanceof ClientRequest request) {
      shard.handle(request, nowMillis);
    } else if (command instanceof LogAdvanced) {
      shard.logAdvanced(nowMillis);
    } else if (command instanceof FromPeer peer) {
      shard.receive(peer.message(), nowMillis);
    } else if (command instanceof Update update) {
      shard.update(update.state(), nowMillis);
    } else if (command instanceof Task<?> task) {
      task.run(shard);
    } else {
      shard.tick(nowMillis);
    }
  }

  @Override
  public Behavior<Command> receiveSignal(TypedActorContext<Command> context, Signal signal) {
    if (signal instanceof PostStop) {
      try {
        shard.close();
      } finally {
        stopped.run();
      }
    }
    return Behaviors.same();
  }
}
