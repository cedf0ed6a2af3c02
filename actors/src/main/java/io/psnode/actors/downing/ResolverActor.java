package io.psnode.actors.downing;

import io.psnode.actors.settings.ActorSystems;
import io.psnode.shards.downing.GossipView;
import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.downing.Resolver;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.apache.pekko.actor.AbstractActorWithTimers;
import org.apache.pekko.actor.Props;
import org.apache.pekko.actor.typed.javadsl.Receive;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.ClusterEvent;
import org.apache.pekko.cluster.ClusterEvent.CurrentClusterState;
import org.apache.pekko.cluster.InternalClusterAction;
import org.apache.pekko.cluster.Member;
import org.apache.pekko.cluster.MemberStatus;
import org.apache.pekko.cluster.Reachability;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.jdk.javaapi.CollectionConverters;

/**
 * Shows a {@link Resolver} the gossip, downs the members that it names, and reports who is left.
 */
public final class ResolverActor extends AbstractActorWithTimers {
  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");

  /** While members join or leave, or are suspected. */
  private static final Duration BUSY_TICK = Duration.ofMillis(250);

  /** While nothing is under way. A change in the gossip needs no tick to be seen. */
  private static final Duration IDLE_TICK = Duration.ofSeconds(1);

  private static final String STABLE_AFTER = "pekko.cluster.split-brain-resolver.stable-after";

  private enum Tick {
    INSTANCE
  }

  private record Progress(List<MemberStatus> statuses, int seenBy) {}

  /** The node that the resolver serves. Its methods must be thread-safe, and must not block. */
  public interface Host {
    /** The newest state that the node's voter holds. */
    ClusterState heldState();

    /** Whether another node has just asked this one for the way in. */
    boolean joinerWaits();

    void membersChanged(MemberView view);
  }

  private final Cluster cluster = Cluster.get(getContext().getSystem());
  private final long self = cluster.selfUniqueAddress().longUid();
  private final Host host;
  private final Resolver resolver;
  private Set<Suspicion> suspicions = Set.of();
  private MemberView reported = MemberView.OUTSIDE;
  private Duration tick = BUSY_TICK;
  private @Nullable Progress hurried;

  public static Props props(Host host) {
    return Props.create(ResolverActor.class, () -> new ResolverActor(host));
  }

  private ResolverActor(Host host) {
    this.host = host;
    Duration stableAfter = getContext().getSystem().settings().config().getDuration(STABLE_AFTER);
    this.resolver = new Resolver(self, stableAfter.toMillis(), nowMillis());
  }

  @Override
  public void preStart() {
    cluster.subscribe(
        getSelf(),
        ClusterEvent.initialStateAsEvents(),
        ClusterEvent.ReachabilityChanged.class,
        ClusterEvent.SeenChanged.class,
        ClusterEvent.MemberEvent.class);
    getTimers().startTimerWithFixedDelay(Tick.INSTANCE, Tick.INSTANCE, tick);
  }

  /**
   * Pekko sends events and snapshots from one actor, so a snapshot matches the suspicions received
   * before it.
   */
  @Override
  public Receive createReceive() {
    return receiveBuilder()
        .match(CurrentClusterState.class, this::onSnapshot)
        .match(ClusterEvent.ReachabilityChanged.class, this::onReachability)
        .match(Tick.class, unused -> onTick())
        .matchAny(event -> cluster.sendCurrentClusterState(getSelf()))
        .build();
  }

  private void onTick() {
    hurried = null;
    cluster.sendCurrentClusterState(getSelf());
  }

