package io.psnode.testkit;

import java.time.Duration;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/** Waits that end in an {@link IllegalStateException} that names what did not happen. */
final class Waits {
  /** Generous, because build machines stall; a wait that succeeds never uses it up. */
  private static final Duration PATIENCE = Duration.ofMinutes(2);

  private static final long POLL_MILLIS = 50;

  private Waits() {}

  static <T> T get(String what, CompletionStage<T> result) {
    try {
      return result.toCompletableFuture().get(PATIENCE.toMillis(), TimeUnit.MILLISECONDS);
    } catch (TimeoutException e) {
      throw timedOut(what);
    } catch (ExecutionException e) {
      throw new IllegalStateException("waited in vain for " + what + ": " + e.getCause(), e);
    } catch (InterruptedException e) {
      throw interrupted(what, e);
    }
  }

  /** Polls until {@code obstacle} is empty. */
  static void until(String what, Supplier<String> obstacle) {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    for (String left = obstacle.get(); !left.isEmpty(); left = obstacle.get()) {
      if (System.nanoTime() - deadline > 0) {
        throw timedOut(what + ": " + left);
      }
      try {
        Thread.sleep(POLL_MILLIS);
      } catch (InterruptedException e) {
        throw interrupted(what, e);
      }
    }
  }

  private static IllegalStateException timedOut(String what) {
    return new IllegalStateException("waited " + PATIENCE.toSeconds() + " s for " + what);
  }

  private static IllegalStateException interrupted(String what, InterruptedException cause) {
    Thread.currentThread().interrupt();
    return new IllegalStateException("interrupted while waiting for " + what, cause);
  }
}
