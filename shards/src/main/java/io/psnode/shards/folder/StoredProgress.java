package io.psnode.shards.folder;

import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.Vote;
import io.psnode.shards.state.QueueProgress;
import org.jspecify.annotations.Nullable;

/**
 * How far data queues have come since the vote was last stored whole, as JSON. It is void once a
 * later vote has been.
 */
record StoredProgress(Ballot heldBallot, QueueProgress queues) {
  /** Null if the votes differ in more than that. */
  static @Nullable StoredProgress between(Vote stored, Vote next) {
    boolean sameBallots =
        stored.promised().equals(next.promised()) && stored.heldBallot().equals(next.heldBallot());
    QueueProgress queues = sameBallots ? QueueProgress.between(stored.held(), next.held()) : null;
    return queues == null ? null : new StoredProgress(next.heldBallot(), queues);
  }

  Vote applyTo(Vote stored) {
    return stored.heldBallot().equals(heldBallot) && queues.buildsOn(stored.held())
        ? new Vote(stored.promised(), heldBallot, queues.applyTo(stored.held()))
        : stored;
  }
}
