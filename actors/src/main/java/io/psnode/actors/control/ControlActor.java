package io.psnode.actors.control;

import io.psnode.actors.downing.MemberView;
import io.psnode.actors.rpc.ControlCommand;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.actors.rpc.Envelope;
import io.psnode.actors.rpc.Inbox;
import io.psnode.actors.session.ClusterView;
import io.psnode.actors.session.NodeServices;
import io.psnode.actors.shard.ShardActor;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.consensus.IdlePace;
import io.psnode.shards.consensus.Voter;
import io.psnode.shards.liveness.Election;
import io.psnode.shards.liveness.FailureDetector;
import io.psnode.shards.placement.Readiness;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Event;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.AbstractBehavior;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.actor.typed.javadsl.Receive;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * A node's end of the control plane. It follows cluster membership, watches the other members,
 * votes, hands committed states to the shards, and passes mail to this node's coordinator.
 */
public final class ControlActor extends AbstractBehavior<ControlCommand> {

  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");

  /** One setting for both planes, so that whoever expects long pauses has only this to raise. */
  private static final String ACCEPTABLE_PAUSE =
      "pekko.cluster.failure-detector.acceptable-heartbeat-pause";

  /** {@code inboxes} takes each member's control messages, by its lasting id. */
  public record MembersChanged(MemberView view, Map<Long, Inbox> inboxes)
      implements ControlCommand {}

  /** A dial of that node's row port has failed. */
  public record DialFailed(long node) implements ControlCommand {}

  record ForCoordinator(CoordinatorActor.Work<?> work) implements ControlCommand {}

  public enum Signal implements ControlCommand {
    TICK,
    BOOTSTRAP,
    VOTE_SAVED,
    LEAVE
  }

  private final ControlPlane control;
  private final NodeServices services;
  private final NodeDisk disk;
  private final Observations observations;
  private final Voter voter;
  private final FailureDetector detector;
  private final Election election;
  private final ActorRef<CoordinatorActor.Command> coordinator;
  private final QuorumWatch quorum = new QuorumWatch();
  private final IdlePace announcing = new IdlePace();
  private final long startMillis = System.currentTimeMillis();
  private NodeInfo self;
  private MemberView view = MemberView.OUTSIDE;
  private Set<Long> reached = Set.of();
  private long lastEventLogged;
  private Ballot lastCommitBallot = Ballot.NONE;

  public static Behavior<ControlCommand> create(
      NodeInfo self,
      ControlPlane control,
      NodeServices services,
      NodeDisk disk,
      Observations observations) {
    Behavior<ControlCommand> controlActor =
        Behaviors.withTimers(
            timers -> {
              timers.startTimerWithFixedDelay(Signal.TICK, Duration.ofMillis(Replica.TICK_MILLIS));
              return Behaviors.setup(
                  context ->
                      new ControlActor(context, self, control, services, disk, observations));
            });
    // Resume after a failure: a restart would lose the voter's promises, on which consensus relies.
    return Behaviors.supervise(controlActor).onFailure(SupervisorStrategy.resume());
  }

  private ControlActor(
      ActorContext<ControlCommand> context,
      NodeInfo self,
      ControlPlane control,
      NodeServices services,
      NodeDisk disk,
      Observations observations) {
    super(context);
    this.self = self;
    this.control = control;
    this.services = services;
    this.voter = new Voter(self.id(), control, disk.votes(), this::publish);
    Duration silence = context.getSystem().settings().config().getDuration(ACCEPTABLE_PAUSE);
    this.detector = new FailureDetector(self.id(), silence.toMillis(), control, monotonicMillis());
    this.election = new Election(self.id(), detector, voter.promised());
    this.disk = disk;
    this.observations = observations;
    this.coordinator =
        context.spawn(
            CoordinatorActor.create(new Coordinator(self.id(), self.run().number(), control)),
            "coordinator");
  }

  @Override
  public Receive<ControlCommand> createReceive() {
    return newReceiveBuilder()
        .onMessage(Envelope.class, this::onEnvelope)
        .onMessage(MembersChanged.class, this::onMembersChanged)
        .onMessage(DialFailed.class, this::onDialFailed)
        .onMessage(ForCoordinator.class, this::onWork)
        .onMessage(Signal.class, this::onSignal)
        .build();
  }

  private Behavior<ControlCommand> onEnvelope(Envelope envelope) {
    if (envelope.to() != self.id() || !control.isMember(envelope.from())) {
      return this;
    }
    if (envelope.body() instanceof ControlMessage message) {
      receive(envelope.from(), message);
    } else if (envelope.body() instanceof Envelope.Call call) {
      services.rpc().receive(envelope.from(), call);
    } else if (envelope.body() instanceof Envelope.Answer answer) {
      services.rpc().receive(answer);
    }
    return this;
  }

