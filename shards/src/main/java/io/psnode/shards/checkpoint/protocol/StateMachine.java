package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.PsException;
import io.psnode.api.internal.Refusal;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A state machine that runs once, to a result or a refusal. Each transition is a method that starts
 * an effect and names the transition for its outcome. Outcomes that come after the end are ignored.
 */
public abstract class StateMachine<R> {
  protected final CheckpointHost host;
  private final CompletableFuture<R> result = new CompletableFuture<>();
  private boolean ended;

  protected StateMachine(CheckpointHost host) {
    this.host = host;
  }

  /** The first transition. */
  protected abstract void begin();

  /** Runs once, at the end, before anybody hears the result. */
  protected void cleanUp() {}

  public final CompletableFuture<R> start() {
    step(this::begin);
    return result;
  }

  public final CompletableFuture<R> result() {
    return result;
  }

  public final boolean ended() {
    return ended;
  }

  /** A failure of the effect, or a refusal that {@code next} throws, ends this machine. */
  protected final <T> void await(CompletableFuture<T> effect, Consumer<T> next) {
    await(effect, next, this::fail);
  }

  /** {@code failed} gets the effect's failure, and not what {@code next} throws. */
  protected final <T> void await(
      CompletableFuture<T> effect, Consumer<T> next, Consumer<Refusal> failed) {
    effect.whenComplete(
        (value, failure) ->
            step(
                () -> {
                  if (failure == null) {
                    next.accept(value);
                  } else {
                    failed.accept(refusalOf(failure));
                  }
                }));
  }

  protected final void after(long millis, Runnable next) {
    await(host.after(millis), none -> next.run());
  }

  /** Completes once the decision is committed, and this node's state shows it. */
  protected final CompletableFuture<Void> commit(CheckpointDecision decision) {
    return host.decide(decision).thenCompose(host::whenVersion);
  }

  /** Puts a warning among the cluster's events, or else in this node's log. It never fails. */
  protected final CompletableFuture<Void> alarm(String event) {
    return decideOrLog(new CheckpointDecision.Alarm(event, false), event);
  }

  /** An alarm that also stays among the cluster's warnings until a save works. */
  protected final CompletableFuture<Void> saveFailed(
      @Nullable String namespace, boolean picked, String event) {
    return decideOrLog(new CheckpointDecision.SaveFailed(namespace, picked, event), event);
  }

  private CompletableFuture<Void> decideOrLog(CheckpointDecision decision, String event) {
    return host.decide(decision)
        .handle(
            (version, failure) -> {
              if (failure != null) {
                host.warn(event);
              }
              return null;
            });
  }

  protected final void finish(R value) {
    if (end()) {
      result.complete(value);
    }
  }

  public final void fail(Refusal refusal) {
    if (end()) {
      result.completeExceptionally(refusal);
    }
  }

  private boolean end() {
    if (ended) {
      return false;
    }
    ended = true;
    cleanUp();
    return true;
  }

  private void step(Runnable transition) {
    try {
      if (!ended) {
        transition.run();
      }
    } catch (RuntimeException thrown) {
      fail(refusalOf(thrown));
    }
  }

  private Refusal refusalOf(Throwable failure) {
    Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
    if (cause instanceof RuntimeException thrown
        && !(cause instanceof Refusal || cause instanceof PsException)) {
      host.bug(thrown);
    }
    return Refusal.of(failure);
  }
}
