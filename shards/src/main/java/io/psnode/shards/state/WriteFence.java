package io.psnode.shards.state;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The decision that no more writes are taken, because all servers are stopping and their last
 * checkpoint must hold every one. As a committed decision it also binds a backup that is promoted
 * later, and a server that joins meanwhile.
 *
 * @param id from the cluster's sequence of ids, so a shard that is lost later has a higher one
 * @param requestId of the last checkpoint, so that all servers ask for the same one
 */
public record WriteFence(int id, long requestId) {
  public static final String REASON = "the servers are stopping, and take no more writes";

  private static final String NOTE = "checkpoint.fence";

  public static boolean isUp(ClusterState state) {
    return state.notes().containsKey(NOTE);
  }

  public static @Nullable WriteFence in(Map<String, String> notes) {
    return Notes.read(notes, NOTE, WriteFence.class);
  }

  /** Does nothing if it is up. */
  public static void raise(ClusterState.Draft draft, long requestId) {
    if (!draft.notes.containsKey(NOTE)) {
      Notes.write(draft, NOTE, new WriteFence(draft.takeId(), requestId));
    }
  }

  public static void lift(ClusterState.Draft draft) {
    draft.notes.remove(NOTE);
  }
}
