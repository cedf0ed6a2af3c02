package io.psnode.shards.consensus;

import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.QueueProgress;
import java.util.List;

/** What nodes and the coordinator say to each other. Any of it may be lost, late or repeated. */
public sealed interface ControlMessage {
  /** For a node's {@link Voter}. */
  sealed interface ToVoter extends ControlMessage {
    Ballot ballot();
  }

  /** For the {@link Coordinator}. */
  sealed interface ToCoordinator extends ControlMessage {}

  /** Asks a node to refuse lower ballots from now on. */
  record Prepare(Ballot ballot) implements ToVoter {}

  /** Asks a node to hold a state. */
  record Accept(Ballot ballot, ClusterState state) implements ToVoter {}

  /** Asks the same of a node that holds the state before. Any other does not answer. */
  record AcceptProgress(Ballot ballot, QueueProgress progress) implements ToVoter {}

  /** A state that a majority holds, and that nodes may act on. */
  record Committed(Ballot ballot, ClusterState state) implements ToVoter {}

  /** Grants a {@link Prepare}, with the state that the node holds. */
  record Promise(Ballot ballot, Ballot heldBallot, ClusterState held) implements ToCoordinator {}

  record Accepted(Ballot ballot, long version, long queueRevision) implements ToCoordinator {
    static Accepted of(Ballot ballot, ClusterState state) {
      return new Accepted(ballot, state.version(), state.queueRevision());
    }
  }

  /** Rejects a message, because the node has promised a higher ballot. */
  record Outbid(Ballot promised) implements ToCoordinator {}

  /**
   * A node introduces itself, with the committed state and the highest ballot that it knows. It
   * repeats this for ever.
   */
  record Presence(NodeInfo node, long version, Ballot highest) implements ToCoordinator {}

  record Report(CopyReport report) implements ToCoordinator {}

  /** The members that the sender misses. It goes to every member, while anyone misses anyone. */
  record Testimony(List<Long> missed) implements ControlMessage {}
}
