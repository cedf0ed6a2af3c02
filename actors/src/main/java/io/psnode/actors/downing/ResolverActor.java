package io.psnode.actors.downing;

import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.downing.Resolver;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.time.Duration;
import java.util.Set;
import org.apache.pekko.actor.AbstractActorWithTimers;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.ClusterEvent;
import org.apache.pekko.cluster.ClusterEvent.CurrentClusterState;
import org.apache.pekko.cluster.Member;
import org.apache.pekko.cluster.MemberStatus;
import org.apache.pekko.remote.artery.ThisActorSystemQuarantinedEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Feeds Pekko's gossip to a {@link Resolver}, and downs the members that it names. */
final class ResolverActor extends AbstractActorWithTimers {
  private static final Logger LOG = LoggerFactory.getLogger("io.psnode.cluster");
  private static final Duration TICK = Duration.ofMillis(250);

  private enum Tick {
    INSTANCE
  }

  private final Cluster cluster = Cluster.get(getContext().getSystem());
  private final long self = cluster.selfUniqueAddress().longUid();
  private final Resolver resolver;
  private Set<Suspicion> suspicions = Set.of();
  private ClusterState committed = ClusterState.UNKNOWN;

  ResolverActor(Duration stableAfter) {
    resolver = new Resolver(self, stableAfter.toMillis(), nowMillis());
  }

  @Override
  public void preStart() {
    cluster.subscribe(
        getSelf(),
        ClusterEvent.initialStateAsEvents(),
        ClusterEvent.ReachabilityChanged.class,
        ClusterEvent.SeenChanged.class);
    getContext().getSystem().getEventStream().subscribe(getSelf(), ClusterState.class);
    getContext()
        .getSystem()
        .getEventStream()
        .subscribe(getSelf(), ThisActorSystemQuarantinedEvent.class);
    getTimers().startTimerWithFixedDelay(Tick.INSTANCE, Tick.INSTANCE, TICK);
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
        .match(ClusterEvent.SeenChanged.class, seen -> cluster.sendCurrentClusterState(getSelf()))
        .match(Tick.class, tick -> cluster.sendCurrentClusterState(getSelf()))
        .match(ClusterState.class, this::onCommitted)
        .match(ThisActorSystemQuarantinedEvent.class, this::onQuarantined)
        .build();
  }

  private void onReachability(ClusterEvent.ReachabilityChanged changed) {
    suspicions = GossipViews.suspicions(changed.reachability());
    cluster.sendCurrentClusterState(getSelf());
  }

  private void onCommitted(ClusterState state) {
    committed = state;
    resolver.place(state.placements());
  }

  private void onSnapshot(CurrentClusterState state) {
    resolver
        .observe(GossipViews.of(state, suspicions), nowMillis())
        .ifPresent(decision -> carryOut(decision, state));
  }

  /** Downs this node last, or it might stop before it has gossiped the downing of the others. */
  private void carryOut(Resolver.Decision decision, CurrentClusterState state) {
    String why =
        switch (decision.reason()) {
          case OUTVOTED -> "it reaches too few of the members to go on";
          case LOST -> "it has not been heard from";
          case DISPUTED -> "it and another member cannot reach each other's cluster ports";
        };
    for (Member member : state.getMembers()) {
      if (decision.down().contains(GossipViews.id(member)) && GossipViews.id(member) != self) {
        NodeInfo known = committed.node(GossipViews.id(member));
        LOG.warn("Removing {}: {}", known == null ? member.address() : known.describe(), why);
        cluster.down(member.address());
      }
    }
    if (decision.down().contains(self)) {
      downSelf(why);
    }
  }

  /** A member that has quarantined this node will never talk to it again. */
  private void onQuarantined(ThisActorSystemQuarantinedEvent event) {
    for (Member member : cluster.state().getMembers()) {
      if (GossipViews.id(member) == event.remoteAddress().uid()
          && !member.status().equals(MemberStatus.down())
          && !cluster.selfMember().status().equals(MemberStatus.down())
          && !cluster.selfMember().status().equals(MemberStatus.exiting())) {
        downSelf("another member has cut it off for good");
      }
    }
  }

  private void downSelf(String why) {
    LOG.warn("Removing this node: {}", why);
    cluster.down(cluster.selfAddress());
  }

  private static long nowMillis() {
    return System.nanoTime() / 1_000_000;
  }
}
