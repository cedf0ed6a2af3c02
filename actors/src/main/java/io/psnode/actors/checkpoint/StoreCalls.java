package io.psnode.actors.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/**
 * Runs calls to the checkpoint store with a deadline. Nothing can end a call that hangs in a file
 * system, so it keeps its thread, and only so many may be under way.
 */
final class StoreCalls {
  private static final int MAX_UNDER_WAY = 64;

  private final Executor threads;
  private final Duration deadline;
  private final ErrorCode whenLate;
  private final Semaphore places = new Semaphore(MAX_UNDER_WAY);

  StoreCalls(Executor threads, Duration deadline, ErrorCode whenLate) {
    this.threads = threads;
    this.deadline = deadline;
    this.whenLate = whenLate;
  }

  <T> CompletableFuture<T> run(Supplier<T> call) {
    if (!places.tryAcquire()) {
      return CompletableFuture.failedFuture(late(MAX_UNDER_WAY + " earlier calls"));
    }
    try {
      return CompletableFuture.supplyAsync(
              () -> {
                try {
                  return call.get();
                } finally {
                  places.release();
                }
              },
              threads)
          .orTimeout(deadline.toMillis(), TimeUnit.MILLISECONDS)
          .exceptionallyCompose(
              failure ->
                  CompletableFuture.failedFuture(
                      failure instanceof TimeoutException
                          ? late("for " + deadline.toSeconds() + " s")
                          : failure));
    } catch (RejectedExecutionException stopped) {
      return CompletableFuture.failedFuture(ErrorCode.RETRY.refusal("the server is stopping"));
    }
  }

  private Refusal late(String what) {
    return whenLate.refusal("--checkpoint-dir hangs: it has not answered " + what);
  }
}
