package io.psnode.actors.runtime;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.cluster.ClusterState;
import io.psnode.shards.cluster.ControlMessage;
import io.psnode.shards.cluster.Event;
import io.psnode.shards.cluster.Members;
import io.psnode.shards.cluster.NodeInfo;
import io.psnode.shards.cluster.Voter;
import io.psnode.shards.replica.Replica;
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
 * A node's end of the control plane. It follows cluster membership, votes, hands committed states
 * to the shards, and passes mail to the coordinator when that runs here.
 */
final class Agent extends AbstractBehavior<ControlCommand> {

  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");


  private record Membership(ClusterEvent.ClusterDomainEvent event) implements ControlCommand {}

  /** The coordinator has started, or stopped, on this node. */
  record InOffice(ActorRef<CoordinatorActor.Command> coordinator, boolean started)
      implements ControlCommand {}

  record ForCoordinator(CoordinatorActor.Work<?> work) implements ControlCommand {}

  enum Signal implements ControlCommand {
    TICK,
    FOUND,
    LEAVE
  }

  private final ControlPlane control;
  private final Services services;
  private final Consumer<Members> onMembers;
  private final Voter voter;
  private final Map<Long, ActorSelection> agents = new HashMap<>();
  private final Set<Long> unreachable = new HashSet<>();
  private final long startMillis = System.currentTimeMillis();
  private NodeInfo self;
  private boolean up;
  private long lastEventLogged;
  private @Nullable ActorRef<CoordinatorActor.Command> coordinator;

  static Behavior<ControlCommand> create(
      NodeInfo self, ControlPlane control, Services services, Consumer<Members> onMembers) {
    Behavior<ControlCommand> agent =
        Behaviors.withTimers(
            timers -> {
              timers.startTimerWithFixedDelay(Signal.TICK, Duration.ofMillis(Replica.TICK_MILLIS));
              return Behaviors.setup(
                  context -> new Agent(context, self, control, services, onMembers));
            });
    // A restart would forget promises that others rely on.
    return Behaviors.supervise(agent).onFailure(SupervisorStrategy.resume());
  }

  private Agent(
      ActorContext<ControlCommand> context,
      NodeInfo self,
      ControlPlane control,
      Services services,
      Consumer<Members> onMembers) {
    super(context);
    this.self = self;
    this.control = control;
    this.services = services;
    this.onMembers = onMembers;
    this.voter = new Voter(self.id(), control, this::publish);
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
        .onMessage(InOffice.class, this::onOffice)
        .onMessage(ForCoordinator.class, this::onWork)
        .onMessage(Signal.class, this::onSignal)
        .build();
  }

  private Behavior<ControlCommand> onEnvelope(Envelope envelope) {
    if (envelope.to() != self.id() || !agents.containsKey(envelope.from())) {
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
      coordinator.tell(new CoordinatorActor.Mail(envelope.from(), message));
    } else if (envelope.body() instanceof Envelope.Call call) {
      services.switchboard().receive(envelope.from(), call);
    } else if (envelope.body() instanceof Envelope.Answer answer) {
      services.switchboard().receive(answer);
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
    unreachable.retainAll(agents.keySet());
    control.setAgents(agents);
    services.switchboard().failCallsToFormerMembers();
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
      agents.remove(id);
      return;
    }
    agents.put(id, ControlPlane.agentAt(getContext().getSystem(), member.address()));
    if (id == self.id()) {
      // Only once everyone has seen a member may it hold shards, or a new coordinator could take it
      // for gone.
      up = !status.equals(MemberStatus.joining());
    }
  }

  private Members members() {
    return new Members(Set.copyOf(agents.keySet()), Set.copyOf(unreachable));
  }

  private Behavior<ControlCommand> onOffice(InOffice office) {
    if (office.started()) {
      coordinator = office.coordinator();
      coordinator.tell(new CoordinatorActor.MembersChanged(members()));
    } else if (office.coordinator().equals(coordinator)) {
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
      case FOUND -> voter.found();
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

  /** Shards hear first, so a frame that a session lets through finds them up to date. */
  private void publish(ClusterState state) {
    if (!state.placements().isEmpty()) {
      ShardActor.Update update = new ShardActor.Update(state);
      services.shards().forEach(shard -> shard.tell(update));
    }
    services.view().publish(state);
    // For the resolver, which Pekko starts out of our reach.
    getContext().getSystem().classicSystem().getEventStream().publish(state);
    dialPeers();
    for (Event event : state.events()) {
      // What happened before this node started is in the logs of those that were there.
      if (event.number() > lastEventLogged
          && (lastEventLogged > 0 || event.timeMillis() >= startMillis)) {
        lastEventLogged = event.number();
        LOG.atLevel(event.alarming() ? Level.WARN : Level.INFO).log("{}", event.text());
      }
    }
  }
}
