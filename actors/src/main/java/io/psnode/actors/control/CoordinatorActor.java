package io.psnode.actors.control;

import io.psnode.actors.rpc.ControlCommand;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.NodeRun;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import org.apache.pekko.actor.DeadLetterSuppression;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.AbstractBehavior;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.actor.typed.javadsl.Receive;

/**
 * The cluster singleton. It delivers events to a {@link Coordinator} and to its {@link
 * GroupService}.
 */
public final class CoordinatorActor extends AbstractBehavior<CoordinatorActor.Command> {
  sealed interface Command extends DeadLetterSuppression {}

  record Delivery(long from, ControlMessage.ToCoordinator message) implements Command {}

  record MembersChanged(ClusterMembers members) implements Command {}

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

  private final ActorRef<ControlCommand> controlActor;
  private final Coordinator coordinator;
  private final Scope scope;
  private ClusterMembers members = ClusterMembers.NONE;

  public static Behavior<Command> create(
      ControlPlane control, ActorRef<ControlCommand> controlActor) {
    // Created outside the actor: the singleton may start on this node again, and must not reuse a
    // ballot then.
    Coordinator coordinator = new Coordinator(control.self(), NodeRun.ONLY.number(), control);
    Behavior<Command> actor =
        Behaviors.withTimers(
            timers -> {
              timers.startTimerWithFixedDelay(
                  Tick.INSTANCE, Duration.ofMillis(Coordinator.TICK_MILLIS));
              return Behaviors.setup(
                  context -> new CoordinatorActor(context, coordinator, controlActor));
            });
    // Resume after a failure: a restart would lose the members and the callers that await a commit.
    return Behaviors.supervise(actor).onFailure(SupervisorStrategy.resume());
  }

  private CoordinatorActor(
      ActorContext<Command> context,
      Coordinator coordinator,
      ActorRef<ControlCommand> controlActor) {
    super(context);
    this.controlActor = controlActor;
    this.coordinator = coordinator;
    this.scope = new Scope(coordinator, new GroupService(coordinator));
    controlActor.tell(new ControlActor.CoordinatorChanged(context.getSelf(), true));
  }

  @Override
  public Receive<Command> createReceive() {
    return newReceiveBuilder()
        .onAnyMessage(this::onCommand)
        .onSignal(PostStop.class, stop -> onStop())
        .build();
  }

  private Behavior<Command> onCommand(Command command) {
    long nowMillis = System.currentTimeMillis();
    if (command instanceof Delivery delivery) {
      coordinator.receive(delivery.from(), delivery.message(), nowMillis);
    } else if (command instanceof Work<?> work) {
      work.run(scope);
    } else if (command instanceof MembersChanged changed) {
      members = changed.members();
      coordinator.members(members, nowMillis);
    } else {
      coordinator.tick(nowMillis);
      scope.groups().tick(members.unreachable().isEmpty());
    }
    return this;
  }

  private Behavior<Command> onStop() {
    coordinator.stepDown();
    scope.groups().tick(false);
    controlActor.tell(new ControlActor.CoordinatorChanged(getContext().getSelf(), false));
    return this;
  }
}
