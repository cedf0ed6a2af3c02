package io.psnode.actors.control;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.state.ClusterMembers;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import org.apache.pekko.actor.DeadLetterSuppression;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.AbstractBehavior;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.actor.typed.javadsl.Receive;
import org.apache.pekko.actor.typed.javadsl.TimerScheduler;
import org.jspecify.annotations.Nullable;

/**
 * Delivers events to a {@link Coordinator} and to its {@link GroupService}. Every node has one,
 * which is idle unless the {@code Election} has chosen that node.
 */
public final class CoordinatorActor extends AbstractBehavior<CoordinatorActor.Command> {
  sealed interface Command extends DeadLetterSuppression {}

  record Delivery(long from, ControlMessage.ToCoordinator message) implements Command {}

  /** {@code highest} is the highest ballot that the node has heard of. */
  record MembersChanged(ClusterMembers members, boolean leads, Ballot highest) implements Command {}

  record Work<T>(Function<Scope, CompletionStage<T>> job, CompletableFuture<T> result)
      implements Command {
    void run(Scope scope) {
      CompletableFuture.completedFuture(scope)
          .thenCompose(job)
          .whenComplete(
              (value, failure) -> {
                if (failure == null) {
                  result.complete(value);
                } else {
                  result.completeExceptionally(failure);
                }
              });
    }
  }

  private enum Tick implements Command {
    INSTANCE
  }

  /** What a {@link Work} may use. It must not keep them, as only this actor may touch them. */
  public record Scope(Coordinator coordinator, GroupService groups) {}

  private final TimerScheduler<Command> timers;
  private final Coordinator coordinator;
  private ClusterMembers members = ClusterMembers.NONE;

  /** Null while another node leads. */
  private @Nullable Scope scope;

  static Behavior<Command> create(Coordinator coordinator) {
    Behavior<Command> actor =
        Behaviors.withTimers(
            timers ->
                Behaviors.setup(context -> new CoordinatorActor(context, timers, coordinator)));
    // Resume after a failure: a restart would lose the members and the callers that await a commit.
    return Behaviors.supervise(actor).onFailure(SupervisorStrategy.resume());
  }

  private CoordinatorActor(
      ActorContext<Command> context, TimerScheduler<Command> timers, Coordinator coordinator) {
    super(context);
    this.timers = timers;
    this.coordinator = coordinator;
  }

  @Override
  public Receive<Command> createReceive() {
    return newReceiveBuilder()
        .onMessage(MembersChanged.class, this::onMembersChanged)
        .onAnyMessage(this::onCommand)
        .onSignal(PostStop.class, stop -> stepDown())
        .build();
  }

  private Behavior<Command> onMembersChanged(MembersChanged changed) {
    members = changed.members();
    if (!changed.leads()) {
      timers.cancel(Tick.INSTANCE);
      return stepDown();
    }
    if (scope == null) {
      coordinator.takeOver(changed.highest());
      scope = new Scope(coordinator, new GroupService(coordinator));
      timers.startTimerWithFixedDelay(Tick.INSTANCE, Duration.ofMillis(Coordinator.TICK_MILLIS));
    }
    coordinator.members(members, System.currentTimeMillis());
    return this;
  }

  private Behavior<Command> onCommand(Command command) {
    long nowMillis = System.currentTimeMillis();
    if (scope == null) {
      if (command instanceof Work<?> work) {
        work.result().completeExceptionally(ErrorCode.RETRY.refusal("the coordinator has moved"));
      }
    } else if (command instanceof Delivery delivery) {
      coordinator.receive(delivery.from(), delivery.message(), nowMillis);
    } else if (command instanceof Work<?> work) {
      work.run(scope);
    } else {
      coordinator.tick(nowMillis);
      scope.groups().tick(members.unreachable().isEmpty());
    }
    return this;
  }

  private Behavior<Command> stepDown() {
    if (scope != null) {
      coordinator.stepDown();
      scope.groups().tick(false);
      scope = null;
    }
    return this;
  }
}
