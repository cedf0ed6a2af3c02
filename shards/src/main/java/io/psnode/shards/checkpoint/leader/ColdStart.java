package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * Brings one namespace back in a new cluster, from its newest checkpoint that is sound. Its result
 * is whether that has tables.
 *
 * <pre>
 * list the store -> restore the newest -> if that is damaged, alarm, and the one before
 * </pre>
 *
 * If there are checkpoints and none is sound, it refuses: training on from nothing would soon
 * replace them. It also refuses, to be run again, after any fault that is not damage, as that one
 * may pass.
 */
final class ColdStart extends StateMachine<Boolean> {
  private final String namespace;
  private final JobProgress progress;
  private final ArrayDeque<Manifest> candidates = new ArrayDeque<>();
  private final List<String> faults = new ArrayList<>();
  private final List<Long> damaged = new ArrayList<>();

  ColdStart(CheckpointHost host, String namespace, JobProgress progress) {
    super(host);
    this.namespace = namespace;
    this.progress = progress;
  }

  @Override
  protected void begin() {
    await(
        host.onFiles(() -> host.store(namespace).list()),
        listing -> {
          candidates.addAll(listing.resumable());
          listing.unreadable().forEach(fault -> faults.add(fault.getMessage()));
          faults.forEach(fault -> alarm("passing over a damaged checkpoint: " + fault));
          tryNext();
        });
  }

  private void tryNext() {
    Manifest candidate = candidates.poll();
    if (candidate != null) {
      // Trainers resume from the latest one's blob, which must go with the rows that they find.
      await(
          commit(new CheckpointDecision.PassOver(namespace, List.copyOf(damaged))),
          noted -> restore(candidate));
    } else if (faults.isEmpty()) {
      finish(false);
    } else {
      throw ErrorCode.FAILED.refusal(
          "no checkpoint"
              + Namespaces.suffix(namespace)
              + " can be restored. Repair one, or move them away to start empty: "
              + faults.get(0));
    }
  }

  private void restore(Manifest candidate) {
    var request = new RestoreRequest(host.randomId(), namespace, candidate.name(), List.of());
    await(
        new RestoreAttempt(host, request, RestoreAttempt.Mode.COLD_START, progress).start(),
        restored -> finish(!restored.tables().isEmpty()),
        refusal -> {
          if (!refusal.isDamage()) {
            throw refusal;
          }
          faults.add(refusal.getMessage());
          damaged.add(candidate.id());
          await(
              alarm(
                  "passing over damaged checkpoint "
                      + candidate.name()
                      + Namespaces.suffix(namespace)
                      + ", so what it alone holds is lost: "
                      + refusal.getMessage()),
              raised -> tryNext());
        });
  }
}