  private void receive(long from, ControlMessage message) {
    election.observe(message);
    if (message instanceof ControlMessage.ToVoter toVoter) {
      voter.receive(from, toVoter);
    } else if (message instanceof ControlMessage.Testimony testimony) {
      detector.receive(from, testimony);
    }
    review();
    if (message instanceof ControlMessage.ToCoordinator mail) {
      coordinator.tell(new CoordinatorActor.Delivery(from, mail));
    } else if (message instanceof ControlMessage.Committed commit
        && commit.ballot().equals(voter.promised())) {
      quorum.confirm();
      services.view().setDoubt(quorum.doubt());
      // A new coordinator promotes only the nodes that it has heard from since its first commit.
      if (!commit.ballot().equals(lastCommitBallot)) {
        lastCommitBallot = commit.ballot();
        announce();
      }
    }
  }

  private Behavior<ControlCommand> onMembersChanged(MembersChanged changed) {
    view = changed.view();
    reached = view.reachedNodes();
    control.setInboxes(changed.inboxes());
    detector.members(Set.copyOf(view.byNode().keySet()), view.missedNodes());
    election.candidates(view.upNodes());
    review();
    dialPeers();
    announce();
    return this;
  }

  private Behavior<ControlCommand> onDialFailed(DialFailed failed) {
    detector.refused(failed.node());
    review();
    return this;
  }

  /** Passes on what has changed in the health of the members, the coordinator or the quorum. */
  private void review() {
    observations.awake();
    ClusterState held =
        voter.held().version() >= voter.committed().version() ? voter.held() : voter.committed();
    control.setHeldState(held);
    ClusterMembers members = detector.verdict();
    long chosen = election.choose(held, voter.committed());
    if (chosen != control.coordinator() || !members.equals(control.members())) {
      control.setMembers(members);
      control.setCoordinator(chosen);
      services.view().publish(voter.committed(), members);
      services.rpc().failCallsToSuspects();
      coordinator.tell(
          new CoordinatorActor.MembersChanged(members, chosen == self.id(), election.highest()));
      announce();
    }
    quorum.update(held, reached, observations.justPaused(), monotonicMillis());
    observations.update(held, members, quorum.doubt().isEmpty());
    services.view().setDoubt(quorum.doubt());
  }

  private static long monotonicMillis() {
    return System.nanoTime() / 1_000_000;
  }

  private Behavior<ControlCommand> onWork(ForCoordinator request) {
    coordinator.tell(request.work());
    return this;
  }

  private Behavior<ControlCommand> onSignal(Signal signal) {
    switch (signal) {
      case BOOTSTRAP -> voter.bootstrap();
      case VOTE_SAVED -> voter.storeAdvanced();
      case LEAVE -> self = self.asLeaving();
      case TICK -> {
        services.shards().forEach(shard -> shard.tell(ShardActor.Tick.INSTANCE));
        services.peers().collectHeartbeats(detector::heard);
        detector.tick(monotonicMillis());
        watchDisk();
        dialPeers();
        checkReadiness();
      }
    }
    review();
    if (signal == Signal.TICK ? isAnnouncementDue() : signal != Signal.VOTE_SAVED) {
      announce();
    }
    return this;
  }

  private boolean isAnnouncementDue() {
    long version = voter.committed().version();
    return announcing.isDue(List.of(self, version, view, control.members(), election.highest()))
        || quorum.awaitsCoordinator();
  }

  private void watchDisk() {
    String fault = disk.tick();
    if (!fault.equals(self.diskFault())) {
      self = self.withDiskFault(fault);
      if (fault.isEmpty()) {
        LOG.info("The data folder takes writes again");
      } else {
        LOG.warn("The data folder takes no writes: {}", fault);
      }
    }
  }

  private void checkReadiness() {
    ClusterView served = services.view();
    if (!served.caughtUp()
        && served.serving()
        && Readiness.awaited(self, voter.committed(), control.members()).isEmpty()) {
      served.setCaughtUp();
    }
  }

  private void announce() {
    // Until everyone has seen a member, a new coordinator could take it for absent.
    if (view.isUp()) {
      // A coordinator answers only a node that is behind, and one in doubt needs an answer.
      long version = quorum.awaitsCoordinator() ? 0 : voter.committed().version();
      control.send(
          control.coordinator(), new ControlMessage.Presence(self, version, election.highest()));
    }
  }

  private void dialPeers() {
    services.peers().follow(voter.committed(), control.members());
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
    detector.committed(state);
    services.view().publish(state, control.members());
    checkReadiness();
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
