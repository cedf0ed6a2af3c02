package io.psnode.shards.checkpoint.protocol;

import java.util.concurrent.CompletableFuture;

/** Holds a request for progress until its work has ended, or for a second. */
public final class LongPoll {
  private static final long HOLD_MILLIS = 1_000;

  private final CheckpointHost host;
  private final CompletableFuture<?> work;
  private CompletableFuture<Boolean> held = CompletableFuture.completedFuture(false);

  public LongPoll(CheckpointHost host, CompletableFuture<?> work) {
    this.host = host;
    this.work = work;
    work.whenComplete((value, failure) -> held.complete(true));
  }

  /** Completes with whether the work has ended. It never fails. */
  public CompletableFuture<Boolean> next() {
    if (work.isDone()) {
      return CompletableFuture.completedFuture(true);
    } else if (held.isDone()) {
      CompletableFuture<Boolean> fresh = new CompletableFuture<>();
      held = fresh;
      host.after(HOLD_MILLIS).thenRun(() -> fresh.complete(false));
    }
    return held;
  }
}
