package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.CheckpointListing;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayDeque;
import java.util.List;

/**
 * One try at dropping a namespace.
 *
 * <pre>
 * fence -> delete its checkpoints -> drop its tables, groups and queues
 * </pre>
 *
 * The checkpoints go first, since a new cluster would bring the namespace back from any that
 * stayed.
 */
final class DropAttempt extends Attempt<Boolean> {
  private final long requestId;

  DropAttempt(CheckpointHost host, long requestId, String namespace, JobProgress progress) {
    super(host, namespace, progress);
    this.requestId = requestId;
  }

  @Override
  void begun(ClusterState state) {
    requireNoOutcome(state, requestId);
    if (state.policy().checkpoints()) {
      await(onStore(this::list), names -> remove(new ArrayDeque<>(names)));
    } else {
      drop();
    }
  }

  /**
   * Runs on a file thread. The newest is first, so a crash leaves no increment without its base.
   */
  private List<String> list(CheckpointStore store) {
    return store.list().readable().stream()
        .sorted(CheckpointListing.OLDEST_FIRST.reversed())
        .map(Manifest::name)
        .toList();
  }

  /** One at a time, since each call to the store has a deadline, and a successor may save anew. */
  private void remove(ArrayDeque<String> names) {
    if (CheckpointNotes.attempt(host.state().notes()).token() != token) {
      throw ErrorCode.RETRY.refusal("another server took over");
    }
    String name = names.poll();
    progress.bytes++; // A client waits for as long as this changes.
    if (name == null) {
      await(host.runOnStore(() -> host.claimedStore(namespace).clear()), cleared -> drop());
    } else {
      await(
          host.runOnStore(() -> host.claimedStore(namespace).remove(name)),
          removed -> remove(names));
    }
  }

  private void drop() {
    await(
        commit(new CheckpointDecision.DropNamespace(token, requestId, namespace)),
        dropped -> finish(true));
  }
}
