package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.RestoreOutcome;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.state.WriteFence;
import org.jspecify.annotations.Nullable;

/**
 * A restore. Its client is told only what the cluster's state records, so a restore that was
 * refused can never happen later, and one that has happened is never made again.
 *
 * <pre>
 * no outcome yet -> attempt -+-> swapped
 *       ^                    +-> retry, or too little room beside the old tables -> again
 *       |                    +-> failed after the old tables were freed -> alarm, left for later
 *       +--- commit a refusal <- failed otherwise
 * </pre>
 */
final class RestoreJob extends CheckpointJob<Manifest> {
  private final RestoreRequest request;
  private RestoreAttempt.Mode mode = RestoreAttempt.Mode.USUAL;
  private @Nullable Manifest read;

  RestoreJob(CheckpointHost host, RestoreRequest request) {
    super(host, request.requestId());
    this.request = request;
  }

  @Override
  protected void begin() {
    RestoreOutcome outcome = CheckpointNotes.outcome(host.state().notes(), requestId);
    if (outcome == null) {
      requireLeading();
      if (WriteFence.isUp(host.state())) {
        // The last checkpoint is waiting for its turn, and would not hold what was restored after
        // it.
        throw ErrorCode.RETRY.refusal(WriteFence.REASON);
      }
      RestoreAttempt attempt = new RestoreAttempt(host, request, mode, progress);
      await(attempt.start(), this::finish, refusal -> failed(attempt, refusal));
    } else if (outcome.code() != 0) {
      fail(ErrorCode.ofNumber(outcome.code()).refusal(outcome.text()));
    } else if (read != null && read.name().equals(outcome.text())) {
      finish(read);
    } else {
      await(
          host.onStore(() -> host.store(request.namespace()).read(outcome.text())),
          this::finish,
          refusal ->
              fail(
                  ErrorCode.RETRY.refusal(
                      "checkpoint "
                          + outcome.text()
                          + " was restored, but "
                          + refusal.getMessage())));
    }
  }

  private void failed(RestoreAttempt attempt, Refusal last) {
    read = attempt.manifest() != null ? attempt.manifest() : read;
    CheckpointNotes.PendingRestore pending = CheckpointNotes.pending(host.state());
    boolean freed = pending != null && pending.request().requestId() == requestId;
    if (isWorthRetrying(last)) {
      after(RETRY_MILLIS, this::begin);
    } else if (freed) {
      Refusal later = ErrorCode.RETRY.refusal(last.getMessage());
      await(
          commit(new CheckpointDecision.Alarm(last.getMessage(), true)),
          raised -> fail(later),
          unheard -> fail(later));
    } else if (last.code() == ErrorCode.FULL && attempt.couldGoInPlace()) {
      mode = RestoreAttempt.Mode.PREFER_IN_PLACE;
      begin();
    } else {
      refuse("restore" + Namespaces.suffix(request.namespace()), attempt.token, last);
    }
  }
}
