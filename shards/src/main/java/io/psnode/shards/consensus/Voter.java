package io.psnode.shards.consensus;

import io.psnode.shards.consensus.ControlMessage.Accept;
import io.psnode.shards.consensus.ControlMessage.Accepted;
import io.psnode.shards.consensus.ControlMessage.Committed;
import io.psnode.shards.consensus.ControlMessage.Outbid;
import io.psnode.shards.consensus.ControlMessage.Prepare;
import io.psnode.shards.consensus.ControlMessage.Promise;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.function.Consumer;

/**
 * The Paxos acceptor, which holds a copy of the coordinator's state. Every node runs one, but only
 * those in {@link ClusterState#voters} count towards a quorum.
 */
public final class Voter {
  private final long self;
  private final ControlLink link;
  private final Consumer<ClusterState> onCommitted;
  private Ballot promised = Ballot.NONE;
  private Ballot heldBallot = Ballot.NONE;
  private ClusterState held = ClusterState.UNKNOWN;
  private ClusterState committed = ClusterState.UNKNOWN;

  /** {@code onCommitted} sees ever newer states. */
  public Voter(long self, ControlLink link, Consumer<ClusterState> onCommitted) {
    this.self = self;
    this.link = link;
    this.onCommitted = onCommitted;
  }

  /** Makes this node the first voter of a new cluster. */
  public void bootstrap() {
    held = ClusterState.initial(List.of(self));
  }

  public void receive(long from, ControlMessage.ToVoter message) {
    if (message instanceof Prepare prepare && promise(from, prepare.ballot())) {
      link.send(from, new Promise(promised, heldBallot, held));
    } else if (message instanceof Accept accept && promise(from, accept.ballot())) {
      if (!heldBallot.equals(promised) || accept.state().version() > held.version()) {
        heldBallot = promised;
        held = accept.state();
      }
      link.send(from, new Accepted(promised, accept.state().version()));
    } else if (message instanceof Committed commit) {
      promise(from, commit.ballot());
      if (commit.state().version() > committed.version()) {
        committed = commit.state();
        onCommitted.accept(committed);
      }
    }
  }

  /** The node of the newest coordinator that this one has heard from; 0 for none. */
  public long coordinator() {
    return promised.node();
  }

  public ClusterState committed() {
    return committed;
  }

  private boolean promise(long from, Ballot ballot) {
    if (ballot.compareTo(promised) < 0) {
      link.send(from, new Outbid(promised));
      return false;
    }
    promised = ballot;
    return true;
  }
}
