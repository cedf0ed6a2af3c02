package io.psnode.shards.checkpoint.leader;

import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.state.ClusterState;

/**
 * When a server saves by itself.
 *
 * @param intervalMillis 0 for never by the clock
 * @param keep how many automatic checkpoints stay; 0 if this server only reads the store
 */
public record CheckpointSettings(long intervalMillis, int keep) {
  /** With no tables there is nothing to keep, unless, once, that they were dropped. */
  boolean isWorthSaving(ClusterState state) {
    CheckpointNotes.Latest latest = CheckpointNotes.latest(state);
    return keep > 0
        && state.ready()
        && state.catalog().freed().isEmpty()
        && (!state.catalog().tables().isEmpty() || (latest != null && !latest.empty()));
  }
}
