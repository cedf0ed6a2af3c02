package io.psnode.actors.node;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.psnode.actors.membership.NodeHandshaker;
import io.psnode.actors.node.Ending.Cause;
import io.psnode.actors.settings.Failures;
import io.psnode.transport.netty.RowNetwork;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeoutException;
import org.apache.pekko.Done;
import org.apache.pekko.actor.CoordinatedShutdown;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The three ways out of a cluster. A node that is <em>stopped</em> drains its shards and leaves. A
 * node that is <em>downed</em>, in mid-drain too, stops serving. A node that is <em>aborted</em>
 * does neither. The first two run as Pekko's coordinated shutdown.
 */
final class Shutdown {
  private static final Logger LOG = LoggerFactory.getLogger(Shutdown.class);

  private static final Duration TERMINATION_TIMEOUT = Duration.ofSeconds(30);

  private static final Ending REMOVED =
      new Ending(
          Cause.REMOVED,
          "this node was removed from the cluster: it was frozen, cut off from the majority, or"
              + " left with too few other members. Start it again to rejoin");

  /** Releasing the network blocks, so it must not run on one of the network's threads. */
  private static final Executor OWN_THREAD = task -> new Thread(task, "ps-node-shutdown").start();

  private final ActorSystem<?> system;
  private final NodeRuntime runtime;
  private final RowNetwork network;
  private final NodeHandshaker handshaker;
  private final Duration timeout;

  private final CompletableFuture<Void> begun = new CompletableFuture<>();
  private final CompletableFuture<Void> removed = new CompletableFuture<>();

  /** The first reason given is the one that counts. */
  private final CompletableFuture<Ending> reason = new CompletableFuture<>();

  private final CompletableFuture<Void> terminated = new CompletableFuture<>();
  private final CompletableFuture<Ending> ended;
  private volatile boolean asked;

  /** The checkpoint that was taken because the hand-over was late. */
  private volatile @Nullable String fallback;

  Shutdown(
      ActorSystem<?> system,
      NodeRuntime runtime,
      RowNetwork network,
      NodeHandshaker handshaker,
      Duration timeout) {
    this.system = system;
    this.runtime = runtime;
    this.network = network;
    this.handshaker = handshaker;
    this.timeout = timeout;
    this.ended = terminated.thenApplyAsync(unused -> release(), OWN_THREAD);
    begun.thenRun(handshaker::leave);
    system.getWhenTerminated().whenComplete((done, failure) -> terminated.complete(null));
    Cluster.get(system).registerOnMemberRemoved(() -> removed.complete(null));
    CoordinatedShutdown.get(system)
        .addTask(CoordinatedShutdown.PhaseBeforeClusterShutdown(), "save-shards", this::saveShards);
  }

  CompletableFuture<Void> begun() {
    return begun;
  }

  CompletableFuture<Ending> ended() {
    return ended;
  }

  void stop() {
    asked = true;
    if (handshaker.clusterId() == null) {
      abort(new Ending(Cause.STOPPED, "stopped before it joined a cluster"));
    } else if (begun.complete(null)) {
      CoordinatedShutdown.get(system).runAll(CoordinatedShutdown.jvmExitReason());
    }
  }

  void abort(Ending ending) {
    reason.complete(ending);
    begun.complete(null);
    OWN_THREAD.execute(
        () -> {
          network.close();
          system.terminate();
          terminated.completeOnTimeout(null, TERMINATION_TIMEOUT.toMillis(), MILLISECONDS);
        });
  }

  private CompletionStage<Done> saveShards() {
    begun.complete(null);
    if (reason.isDone()) {
      return CompletableFuture.completedFuture(Done.done());
    }
    CompletableFuture<Ending> outcome = asked && !removed.isDone() ? drain() : stopServing();
    return outcome
        .orTimeout(timeout.toMillis(), MILLISECONDS)
        .exceptionally(this::unsaved)
        .thenApply(
            ending -> {
              reason.complete(ending);
              return Done.done();
            });
  }

  private CompletableFuture<Ending> drain() {
    CompletableFuture<Object> over =
        CompletableFuture.anyOf(runtime.drain().toCompletableFuture(), removed);
    over.handle((done, failure) -> false)
        .completeOnTimeout(true, timeout.toMillis() / 2, MILLISECONDS)
        .thenAccept(
            late -> {
              if (late && !reason.isDone()) {
                saveStrandedShards();
              }
            });
    return over.thenCompose(
        unused ->
            removed.isDone()
                ? stopServing()
                : CompletableFuture.completedFuture(new Ending(Cause.STOPPED, "stopped")));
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

  private CompletableFuture<Ending> stopServing() {
    runtime.stopServing();
    return CompletableFuture.completedFuture(REMOVED);
  }

  private Ending unsaved(@Nullable Throwable failure) {
    if (failure == null || removed.isDone() || !asked) {
      return REMOVED;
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

  private Ending release() {
    begun.complete(null);
    try {
      network.close();
      runtime.close();
    } catch (RuntimeException e) {
      LOG.warn("Could not release everything", e);
    }
    return reason.getNow(new Ending(Cause.FAILED, "the actor system failed; the log says why"));
  }
}