  /**
   * Each step of a join or a leave waits for gossip to reach everyone and then for Pekko's leader
   * to act, and Pekko has one fixed pace for both. Extra ticks, which are internal messages, make
   * those steps quick and cost an idle node nothing. One is sent for each piece of news, so gossip
   * goes no faster than the members answer: a timer alone would flood a node that is still loading
   * classes.
   */
  private void hurry(CurrentClusterState state, boolean seenByAll) {
    List<MemberStatus> statuses =
        StreamSupport.stream(state.getMembers().spliterator(), false).map(Member::status).toList();
    boolean allUp = statuses.stream().allMatch(MemberStatus.up()::equals);
    Progress progress = new Progress(statuses, state.seenBy().size());
    if (!progress.equals(hurried) && cluster.selfAddress().equals(state.getLeader())) {
      hurried = progress;
      if (!allUp) {
        cluster.clusterCore().tell(InternalClusterAction.LeaderActionsTick$.MODULE$, getSelf());
      }
      if (!seenByAll) {
        cluster.clusterCore().tell(InternalClusterAction.GossipTick$.MODULE$, getSelf());
      }
    }
    boolean idle = allUp && seenByAll && suspicions.isEmpty() && reported.quorum();
    Duration wanted = idle ? IDLE_TICK : BUSY_TICK;
    if (!wanted.equals(tick)) {
      tick = wanted;
      getTimers().startTimerWithFixedDelay(Tick.INSTANCE, Tick.INSTANCE, tick);
    }
  }

  /** Pekko's public events say who is suspected, and only this internal table says by whom. */
  private void onReachability(ClusterEvent.ReachabilityChanged changed) {
    Reachability table = changed.reachability();
    suspicions = new HashSet<>();
    for (Reachability.Record row : CollectionConverters.asJava(table.records())) {
      if (!table.isReachable(row.observer(), row.subject())) {
        suspicions.add(new Suspicion(row.observer().longUid(), row.subject().longUid()));
      }
    }
    cluster.sendCurrentClusterState(getSelf());
  }

  private void onSnapshot(CurrentClusterState state) {
    List<Member> members =
        StreamSupport.stream(state.getMembers().spliterator(), false)
            .filter(member -> !member.status().equals(MemberStatus.down()))
            .sorted(Member.ageOrdering())
            .toList();
    Set<Long> seenBy =
        members.stream()
            .filter(member -> state.seenBy().contains(member.address()))
            .map(ResolverActor::incarnation)
            .collect(Collectors.toSet());
    List<GossipView.Entry> entries = members.stream().map(ResolverActor::entryOf).toList();
    resolver
        .observe(
            new GossipView(entries, suspicions, seenBy),
            host.heldState(),
            host.joinerWaits(),
            nowMillis())
        .ifPresent(decision -> carryOut(decision, members));
    MemberView view =
        new MemberView(
            self,
            members.stream().map(member -> describe(member, state)).toList(),
            resolver.leader(),
            resolver.hasQuorum());
    if (!view.equals(reported)) {
      reported = view;
      host.membersChanged(view);
    }
    hurry(state, seenBy.size() == members.size());
  }

  private MemberView.Member describe(Member member, CurrentClusterState state) {
    GossipView.Entry entry = entryOf(member);
    return new MemberView.Member(
        entry.incarnation(),
        entry.node(),
        member.address(),
        !entry.joining(),
        state.unreachable().contains(member),
        suspicions.contains(new Suspicion(self, entry.incarnation())),
        resolver.isLost(entry.incarnation()));
  }

  private void carryOut(Resolver.Decision decision, List<Member> members) {
    String why =
        switch (decision.reason()) {
          case SUPERSEDED -> "it has started again on another address";
          case LOST -> "it has not been heard from";
          case DISPUTED -> "it and another member cannot reach each other's cluster ports";
        };
    for (Member member : members) {
      if (decision.down().contains(incarnation(member))) {
        NodeInfo known = host.heldState().node(entryOf(member).node());
        LOG.warn(
            "Removing {} until it joins again: {}",
            known == null ? member.address() : known.describe(),
            why);
        cluster.down(member.address());
      }
    }
  }

  private static GossipView.Entry entryOf(Member member) {
    return new GossipView.Entry(
        incarnation(member),
        ActorSystems.nodeIdIn(member.getRoles()),
        member.status().equals(MemberStatus.joining())
            || member.status().equals(MemberStatus.weaklyUp()));
  }

  private static long incarnation(Member member) {
    return member.uniqueAddress().longUid();
  }

  private static long nowMillis() {
    return System.nanoTime() / 1_000_000;
  }
}
