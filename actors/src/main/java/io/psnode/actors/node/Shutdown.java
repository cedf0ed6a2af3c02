package io.psnode.actors.node;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.psnode.actors.control.NodeDisk;
import io.psnode.actors.membership.Membership;
import io.psnode.actors.node.Ending.Cause;
import io.psnode.actors.settings.Failures;
import io.psnode.transport.netty.RowNetwork;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeoutException;
import org.apache.pekko.actor.typed.ActorSystem;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The two ways in which a node ends. One that is <em>stopped</em> drains its shards and leaves. One
 * that is <em>aborted</em> does neither. Nothing that the members of its cluster do or fail to do
 * ends a node.
 */
final class Shutdown {
  private static final Logger LOG = LoggerFactory.getLogger(Shutdown.class);

  private static final Duration TERMINATION_TIMEOUT = Duration.ofSeconds(30);

  /** Releasing blocks, and must not run on a thread of what it releases. */
  private static final Executor OWN_THREAD = task -> new Thread(task, "ps-node-shutdown").start();

  private final ActorSystem<?> system;
  private final NodeRuntime runtime;
  private final RowNetwork network;
  private final Membership membership;
  private final Duration timeout;

  private final CompletableFuture<Void> begun = new CompletableFuture<>();

  /** The first reason given is the one that counts. */
  private final CompletableFuture<Ending> reason = new CompletableFuture<>();

  private final CompletableFuture<Ending> ended;

  /** Whether the log is synced and closed, or left as after {@code kill -9}. */
  private volatile boolean orderly;

  /** The checkpoint that was taken because the hand-over was late. */
  private volatile @Nullable String fallback;

  Shutdown(
      ActorSystem<?> system,
      NodeRuntime runtime,
      RowNetwork network,
      Membership membership,
      Duration timeout) {
    this.system = system;
    this.runtime = runtime;
    this.network = network;
    this.membership = membership;
    this.timeout = timeout;
    this.ended = reason.thenApplyAsync(this::release, OWN_THREAD);
    begun.thenRun(membership.handshaker()::stop);
    system
        .getWhenTerminated()
        .whenComplete(
            (done, failure) ->
                abort(new Ending(Cause.FAILED, "the actor system failed; the log says why")));
  }

  CompletableFuture<Void> begun() {
    return begun;
  }

  CompletableFuture<Ending> ended() {
    return ended;
  }

  void stop() {
    if (!membership.joined().isDone()) {
      end(new Ending(Cause.STOPPED, "stopped before it joined a cluster"));
    } else if (begun.complete(null)) {
      drain()
          .thenApply(drained -> new Ending(Cause.STOPPED, "stopped"))
          .orTimeout(timeout.toMillis(), MILLISECONDS)
          .exceptionally(this::unsaved)
          .thenAccept(this::leave);
    }
  }

  /** Ends a node that is no member and has nothing to hand over, and closes its log. */
  void end(Ending ending) {
    orderly = true;
    abort(ending);
  }

  void abort(Ending ending) {
    begun.complete(null);
    membership.close(false);
    reason.complete(ending);
  }

  private void leave(Ending ending) {
    if (!reason.isDone()) {
      orderly = true;
      membership.close(true);
      membership.ended().whenComplete((done, failure) -> reason.complete(ending));
    }
  }

  private CompletableFuture<Void> drain() {
    CompletableFuture<Void> drained = runtime.drain().toCompletableFuture();
    drained
        .handle((done, failure) -> false)
        .completeOnTimeout(true, timeout.toMillis() / 2, MILLISECONDS)
        .thenAccept(
            late -> {
              if (late && !reason.isDone() && !disk().durable()) {
                saveStrandedShards();
              }
            });
    return drained;
  }

  /**
   * Takes a fallback checkpoint. The hand-over goes on meanwhile, since only a hand-over loses no
   * writes.
   */
  private void saveStrandedShards() {
    runtime
        .saveStrandedShards()
        .whenComplete(
            (name, failure) -> {
              if (failure != null) {
                LOG.error("The hand-over is late, and {}", Failures.describe(failure));
              } else if (name.isPresent()) {
                fallback = name.get();
                LOG.warn(
                    "No server has taken this one's shards in half of --stop-timeout, so it saved checkpoint {}",
                    name.get());
              }
            });
  }

  private NodeDisk disk() {
    return runtime.context().disk();
  }

  private Ending unsaved(Throwable failure) {
    if (disk().durable() && failure instanceof TimeoutException) {
      LOG.warn("--stop-timeout ran out during the hand-over. The rows stay in the data folder");
      return new Ending(Cause.STOPPED, "stopped");
    }
    if (disk().durable()) {
      return new Ending(
          Cause.FAILED,
          "stopped with its rows in its data folder, but without a last checkpoint: "
              + Failures.describe(failure));
    }
    if (fallback != null) {
      return new Ending(
          Cause.FAILED,
          "stopped before its shards were handed over. Checkpoint %s has them, without the writes since; if status shows lost shards, run: restore --name %s"
              .formatted(fallback, fallback));
    }
    return new Ending(
        Cause.FAILED,
        failure instanceof TimeoutException
            ? "stopped before its shards were handed over or saved: --stop-timeout ran out"
            : "stopped without handing over or saving its shards: " + Failures.describe(failure));
  }

  private Ending release(Ending ending) {
    try {
      network.close();
      system.terminate();
      CompletableFuture.allOf(system.getWhenTerminated().toCompletableFuture(), membership.ended())
          .handle((done, failure) -> true)
          .completeOnTimeout(false, TERMINATION_TIMEOUT.toMillis(), MILLISECONDS)
          .join();
      runtime.close();
    } catch (RuntimeException e) {
      LOG.warn("Could not release everything", e);
    }
    // A shard that has not stopped could still append, after the log was marked as complete.
    if (!orderly || !system.getWhenTerminated().toCompletableFuture().isDone()) {
      disk().abandon();
      return ending;
    }
    try {
      disk().close();
      return ending;
    } catch (IOException e) {
      return new Ending(Cause.FAILED, "could not sync the log: " + Failures.describe(e));
    }
  }
}
