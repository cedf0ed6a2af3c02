package io.psnode.shards.consensus;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.Notes;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Keeps what users can add to the state small enough to travel in one control message. */
final class StateSize {
  /** Of a message's 2 MiB, the rest is for nodes, placements and events. */
  private static final int MAX_USER_BYTES = 1_600_000;

  private StateSize() {}

  static ClusterState checkGrowth(ClusterState before, ClusterState after) {
    // A take comes here, and must not cost more in a cluster that has many tables.
    if (after.catalog().equals(before.catalog())
        && after.notes().equals(before.notes())
        && groupBytes(after) <= groupBytes(before)) {
      return after;
    }
    long bytes = userBytes(after);
    if (bytes > MAX_USER_BYTES && bytes > userBytes(before)) {
      throw ErrorCode.INVALID.refusal(
          "the cluster's tables, groups and queues may take "
              + MAX_USER_BYTES
              + " bytes to describe, and this would make it "
              + bytes
              + "; drop some, or shorten their names");
    }
    return after;
  }

  private static long userBytes(ClusterState state) {
    long bytes = groupBytes(state);
    for (TableDef table : state.catalog().stored()) {
      bytes +=
          130
              + bytesOf(table.name())
              + bytesOf(table.owner())
              + bytesOf(table.origin())
              + bytesOf(table.imported())
              + 20L * table.optimizer().settings().size()
              + 6L * table.shape().size();
    }
    for (Map.Entry<String, String> note : state.notes().entrySet()) {
      if (Notes.isOfANamespace(note.getKey())) {
        bytes += bytesOf(note.getKey()) + bytesOf(note.getValue());
      }
    }
    return bytes;
  }

  private static long groupBytes(ClusterState state) {
    long bytes = 0;
    for (Group group : state.groups()) {
      bytes += 400 + 24L * group.seats().size();
      bytes += group.barriers().keySet().stream().mapToLong(name -> 12 + bytesOf(name)).sum();
    }
    for (DataQueueState queue : state.queues()) {
      bytes += 600 + bytesOf(queue.source()) + 20L * queue.open().size();
    }
    return bytes;
  }

  private static long bytesOf(@Nullable String text) {
    return text == null ? 0 : text.getBytes(StandardCharsets.UTF_8).length;
  }
}
