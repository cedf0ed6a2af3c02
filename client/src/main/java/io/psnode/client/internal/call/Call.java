package io.psnode.client.internal.call;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.client.internal.connection.Deadline;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.Condition;
import org.jspecify.annotations.Nullable;

/**
 * One operation that the {@link CallScheduler} runs until it succeeds, fails or times out. Once
 * started, it is guarded by the event loop's lock.
 */
public abstract class Call<T> {
  public final CallScheduler loop;
  public final Deadline deadline;

  /** Set while a blocked caller waits for another thread to run the loop. */
  @Nullable Condition waiter;

  /** Set for an asynchronous call. */
  @Nullable CompletableFuture<T> future;

  private @Nullable T result;
  private @Nullable PsException failure;

  protected Call(CallScheduler loop, Deadline deadline) {
    this.loop = loop;
    this.deadline = deadline;
  }

  /** Sends whatever is due. Runs at the start, at each tick, and when the cluster has changed. */
  protected abstract void advance(long nowNanos);

  /** What the call is waiting for, worded to follow "timed out waiting for" in an error message. */
  protected abstract String awaited(long nowNanos);

  /** What the call would have done to the model if it failed now. */
  protected Outcome outcome() {
    return Outcome.NOT_APPLIED;
  }

  /** The caller's bytes that an asynchronous call keeps alive; 0 exempts it from back-pressure. */
  protected long weightBytes() {
    return 0;
  }

  /** Whether it changes rows. */
  protected boolean writes() {
    return false;
  }

  /** Runs once, when the call has ended either way. */
  protected void release() {}

  public final boolean isDone() {
    return result != null || failure != null;
  }

  /** Null unless the call has failed. */
  public final @Nullable PsException failure() {
    return failure;
  }

  protected final void succeed(T value) {
    if (!isDone()) {
      result = value;
      loop.end(this);
    }
  }

  protected final void fail(PsException cause) {
    if (!isDone()) {
      failure = cause;
      loop.end(this);
    }
  }

  final T resultOrThrow() {
    if (failure != null) {
      // Another thread may have made the exception while it ran the loop. Show the caller's stack.
      failure.fillInStackTrace();
      throw failure;
    }
    return Objects.requireNonNull(result);
  }

  final void completeFuture() {
    CompletableFuture<T> promised = Objects.requireNonNull(future);
    if (failure != null) {
      promised.completeExceptionally(failure);
    } else {
      promised.complete(result);
    }
  }
}
