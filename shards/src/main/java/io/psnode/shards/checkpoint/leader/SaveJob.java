package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import java.util.List;
import java.util.Locale;

/**
 * A save.
 *
 * <pre>
 * claim the store -> attempt, again after each retry -> prune older checkpoints -> announce
 * </pre>
 *
 * The last two steps cannot make it fail.
 */
final class SaveJob extends CheckpointJob<Manifest> {
  /** Stopping servers leave as soon as their last checkpoint is published, votes and all. */
  private static final long ANNOUNCE_MILLIS = 2_000;

  private final SaveRequest request;
  private final int keep;

  SaveJob(CheckpointHost host, SaveRequest request, int keep) {
    super(host, request.requestId());
    this.request = request;
    this.keep = keep;
  }

  @Override
  protected void begin() {
    await(host.runOnStore(host::claimStore), claimed -> attempt(), this::failed);
  }

  private void attempt() {
    requireLeading();
    SaveAttempt attempt = new SaveAttempt(host, request, progress);
    await(attempt.start(), saved -> prune(attempt, saved), this::failed);
  }

  private void failed(Refusal last) {
    requireLeading();
    Refusal refusal = finalRefusal("checkpoint" + Namespaces.suffix(request.namespace()), last);
    if (isWorthRetrying(last)) {
      after(RETRY_MILLIS, this::begin);
    } else if (isAlarming(last)) {
      await(
          saveFailed(request.namespace(), !request.tables().isEmpty(), refusal.getMessage()),
          raised -> fail(refusal));
    } else {
      fail(refusal);
    }
  }

  private void prune(SaveAttempt attempt, Manifest saved) {
    List<Long> damaged = CheckpointNotes.damaged(host.state(), request.namespace());
    await(
        host.runOnStore(() -> host.claimedStore(request.namespace()).prune(keep, damaged)),
        pruned -> announce(attempt, saved),
        refusal -> {
          host.warn("Older checkpoints stay: " + refusal.getMessage());
          announce(attempt, saved);
        });
  }

  private void announce(SaveAttempt attempt, Manifest saved) {
    String event =
        String.format(
            Locale.ROOT,
            "saved checkpoint %s%s: %,d rows, %.1f MB",
            saved.name(),
            Namespaces.suffix(request.namespace()),
            saved.rows(),
            saved.bytes() / 1e6);

    var decision =
        new CheckpointDecision.Saved(
            attempt.token, request.namespace(), CheckpointNotes.Latest.of(saved), event);
    await(commit(decision), committed -> finish(saved), noCoordinator -> finish(saved));
    after(ANNOUNCE_MILLIS, () -> finish(saved));
  }
}
