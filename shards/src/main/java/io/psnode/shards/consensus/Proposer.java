package io.psnode.shards.consensus;

import io.psnode.shards.consensus.ControlMessage.Accept;
import io.psnode.shards.consensus.ControlMessage.AcceptProgress;
import io.psnode.shards.consensus.ControlMessage.Accepted;
import io.psnode.shards.consensus.ControlMessage.Committed;
import io.psnode.shards.consensus.ControlMessage.Outbid;
import io.psnode.shards.consensus.ControlMessage.Prepare;
import io.psnode.shards.consensus.ControlMessage.Promise;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.QueueProgress;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Makes the coordinator's decisions last: one versioned value, held by a quorum of voters.
 * Membership only says whom to ask. Without a quorum the proposer waits, for ever if need be.
 *
 * <pre>
 * preparing -> proposing   a quorum of the newest state's voters has promised this ballot, which
 *                          fences every earlier coordinator; that state is proposed again
 * preparing -> proposing   an operator overrules the voters that are gone
 * proposing -> idle        a quorum holds the proposal: it is committed
 * idle      -> proposing   the next decision. If it changes the voters, old and new must hold it
 * any       -> preparing   a node has promised a higher ballot, or this coordinator resigns
 * </pre>
 */
final class Proposer {
  private static final Comparator<Promise> NEWEST =
      Comparator.comparing(Promise::heldBallot)
          .thenComparingLong(promise -> promise.held().version())
          .thenComparingLong(promise -> promise.held().queueRevision())
          .thenComparingInt(promise -> promise.held().voters().size());

  /** More terms and versions than voters that are gone can have used unknown to the others. */
  private static final long OVERRULING_LEAP = 1L << 32;

  private final ControlLink link;
  private final Set<Long> answered = new HashSet<>();
  private ClusterMembers members = ClusterMembers.NONE;
  private Ballot ballot;
  private boolean preparing = true;
  private @Nullable Promise newest;
  private @Nullable ClusterState proposed;
  private @Nullable ClusterState committed;

  Proposer(long self, long run, ControlLink link) {
    this.link = link;
    this.ballot = new Ballot(1, self, run);
  }

  /** The last state committed under the current ballot. */
  @Nullable ClusterState committed() {
    return committed;
  }

  boolean idle() {
    return committed != null && proposed == null;
  }

  /** Whether a proposal could be committed by the members that look healthy. */
  boolean healthyQuorum() {
    return committed != null && ClusterState.isQuorum(committed.voters(), members.healthy());
  }

  /** Whether it has had its promises, and has lost its quorum since. */
  boolean stuck() {
    return proposed != null
        ? !proposed.isQuorum(members.healthy())
        : !preparing && !healthyQuorum();
  }

  /** The newest state that the healthy members hold, once all have promised and are too few. */
  @Nullable ClusterState newestWithoutQuorum() {
    boolean known = preparing && answered.containsAll(members.healthy());
    return known && newest != null ? newest.held() : null;
  }

  /** Proposes a state with new voters, though the old ones have not agreed. */
  void overrule(ClusterState state) {
    startOver(ballot.term() + OVERRULING_LEAP);
    preparing = false;
    propose(state.edit(draft -> draft.version += OVERRULING_LEAP));
  }

  void members(ClusterMembers now) {
    members = now;
  }

  void propose(ClusterState state) {
    proposed = state;
    answered.clear();
    repeat();
  }

  /**
   * Proposes a state that differs from the committed one only by {@code progress}. A voter that has
   * missed an earlier step gets the whole state from {@link #repeat}, should its vote be needed.
   */
  void propose(ClusterState state, QueueProgress progress) {
    proposed = state;
    answered.clear();
    state.voters().forEach(voter -> link.send(voter, new AcceptProgress(ballot, progress)));
  }

  /** Sends the open question again to those who have not answered it. */
  void repeat() {
    for (long node : new TreeSet<>(members.present())) {
      if (answered.contains(node)) {
        continue;
      }
      if (preparing) {
        link.send(node, new Prepare(ballot));
      } else if (proposed != null) {
        link.send(node, new Accept(ballot, proposed));
      }
    }
  }

  /** Makes a node turn to this coordinator, or say that it has promised a later one. */
  void introduce(long node) {
    if (!preparing || answered.contains(node)) {
      link.send(node, new Prepare(ballot));
    }
  }

  void tellCommitted(long node) {
    if (committed != null) {
      link.send(node, new Committed(ballot, committed));
    }
  }

  void receive(long from, ControlMessage.ToCoordinator message) {
    if (message instanceof Outbid outbid && outbid.promised().compareTo(ballot) > 0) {
      // The next tick asks again: asking at once would let two rivals outbid each other for ever.
      startOver(outbid.promised().term() + 1);
    } else if (message instanceof Promise promise && preparing && promise.ballot().equals(ballot)) {
      answered.add(from);
      if (newest == null || NEWEST.compare(promise, newest) > 0) {
        newest = promise;
      }
    } else if (message instanceof Accepted accepted
        && proposed != null
        && accepted.equals(Accepted.of(ballot, proposed))) {
      answered.add(from);
    }
    advance();
  }

  /** Saves a coordinator that is about to start the round in which it would be outbid. */
  void outbid(Ballot highest) {
    if (highest.compareTo(ballot) > 0) {
      startOver(highest.term() + 1);
    }
  }

  /** Gives up the ballot, under which a proposal may still be on its way. */
  void resign() {
    startOver(ballot.term() + 1);
  }

  private void startOver(long term) {
    ballot = new Ballot(term, ballot.node(), ballot.run());
    preparing = true;
    newest = null;
    proposed = null;
    committed = null;
    answered.clear();
  }

  private void advance() {
    if (preparing && newest != null && newest.held().isQuorum(answered)) {
      preparing = false;
      propose(newest.held().edit(draft -> draft.version++));
    } else if (proposed != null && proposed.isQuorum(answered)) {
      boolean news = committed == null || committed.version() != proposed.version();
      committed = proposed;
      proposed = null;
      if (news) {
        new TreeSet<>(members.present()).forEach(this::tellCommitted);
      }
    }
  }
}
