package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * Makes a new cluster ready, with the newest checkpoint that is sound.
 *
 * <pre>
 * claim the store -> list it -> restore the newest -> if that is damaged, alarm, and the one before
 * </pre>
 *
 * If there are checkpoints and none is sound, it refuses: training on from nothing would soon
 * replace them. It also refuses, to be run again, after any fault that is not damage, as that one
 * may pass.
 */
final class ColdStart extends StateMachine<Boolean> {
  private final boolean saves;
  private final JobProgress progress;
  private final ArrayDeque<Manifest> candidates = new ArrayDeque<>();
  private final List<String> faults = new ArrayList<>();
  private final List<Long> damaged = new ArrayList<>();

  /** {@code saves} is false for a cluster that only reads the store. */
  ColdStart(CheckpointHost host, boolean saves, JobProgress progress) {
    super(host);
    this.saves = saves;
    this.progress = progress;
  }

  @Override
  protected void begin() {
    await(host.runOnFiles(host::claimStore), claimed -> list(), this::unclaimed);
  }

  /** A store that cannot be written can still be restored from. */
  private void unclaimed(Refusal refusal) {
    if (refusal.code() == ErrorCode.CONFLICT) {
      throw refusal;
    } else if (saves) {
      alarm("checkpoints will fail: " + refusal.getMessage());
    }
    list();
  }

  private void list() {
    await(
        host.onFiles(() -> host.store().list()),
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
          commit(new CheckpointDecision.PassOver(List.copyOf(damaged))),
          noted -> restore(candidate));
    } else if (faults.isEmpty()) {
      startEmpty();
    } else {
      throw ErrorCode.FAILED.refusal(
          "no checkpoint can be restored. Repair one, or move them away to start empty: "
              + faults.get(0));
    }
  }

  private void restore(Manifest candidate) {
    var request = new RestoreRequest(host.randomId(), candidate.name(), List.of());
    await(
        new RestoreAttempt(host, request, RestoreAttempt.Mode.COLD_START, progress).start(),
        restored -> finish(true),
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
                      + ", so what it alone holds is lost: "
                      + refusal.getMessage()),
              raised -> tryNext());
        });
  }

  /** It stages nothing, so it is harmless if another server has made the cluster ready since. */
  private void startEmpty() {
    long token = host.randomId();
    var swap =
        new CheckpointDecision.Swap(
            token, List.of(), new RestoreRequest(token, null, List.of()), "", null, null);
    long previous = CheckpointNotes.attempt(host.state().notes()).number();
    if (host.state().ready()) {
      finish(true);
    } else {
      await(
          commit(new CheckpointDecision.Begin(previous, token)),
          begun -> await(commit(swap), ready -> finish(true)));
    }
  }
}
