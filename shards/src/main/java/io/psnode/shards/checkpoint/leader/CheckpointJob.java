package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.LongPoll;
import io.psnode.shards.checkpoint.protocol.StateMachine;

/**
 * A save, a restore, a clone or a namespace's drop, through as many attempts as failovers and moves
 * make it take. It fails with {@code retry} if it is left to another leader, or to a later job of
 * this one.
 */
abstract class CheckpointJob<R> extends StateMachine<R> {
  static final long RETRY_MILLIS = 500;

  /** Long enough for a failover, and shorter than a client waits for progress. */
  private static final long RETRY_FOR_MILLIS = 40_000;

  private static final int MAX_RENEWALS = 3;
  private static final int MAX_MESSAGE_CHARS = 1_000;

  final long requestId;
  final JobProgress progress = new JobProgress();
  final LongPoll poll;
  private long giveUpMillis = Long.MAX_VALUE;
  private long lastFailureMillis;
  private int renewals;

  CheckpointJob(CheckpointHost host, long requestId) {
    super(host);
    this.requestId = requestId;
    this.lastFailureMillis = host.monotonicMillis();
    this.poll = new LongPoll(host, result());
  }

  final void requireLeading() {
    if (CheckpointLeader.of(host) != host.self()) {
      throw ErrorCode.RETRY.refusal("another server took over");
    }
  }

  final boolean isWorthRetrying(Refusal refusal) {
    if (refusal.code() != ErrorCode.RETRY) {
      return false;
    }
    long nowMillis = host.monotonicMillis();
    // An attempt that worked for long before a failover says nothing against the next.
    if (nowMillis - lastFailureMillis > RETRY_FOR_MILLIS && renewals++ < MAX_RENEWALS) {
      giveUpMillis = Long.MAX_VALUE;
    }
    lastFailureMillis = nowMillis;
    giveUpMillis = Math.min(giveUpMillis, host.monotonicMillis() + RETRY_FOR_MILLIS);
    return host.monotonicMillis() < giveUpMillis;
  }

  /** Commits the refusal, so that no attempt can succeed after it, and begins again to read it. */
  final void refuse(String job, long token, Refusal last) {
    requireLeading();
    Refusal refusal = finalRefusal(job, last);
    String message = refusal.getMessage();
    var outcome =
        new CheckpointNotes.RestoreOutcome(
            requestId,
            refusal.code().number(),
            message.substring(0, Math.min(message.length(), MAX_MESSAGE_CHARS)));
    progress.awaited = JobProgress.COORDINATOR;
    await(
        commit(new CheckpointDecision.Refuse(token, outcome, isAlarming(last))),
        committed -> begin(),
        unheard -> after(RETRY_MILLIS, () -> refuse(job, token, last)));
  }

  /** Whether it is the cluster's fault, and not the request's. */
  static boolean isAlarming(Refusal refusal) {
    ErrorCode code = refusal.code();
    return code != ErrorCode.INVALID && code != ErrorCode.NOT_FOUND && code != ErrorCode.CONFLICT;
  }

  /** What the client is told when the job is given up. */
  static Refusal finalRefusal(String job, Refusal last) {
    ErrorCode code = last.code() == ErrorCode.RETRY ? ErrorCode.FAILED : last.code();
    return isAlarming(last) ? code.refusal("the " + job + " failed: " + last.getMessage()) : last;
  }
}
