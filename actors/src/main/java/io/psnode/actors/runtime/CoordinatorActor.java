package io.psnode.actors.runtime;

import io.psnode.shards.cluster.ControlMessage;
import io.psnode.shards.cluster.Coordinator;
import io.psnode.shards.cluster.Members;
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
import org.apache.pekko.cluster.Member;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.Down;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The cluster singleton. It delivers events to a {@link Coordinator} and to its {@link GroupDesk}.
 */
final class CoordinatorActor extends AbstractBehavior<CoordinatorActor.Command> {
  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");

  /** Gossip may briefly lack a member that is there. */
  private static final int HOPELESS_TICKS = 5_000 / Coordinator.TICK_MILLIS;

  sealed interface Command extends DeadLetterSuppression {}

  record Mail(long from, ControlMessage.ToCoordinator message) implements Command {}

  record MembersChanged(Members members) implements Command {}

  record Work<T>(Function<Office, CompletionStage<T>> job, CompletableFuture<T> result)
      implements Command {
    void run(Office office) {
      CompletableFuture.completedFuture(office)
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

  /** What work may use, for as long as it runs. */
  record Office(Coordinator coordinator, GroupDesk groups) {}

  private final ActorRef<ControlCommand> agent;
  private final Coordinator coordinator;
  private final Office office;
  private Members members = Members.NONE;
  private int hopelessTicks;

  static Behavior<Command> create(ControlPlane control, ActorRef<ControlCommand> agent) {
    // It outlives the actor, which may start here again and must not reuse a ballot then.
    Coordinator coordinator = new Coordinator(control.self(), control);
    Behavior<Command> actor =
        Behaviors.withTimers(
            timers -> {
              timers.startTimerWithFixedDelay(
                  Tick.INSTANCE, Duration.ofMillis(Coordinator.TICK_MILLIS));
              return Behaviors.setup(context -> new CoordinatorActor(context, coordinator, agent));
            });
    // A restart would forget the members, and who waits for a decision.
    return Behaviors.supervise(actor).onFailure(SupervisorStrategy.resume());
  }

  private CoordinatorActor(
      ActorContext<Command> context, Coordinator coordinator, ActorRef<ControlCommand> agent) {
    super(context);
    this.agent = agent;
    this.coordinator = coordinator;
    this.office = new Office(coordinator, new GroupDesk(coordinator));
    agent.tell(new Agent.InOffice(context.getSelf(), true));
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
    if (command instanceof Mail mail) {
      coordinator.receive(mail.from(), mail.message(), nowMillis);
    } else if (command instanceof Work<?> work) {
      work.run(office);
    } else if (command instanceof MembersChanged changed) {
      members = changed.members();
      coordinator.members(members, nowMillis);
    } else {
      coordinator.tick(nowMillis);
      office.groups().tick(members.unreachable().isEmpty());
      hopelessTicks = coordinator.hopeless() ? hopelessTicks + 1 : 0;
      if (hopelessTicks == HOPELESS_TICKS) {
        downEveryone();
      }
    }
    return this;
  }

  /** Going on could undo decisions that only the lost members knew of. */
  private void downEveryone() {
    LOG.error(
        "most of the cluster's members were lost at once, and its placement with them; stopping all nodes");
    Cluster cluster = Cluster.get(getContext().getSystem());
    for (Member member : cluster.state().getMembers()) {
      if (!member.equals(cluster.selfMember())) {
        cluster.manager().tell(new Down(member.address()));
      }
    }
    cluster.manager().tell(new Down(cluster.selfMember().address()));
  }

  private Behavior<Command> onStop() {
    coordinator.leaveOffice();
    office.groups().tick(false);
    agent.tell(new Agent.InOffice(getContext().getSelf(), false));
    return this;
  }
}
