package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.state.WriteFence;
import java.util.function.Function;

/**
 * A clone, or a namespace's drop: a job that one decision makes true. As with a restore, its client
 * is told only what the cluster's state records.
 *
 * <pre>
 * no outcome yet -> attempt -+-> decided
 *       ^                    +-> retry -> again
 *       +--- commit a refusal <- failed otherwise
 * </pre>
 */
final class CatalogJob extends CheckpointJob<Boolean> {
  private final String what;
  private final Function<JobProgress, Attempt<Boolean>> attempts;

  CatalogJob(
      CheckpointHost host,
      long requestId,
      String what,
      Function<JobProgress, Attempt<Boolean>> attempts) {
    super(host, requestId);
    this.what = what;
    this.attempts = attempts;
  }

  @Override
  protected void begin() {
    CheckpointNotes.RestoreOutcome outcome =
        CheckpointNotes.outcome(host.state().notes(), requestId);
    if (outcome == null) {
      attempt();
    } else if (outcome.code() == 0) {
      finish(true);
    } else {
      fail(ErrorCode.ofNumber(outcome.code()).refusal(outcome.text()));
    }
  }

  /** The job fails with {@code retry} where it would keep more urgent work from its turn. */
  private void attempt() {
    requireLeading();
    if (WriteFence.isUp(host.state())) {
      throw ErrorCode.RETRY.refusal(WriteFence.REASON);
    } else if (!host.state().ready()) {
      throw ErrorCode.RETRY.refusal("the cluster is not ready yet");
    }
    Attempt<Boolean> attempt = attempts.apply(progress);
    await(
        attempt.start(),
        this::finish,
        last -> {
          if (isWorthRetrying(last)) {
            after(RETRY_MILLIS, this::begin);
          } else {
            refuse(what, attempt.token, last);
          }
        });
  }
}
