package io.psnode.actors.control;

import io.psnode.actors.rpc.ControlCommand;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.actors.rpc.Envelope;
import io.psnode.actors.session.NodeServices;
import io.psnode.actors.shard.ShardActor;
import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.VoteStore;
import io.psnode.shards.consensus.Voter;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Event;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.pekko.actor.ActorSelection;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.AbstractBehavior;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.actor.typed.javadsl.Receive;
import org.apache.pekko.cluster.ClusterEvent;
import org.apache.pekko.cluster.Member;
import org.apache.pekko.cluster.MemberStatus;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.Subscribe;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * A node's actor in the control plane. It follows cluster membership, runs the node's {@link
 * Voter}, hands committed states to the shards, and forwards messages to the coordinator when that
 * runs on this node.
 */
public final class ControlActor extends AbstractBehavior<ControlCommand> {

  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");

  private record Membership(ClusterEvent.ClusterDomainEvent event) implements ControlCommand {}

  /** The coordinator has started, or stopped, on this node. */
  record CoordinatorChanged(ActorRef<CoordinatorActor.Command> coordinator, boolean started)
      implements ControlCommand {}

  record ForCoordinator(CoordinatorActor.Work<?> work) implements ControlCommand {}

  public enum Signal implements ControlCommand {
    TICK,
    BOOTSTRAP,
    LEAVE
  }

  private final ControlPlane control;
  private final NodeServices services;
  private final Consumer<ClusterMembers> onMembers;
  private final Voter voter;
  private final Map<Long, ActorSelection> controlActors = new HashMap<>();
  private final Set<Long> unreachable = new HashSet<>();
  private final long startMillis = System.currentTimeMillis();
  private NodeInfo self;
  private boolean up;
  private long lastEventLogged;
  private @Nullable ActorRef<CoordinatorActor.Command> coordinator;

  public static Behavior<ControlCommand> create(
      NodeInfo self,
      ControlPlane control,
      NodeServices services,
      Consumer<ClusterMembers> onMembers) {
    Behavior<ControlCommand> controlActor =
        Behaviors.withTimers(
            timers -> {
              timers.startTimerWithFixedDelay(Signal.TICK, Duration.ofMillis(Replica.TICK_MILLIS));
              return Behaviors.setup(
                  context -> new ControlActor(context, self, control, services, onMembers));
            });
    // Resume after a failure: a restart would lose the voter's promises, on which consensus relies.
    return Behaviors.supervise(controlActor).onFailure(SupervisorStrategy.resume());
  }

  private ControlActor(
      ActorContext<ControlCommand> context,
      NodeInfo self,
      ControlPlane control,
      NodeServices services,
      Consumer<ClusterMembers> onMembers) {
    super(context);
    this.self = self;
    this.control = control;
    this.services = services;
    this.onMembers = onMembers;
    this.voter = new Voter(self.id(), control, VoteStore.EPHEMERAL, this::publish);
    ActorRef<ClusterEvent.ClusterDomainEvent> events =
        context.messageAdapter(ClusterEvent.ClusterDomainEvent.class, Membership::new);
    Cluster.get(context.getSystem())
        .subscriptions()
        .tell(Subscribe.create(events, ClusterEvent.ClusterDomainEvent.class));
  }

  @Override
  public Receive<ControlCommand> createReceive() {
    return newReceiveBuilder()
        .onMessage(Envelope.class, this::onEnvelope)
        .onMessage(Membership.class, this::onMembership)
        .onMessage(CoordinatorChanged.class, this::onCoordinatorChanged)
        .onMessage(ForCoordinator.class, this::onWork)
        .onMessage(Signal.class, this::onSignal)
        .build();
  }

  private Behavior<ControlCommand> onEnvelope(Envelope envelope) {
    if (envelope.to() != self.id() || !controlActors.containsKey(envelope.from())) {
      return this;
    }
    if (envelope.body() instanceof ControlMessage.ToVoter message) {
      voter.receive(envelope.from(), message);
      if (control.coordinator() != voter.coordinator()) {
        control.setCoordinator(voter.coordinator());
        announce();
      }
    } else if (envelope.body() instanceof ControlMessage.ToCoordinator message
        && coordinator != null) {
      coordinator.tell(new CoordinatorActor.Delivery(envelope.from(), message));
    } else if (envelope.body() instanceof Envelope.Call call) {
      services.rpc().receive(envelope.from(), call);
    } else if (envelope.body() instanceof Envelope.Answer answer) {
      services.rpc().receive(answer);
    }
    return this;
  }

