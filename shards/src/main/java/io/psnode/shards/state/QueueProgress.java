package io.psnode.shards.state;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The difference between two states in which only data queues have moved on. Takes are by far the
 * most frequent decisions, and concern no client and no shard. So they are sent and stored in this
 * form, and leave the state's version as it is.
 *
 * @param from the {@link ClusterState#queueRevision} that it builds on
 * @param changed by their place in the list of queues
 */
public record QueueProgress(
    long version, long from, long to, Map<Integer, DataQueueState> changed) {
  /** Null if the states differ in anything else, or in the number of their queues. */
  public static @Nullable QueueProgress between(ClusterState before, ClusterState after) {
    if (before.queues().size() != after.queues().size()) {
      return null;
    }
    Map<Integer, DataQueueState> changed = new HashMap<>();
    for (int i = 0; i < after.queues().size(); i++) {
      if (!before.queues().get(i).equals(after.queues().get(i))) {
        changed.put(i, after.queues().get(i));
      }
    }
    QueueProgress progress =
        new QueueProgress(before.version(), before.queueRevision(), after.queueRevision(), changed);
    return progress.applyTo(before).equals(after) ? progress : null;
  }

  /** Only among the states of one ballot do these numbers name one state. */
  public boolean buildsOn(ClusterState state) {
    return state.version() == version && state.queueRevision() == from;
  }

  public ClusterState applyTo(ClusterState state) {
    return state.edit(
        draft -> {
          changed.forEach(draft.queues::set);
          draft.queueRevision = to;
        });
  }
}
