package io.psnode.shards.consensus;

import io.psnode.shards.state.ClusterState;

/**
 * What a voter must never forget.
 *
 * @param promised it refuses lower ballots
 * @param held the last state that it accepted, which may not be committed
 */
public record Vote(Ballot promised, Ballot heldBallot, ClusterState held) {
  public static final Vote NONE = new Vote(Ballot.NONE, Ballot.NONE, ClusterState.UNKNOWN);
}