  private Behavior<ControlCommand> onMembership(Membership membership) {
    if (membership.event() instanceof ClusterEvent.MemberEvent event) {
      follow(event.member());
    } else if (membership.event() instanceof ClusterEvent.UnreachableMember event) {
      unreachable.add(event.member().uniqueAddress().longUid());
    } else if (membership.event() instanceof ClusterEvent.ReachableMember event) {
      unreachable.remove(event.member().uniqueAddress().longUid());
    } else {
      return this;
    }
    unreachable.retainAll(controlActors.keySet());
    control.setControlActors(controlActors);
    services.rpc().failCallsToFormerMembers();
    onMembers.accept(members());
    if (coordinator != null) {
      coordinator.tell(new CoordinatorActor.MembersChanged(members()));
    }
    announce();
    return this;
  }

  private void follow(Member member) {
    long id = member.uniqueAddress().longUid();
    MemberStatus status = member.status();
    if (status.equals(MemberStatus.down()) || status.equals(MemberStatus.removed())) {
      controlActors.remove(id);
      return;
    }
    controlActors.put(id, ControlPlane.controlActorAt(getContext().getSystem(), member.address()));
    if (id == self.id()) {
      // A member may hold shards only once all others have seen it. Otherwise a new coordinator
      // could take it for removed.
      up = !status.equals(MemberStatus.joining());
    }
  }

  private ClusterMembers members() {
    return new ClusterMembers(Set.copyOf(controlActors.keySet()), Set.copyOf(unreachable));
  }

  private Behavior<ControlCommand> onCoordinatorChanged(CoordinatorChanged scope) {
    if (scope.started()) {
      coordinator = scope.coordinator();
      coordinator.tell(new CoordinatorActor.MembersChanged(members()));
    } else if (scope.coordinator().equals(coordinator)) {
      coordinator = null;
    }
    return this;
  }

  private Behavior<ControlCommand> onWork(ForCoordinator request) {
    if (coordinator != null) {
      coordinator.tell(request.work());
    } else {
      request
          .work()
          .result()
          .completeExceptionally(ErrorCode.RETRY.refusal("the coordinator has moved"));
    }
    return this;
  }

  private Behavior<ControlCommand> onSignal(Signal signal) {
    switch (signal) {
      case BOOTSTRAP -> voter.bootstrap();
      case LEAVE -> self = self.asLeaving();
      case TICK -> {
        services.shards().forEach(shard -> shard.tell(ShardActor.Tick.INSTANCE));
        dialPeers();
      }
    }
    announce();
    return this;
  }

  private void announce() {
    if (up) {
      control.send(
          voter.coordinator(), new ControlMessage.Presence(self, voter.committed().version()));
    }
  }

  private void dialPeers() {
    if (self.server()) {
      services.peers().follow(voter.committed());
    }
  }

  /**
   * Updates the shards before the sessions' view, so that a frame which a session accepts under the
   * new state finds its shards up to date.
   */
  private void publish(ClusterState state) {
    if (!state.placements().isEmpty()) {
      ShardActor.Update update = new ShardActor.Update(state);
      services.shards().forEach(shard -> shard.tell(update));
    }
    services.view().publish(state);
    // Pekko starts the split brain resolver itself, so the event stream is the only way to reach
    // it.
    getContext().getSystem().classicSystem().getEventStream().publish(state);
    dialPeers();
    for (Event event : state.events()) {
      // Skip events from before this node started: the nodes that ran then have logged them.
      if (event.number() > lastEventLogged
          && (lastEventLogged > 0 || event.timeMillis() >= startMillis)) {
        lastEventLogged = event.number();
        LOG.atLevel(event.alarming() ? Level.WARN : Level.INFO).log("{}", event.text());
      }
    }
  }
}
