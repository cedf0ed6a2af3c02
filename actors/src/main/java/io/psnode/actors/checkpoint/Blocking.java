package io.psnode.actors.checkpoint;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/** Blocking waits and retries for the checkpoint threads. Never call these from an actor. */
final class Blocking {
  static final Duration CALL_TIMEOUT = Duration.ofSeconds(10);

  private static final Duration TIMEOUT = Duration.ofSeconds(60);

  private Blocking() {}

  /** The result, or the failure as a refusal. */
  static <T> T result(Future<T> future, String awaited) {
    try {
      return future.get(TIMEOUT.toSeconds(), TimeUnit.SECONDS);
    } catch (ExecutionException failed) {
      throw Refusal.of(failed);
    } catch (TimeoutException silent) {
      throw ErrorCode.RETRY.refusal("waited " + TIMEOUT.toSeconds() + " s for " + awaited);
    } catch (InterruptedException stopped) {
      throw interrupted();
    }
  }

  static void pause(Duration length) {
    try {
      Thread.sleep(length.toMillis());
    } catch (InterruptedException stopped) {
      throw interrupted();
    }
  }

  /**
   * Repeats {@code attempt} while it refuses with {@code retry}, for up to {@code timeout} after
   * its first failure.
   */
  static <T> T retrying(Duration timeout, Duration between, Supplier<T> attempt) {
    long giveUpNanos = 0;
    for (int failures = 0; ; failures++) {
      try {
        return attempt.get();
      } catch (Refusal refusal) {
        giveUpNanos = failures == 0 ? System.nanoTime() + timeout.toNanos() : giveUpNanos;
        if (refusal.code() != ErrorCode.RETRY || System.nanoTime() - giveUpNanos > 0) {
          throw refusal;
        }
      }
      pause(between);
    }
  }

  /** Completes when {@code work} does, or after a second. It never fails. */
  static CompletableFuture<Boolean> briefly(CompletableFuture<?> work) {
    return work.handle((done, failure) -> true).completeOnTimeout(false, 1, TimeUnit.SECONDS);
  }

  static ThreadFactory daemons(String name) {
    return task -> {
      Thread thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }

  private static Refusal interrupted() {
    Thread.currentThread().interrupt();
    return ErrorCode.RETRY.refusal("the server is stopping");
  }
}
