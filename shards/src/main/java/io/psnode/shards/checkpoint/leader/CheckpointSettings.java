package io.psnode.shards.checkpoint.leader;

import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.state.ClusterState;
import java.util.List;

/**
 * When a server saves by itself.
 *
 * @param intervalMillis 0 for never by the clock
 * @param keep how many automatic checkpoints stay; 0 if this server only reads the store
 */
public record CheckpointSettings(long intervalMillis, int keep) {
  /** The namespaces to save unasked, in order. */
  List<String> worthSaving(ClusterState state) {
    return CheckpointNotes.namespaces(state).stream()
        .filter(namespace -> isWorthSaving(state, namespace))
        .toList();
  }

  /** With no tables there is nothing to keep, unless, once, that they were dropped. */
  boolean isWorthSaving(ClusterState state, String namespace) {
    CheckpointNotes.Latest latest = CheckpointNotes.latest(state, namespace);
    return keep > 0
        && state.ready()
        && !state.catalog().hasFreedIn(namespace)
        && (!state.catalog().tablesIn(namespace).isEmpty() || (latest != null && !latest.empty()));
  }
}
