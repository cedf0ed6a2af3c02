package io.psnode.shards.liveness;

import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.List;

/**
 * Says which member should run the coordinator. Every node runs one, and they may disagree for a
 * moment, since ballots make two coordinators safe.
 *
 * <p>The node of the highest ballot stays in office, so one that returns unseats nobody. The oldest
 * healthy member takes over once that node is no member, is leaving, or is missed by a quorum of
 * the voters. That last is a pre-vote: a member that is cut off by itself raises no ballot.
 */
public final class Election {
  /** A side without a quorum needs a coordinator only to serve {@code recover}. */
  private static final int NO_QUORUM_PATIENCE_MILLIS = 4_000;

  /**
   * A node that was just unseated does not take over again at once. Its own late ballots could
   * otherwise bring it back as fast as its rivals' unseat it, each time with a new one, for ever.
   */
  private static final int REST_MILLIS = 100;

  private final long self;
  private final FailureDetector detector;
  private List<Long> candidates = List.of();
  private Ballot highest;
  private long quorumMillis;
  private boolean inOffice;
  private long restUntilMillis;

  public Election(long self, FailureDetector detector, Ballot promised) {
    this.self = self;
    this.detector = detector;
    this.highest = promised;
  }

  /** The members that every other has heard of, oldest first. */
  public void candidates(List<Long> oldestFirst) {
    candidates = oldestFirst;
  }

  /** Shows it each control message that arrives, for the ballot in it. */
  public void observe(ControlMessage message) {
    Ballot ballot = Ballot.NONE;
    if (message instanceof ControlMessage.ToVoter toVoter) {
      ballot = toVoter.ballot();
    } else if (message instanceof ControlMessage.Outbid outbid) {
      ballot = outbid.promised();
    } else if (message instanceof ControlMessage.Presence presence) {
      // Without this, nodes that forgot a ballot in a crash could each wait for the next.
      ballot = presence.highest();
    }
    if (ballot.compareTo(highest) > 0) {
      highest = ballot;
    }
  }

  /** The highest ballot that this node has heard of. */
  public Ballot highest() {
    return highest;
  }

  /**
   * The member that should coordinate; 0 for none.
   *
   * @param held the newest state that this node's voter holds, committed or not
   */
  public long choose(ClusterState held, ClusterState committed) {
    long chosen = favorite(held, committed);
    if (inOffice && chosen != self) {
      restUntilMillis = detector.awakeMillis() + REST_MILLIS;
    }
    boolean resting = chosen == self && detector.awakeMillis() < restUntilMillis;
    inOffice = chosen == self && !resting;
    return resting ? 0 : chosen;
  }

  private long favorite(ClusterState held, ClusterState committed) {
    ClusterMembers members = detector.verdict();
    boolean quorum = held.isQuorum(members.healthy());
    if (quorum || candidates.isEmpty()) {
      quorumMillis = detector.awakeMillis();
    }
    long incumbent = highest.node();
    boolean deposed =
        !candidates.contains(incumbent)
            || (incumbent != self
                && (quorum
                    ? held.isQuorum(detector.accusersOf(incumbent))
                    : !members.healthy(incumbent)));
    if (!deposed) {
      // The incumbent works on until it is outbid, so that the office is never empty.
      return incumbent != self && isLeaving(incumbent, committed)
          ? oldestStaying(members, committed, incumbent)
          : incumbent;
    }
    boolean worthABallot =
        quorum || detector.awakeMillis() - quorumMillis >= NO_QUORUM_PATIENCE_MILLIS;
    return worthABallot ? candidates.stream().filter(members::healthy).findFirst().orElse(0L) : 0;
  }

  /** The others turn to a successor only once it has raised its ballot. */
  private long oldestStaying(ClusterMembers members, ClusterState committed, long incumbent) {
    return candidates.stream()
        .filter(node -> members.healthy(node) && !isLeaving(node, committed))
        .findFirst()
        .filter(node -> node == self)
        .orElse(incumbent);
  }

  private static boolean isLeaving(long node, ClusterState committed) {
    NodeInfo known = committed.node(node);
    return known != null && known.leaving();
  }
}
