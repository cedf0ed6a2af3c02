package io.psnode.shards.consensus;

import io.psnode.shards.consensus.ControlMessage.Accept;
import io.psnode.shards.consensus.ControlMessage.Accepted;
import io.psnode.shards.consensus.ControlMessage.Committed;
import io.psnode.shards.consensus.ControlMessage.Outbid;
import io.psnode.shards.consensus.ControlMessage.Prepare;
import io.psnode.shards.consensus.ControlMessage.Promise;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The Paxos proposer, which commits the coordinator's decisions: one versioned value, held by a
 * majority of voters.
 *
 * <pre>
 * preparing -> proposing   a majority of the newest state's voters has promised this ballot, which
 *                          fences every earlier coordinator; that state is proposed again
 * proposing -> idle        a majority holds the proposal: it is committed
 * idle      -> proposing   the next decision, which may add or remove one voter
 * any       -> preparing   a node has promised a higher ballot, or this coordinator resigns
 * </pre>
 */
final class Proposer {
  private static final Comparator<Promise> NEWEST =
      Comparator.comparing(Promise::heldBallot)
          .thenComparingLong(promise -> promise.held().version())
          .thenComparingInt(promise -> promise.held().voters().size());

  private final long self;
  private final ControlLink link;
  private final Set<Long> answered = new HashSet<>();
  private ClusterMembers members = ClusterMembers.NONE;
  private Ballot ballot;
  private boolean preparing = true;
  private boolean askedAgain;
  private @Nullable Promise newest;
  private @Nullable ClusterState proposed;
  private @Nullable ClusterState committed;

  Proposer(long self, ControlLink link) {
    this.self = self;
    this.link = link;
    this.ballot = new Ballot(1, self);
  }

  /** The last state committed under the current ballot. */
  @Nullable ClusterState committed() {
    return committed;
  }

  boolean idle() {
    return committed != null && proposed == null;
  }

  /** Whether so many voters are gone for good that nothing can ever be decided again. */
  boolean quorumLost() {
    return askedAgain && quorumLooksLost();
  }

  /**
   * Resends the open request. Before it reports a lost quorum it runs one more prepare round, as
   * another coordinator may have changed the voters.
   */
  void tick() {
    if (!askedAgain && quorumLooksLost()) {
      askedAgain = true;
      resign();
    }
    repeat();
  }

  private boolean quorumLooksLost() {
    ClusterState state = preparing ? newestHeld() : proposed != null ? proposed : committed;
    if (state == null || (preparing && !answered.containsAll(members.present()))) {
      return false;
    }
    return state.voters().isEmpty()
        || mostlyGone(state.voters())
        || mostlyGone(state.formerVoters());
  }

  /** Whether a proposal could be committed by the members that look healthy. */
  boolean healthyQuorum() {
    Set<Long> healthy = new HashSet<>(members.present());
    healthy.removeAll(members.unreachable());
    return committed != null && quorum(committed.voters(), healthy);
  }

  void members(ClusterMembers now) {
    askedAgain &= now.present().equals(members.present());
    members = now;
    advance();
  }

  void propose(ClusterState state) {
    proposed = state;
    answered.clear();
    repeat();
  }

  /** Sends the open Prepare or Accept again to the members that have not answered it. */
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
    if (!preparing) {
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
      // Wait for the next tick to prepare again, or two coordinators could outbid each other for
      // ever.
      startOver(outbid.promised().term() + 1);
    } else if (message instanceof Promise promise && preparing && promise.ballot().equals(ballot)) {
      answered.add(from);
      if (newest == null || NEWEST.compare(promise, newest) > 0) {
        newest = promise;
      }
    } else if (message instanceof Accepted accepted
        && proposed != null
        && accepted.equals(new Accepted(ballot, proposed.version()))) {
      answered.add(from);
    }
    advance();
  }

  /** Gives up the ballot, under which a proposal may still be on its way. */
  void resign() {
    startOver(ballot.term() + 1);
  }

  private void startOver(long term) {
    ballot = new Ballot(term, self);
    preparing = true;
    newest = null;
    proposed = null;
    committed = null;
    answered.clear();
  }

  private @Nullable ClusterState newestHeld() {
    return newest == null ? null : newest.held();
  }

  private boolean mostlyGone(List<Long> voters) {
    return 2 * voters.stream().filter(members::gone).count() > voters.size();
  }

  /**
   * Half of one set of voters need not overlap a majority of the next, so a change needs both sets,
   * also when a successor finds it unfinished.
   */
  private boolean acceptedByQuorum(ClusterState state) {
    return quorum(state.voters(), answered)
        && (state.formerVoters().isEmpty() || quorum(state.formerVoters(), answered));
  }

  private void advance() {
    if (preparing && newest != null && acceptedByQuorum(newest.held())) {
      preparing = false;
      propose(newest.held().edit(draft -> draft.version++));
    } else if (proposed != null && acceptedByQuorum(proposed)) {
      committed = proposed;
      proposed = null;
      new TreeSet<>(members.present()).forEach(this::tellCommitted);
    }
  }

  /**
   * A majority; or exactly half, when the split brain resolver has removed the other half and every
   * remaining member has answered. Every majority overlaps that half, and the resolver never keeps
   * both. Without this, two members could not outlive a restart of one.
   */
  private boolean quorum(List<Long> voters, Set<Long> nodes) {
    long count = voters.stream().filter(nodes::contains).count();
    return 2 * count > voters.size()
        || (count > 0
            && 2 * count == voters.size()
            && voters.stream().allMatch(voter -> nodes.contains(voter) || members.gone(voter))
            && nodes.containsAll(members.present()));
  }
}
