package io.psnode.shards.checkpoint.protocol;

import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.state.ClusterState;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The world around one node's checkpoint machines. Every effect returns at once. Its future
 * completes later as an event of the machines, which get one event at a time.
 */
public interface CheckpointHost {
  long self();

  /** The newest committed state that this node knows. */
  ClusterState state();

  boolean healthy(long node);

  /** Whether this node has answered a client's rows within the last few moments. */
  boolean servingClients();

  Arena arena();

  /** For manifests and for the ages of rows. It may jump. */
  long nowMillis();

  /** For timeouts. */
  long monotonicMillis();

  @Nullable String clusterId();

  /** Never 0. */
  long randomId();

  /** For the log, where the cluster's events cannot take it. */
  void warn(String message);

  /** A machine has thrown something other than a refusal. Its job fails. */
  void bug(RuntimeException thrown);

  CompletableFuture<Void> after(long millis);

  /** Completes once {@link #state} has this version; with {@code retry} if that takes seconds. */
  CompletableFuture<Void> whenVersion(long version);

  /**
   * Completes with the version that holds the decision. After a {@code retry} refusal it may still
   * be committed, at any time.
   */
  CompletableFuture<Long> decide(CheckpointDecision decision);

  /** Fails with {@code retry} if that node's worker does not answer in time. */
  CompletableFuture<WorkReport> askWorker(long node, WorkOrder order);

  /** Asks that node's leader for a save, and completes with its name if it is done. */
  CompletableFuture<Optional<String>> askToSave(long node, SaveRequest request);

  /** Runs {@code work} between two events of this node's shard, in the order of these calls. */
  <T> CompletableFuture<T> onShard(int shard, Function<Shard, CompletableFuture<T>> work);

  /** Runs blocking work on another thread. Only there may the store and the staging be used. */
  <T> CompletableFuture<T> onFiles(Supplier<T> work);

  default CompletableFuture<Boolean> runOnFiles(Runnable work) {
    return onFiles(
        () -> {
          work.run();
          return true;
        });
  }

  /**
   * Like {@link #onFiles}, for a few small requests to the store. It fails if they hang, but they
   * may then still take effect later.
   */
  default <T> CompletableFuture<T> onStore(Supplier<T> work) {
    return onFiles(work);
  }

  default CompletableFuture<Boolean> runOnStore(Runnable work) {
    return onStore(
        () -> {
          work.run();
          return true;
        });
  }

  /**
   * Like {@link #onFiles}, followed by a short rest, which leaves the disk and the processors to
   * clients.
   */
  <T> CompletableFuture<T> onFilesGently(Supplier<T> work);

  /** One namespace's checkpoints. Refuses if this node has no {@code --checkpoint-dir}. */
  CheckpointStore store(String namespace);

  /** The namespaces that have a place in the store, with the default one first. It blocks. */
  List<String> storedNamespaces();

  /** Refuses unless this cluster may write to the store; with CONFLICT if another one owns it. */
  void claimStore();

  /**
   * The store, to delete from. It checks the claim anew, since a pause at any point of a job can
   * have lost it to another cluster. It blocks.
   */
  default CheckpointStore claimedStore(String namespace) {
    claimStore();
    return store(namespace);
  }

  /** Null without a data folder. */
  @Nullable RestoreStaging staging();
}
