package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.state.ClusterState;
import io.psnode.transport.CheckpointCalls;
import java.time.Duration;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs saves and restores, one at a time, on the longest-serving server that has the folder. It
 * keeps nothing that a successor would need: a repeated request starts its job again.
 */
final class CheckpointLeader {
  private static final Logger LOG = LoggerFactory.getLogger(CheckpointLeader.class);

  /** Long enough for a failover, and shorter than a client waits for progress. */
  private static final Duration TIMEOUT = Duration.ofSeconds(40);

  private static final Duration FIRST_START_DELAY = Duration.ofSeconds(1);
  private static final Duration MAX_START_DELAY = Duration.ofMinutes(1);
  private static final int MAX_WAITING_JOBS = 16;
  private static final int JOBS_REMEMBERED = 256;

  /** One save or restore, and how far it is. */
  static final class Job {
    final CompletableFuture<CheckpointCalls.Info> result = new CompletableFuture<>();
    volatile long bytes;
    volatile long version;
    volatile String awaited = "the coordinator";
  }

  private final NodeContext node;
  private final CheckpointFolder folder;
  private final CheckpointDecisions decisions;
  private final Saver saver;
  private final Restorer restorer;
  private final Runnable requireClaim;
  private final ExecutorService thread =
      Executors.newSingleThreadExecutor(Blocking.daemons("ps-node-checkpoint-director"));
  private final LinkedHashMap<Long, Job> jobs = new LinkedHashMap<>();
  private volatile Job running = new Job();
  private Future<?> backgroundTask = CompletableFuture.completedFuture(null);

  // Touched only by the thread above.
  private long intervalStartNanos = System.nanoTime();
  private long nextStartNanos = System.nanoTime();
  private Duration startDelay = FIRST_START_DELAY;

  CheckpointLeader(
      NodeContext node,
      CheckpointFolder folder,
      CheckpointDecisions decisions,
      Runnable requireClaim) {
    this.node = node;
    this.folder = folder;
    this.decisions = decisions;
    this.saver = new Saver(node, folder, decisions, event -> alarm(event, false));
    this.restorer = new Restorer(node, folder, decisions);
    this.requireClaim = requireClaim;
  }

  static CheckpointCalls.Info infoOf(Manifest saved) {
    Manifest.Base base = saved.base();
    return new CheckpointCalls.Info(
        saved.name(),
        saved.createdMillis(),
        base == null ? null : base.name(),
        saved.tables().stream().map(TableDef::name).toList(),
        saved.shards().stream().mapToLong(Manifest.Part::rows).sum(),
        saved.shards().stream().mapToLong(Manifest.Part::bytes).sum(),
        saved.blob(),
        saved.training().groupSteps());
  }

  CompletionStage<CheckpointCalls.Progress> save(CheckpointCalls.Save request) {
    if (request.name() != null) {
      CheckpointFolder.checkName(request.name());
    }
    try {
      int blobBytes =
          Base64.getDecoder().decode(Objects.requireNonNullElse(request.blob(), "")).length;
      Limits.checkRange("the blob's size", blobBytes, 0, CheckpointCalls.MAX_BLOB_BYTES);
    } catch (IllegalArgumentException notBase64) {
      throw ErrorCode.INVALID.refusal("the blob is not Base64");
    }
    return follow(request.requestId(), job -> runSave(request, job));
  }

  CompletionStage<CheckpointCalls.Progress> restore(CheckpointCalls.Restore request) {
    return follow(
        request.requestId(), job -> withRetries("restore", () -> restorer.restore(request, job)));
  }

  Manifest rescue(ClusterState state) {
    requireClaim.run();
    return saver.rescue(state);
  }

  private Manifest runSave(CheckpointCalls.Save request, Job job) {
    requireClaim.run();
    Manifest saved = withRetries("checkpoint", () -> saver.save(request, job));
    saver.announce(saved);
    return saved;
  }

  /**
   * Retries through failovers and shard moves. A final failure is also recorded as an event of the
   * cluster.
   */
  private Manifest withRetries(String what, Supplier<Manifest> attempt) {
    try {
      return Blocking.retrying(TIMEOUT, Duration.ofMillis(500), attempt);
    } catch (Refusal refusal) {
      ErrorCode code = refusal.code();
      if (thread.isShutdown()
          || code == ErrorCode.INVALID
          || code == ErrorCode.NOT_FOUND
          || code == ErrorCode.CONFLICT) {
        throw refusal;
      }
      String message = "the " + what + " failed: " + refusal.getMessage();
      alarm(message, false);
      throw (code == ErrorCode.RETRY ? ErrorCode.FAILED : code).refusal(message);
    }
  }

  private CompletionStage<CheckpointCalls.Progress> follow(
      long requestId, Function<Job, Manifest> work) {
    Job job = jobOf(requestId, work);
    return Blocking.briefly(job.result)
        .thenApply(
            done ->
                done
                    ? new CheckpointCalls.Progress(
                        Math.max(job.version, node.state().version()),
                        job.bytes,
                        "",
                        job.result.join())
                    // A job that waits its turn shows the progress of the one ahead.
                    : new CheckpointCalls.Progress(0, running.bytes, running.awaited, null));
  }

  private synchronized Job jobOf(long requestId, Function<Job, Manifest> work) {
    if (requestId == 0) {
      throw ErrorCode.INVALID.refusal("request_id must be random, and not 0");
    }
    Job known = jobs.get(requestId);
    if (known != null) {
      return known;
    }
    if (jobs.values().stream().filter(job -> !job.result.isDone()).count() >= MAX_WAITING_JOBS) {
      throw ErrorCode.RETRY.refusal(MAX_WAITING_JOBS + " saves and restores are waiting already");
    }
    if (jobs.size() >= JOBS_REMEMBERED) {
      jobs.remove(jobs.keySet().iterator().next());
    }
    Job job = new Job();
    jobs.put(requestId, job);
    job.result.completeAsync(() -> infoOf(work.apply(start(job))), thread);
    return job;
  }

  private Job start(Job job) {
    running = job;
    return job;
  }

  /**
   * Between jobs, runs a new cluster's restore and the periodic saves. One thread calls it often
   * while this node is the leader.
   */
  void tick() {
    if (backgroundTask.isDone()) {
      backgroundTask = thread.submit(this::runBackgroundTasks);
    }
  }

  private void runBackgroundTasks() {
    try {
      restorer.dropStaged();
      if (!node.state().ready()) {
        intervalStartNanos = System.nanoTime();
        startCluster();
      } else if (intervalHasPassed()) {
        try {
          if (isWorthSaving()) {
            runSave(automatic(ThreadLocalRandom.current().nextLong()), start(new Job()));
          }
        } finally {
          intervalStartNanos = System.nanoTime();
        }
      }
    } catch (Refusal refusal) {
      if (refusal.code() != ErrorCode.RETRY) {
        LOG.warn("No checkpoint was taken: {}", refusal.getMessage());
      }
    } catch (RuntimeException bug) {
      LOG.error("Checkpoints failed", bug);
    }
  }

  private boolean intervalHasPassed() {
    Duration interval = node.settings().checkpointInterval();
    return !interval.isZero()
        && Duration.ofNanos(System.nanoTime() - intervalStartNanos).compareTo(interval) >= 0;
  }

  /**
   * False without tables, unless the latest checkpoint still has some: then one more save records
   * that they were dropped.
   */
  boolean isWorthSaving() {
    ClusterState state = node.state();
    return node.settings().checkpointKeep() > 0
        && state.ready()
        && (!state.catalog().tables().isEmpty() || CheckpointDecisions.latestHasTables(state));
  }

  static CheckpointCalls.Save automatic(long requestId) {
    return new CheckpointCalls.Save(requestId, null, null, false, null);
  }

  private void startCluster() {
    if (node.state().placements().isEmpty() || System.nanoTime() - nextStartNanos < 0) {
      return;
    }
    try {
      requireNoOtherOwner();
      restorer.coldStart(start(new Job()));
    } catch (Refusal refusal) {
      if (refusal.code() != ErrorCode.RETRY) {
        alarm(refusal.getMessage(), true);
        nextStartNanos = System.nanoTime() + startDelay.toNanos();
        // Back off, since loading a model again is costly. Checking whether another cluster still
        // owns the folder is cheap, so that keeps its delay.
        if (refusal.code() != ErrorCode.CONFLICT && startDelay.compareTo(MAX_START_DELAY) < 0) {
          startDelay = startDelay.multipliedBy(2);
        }
      }
    }
  }

  /**
   * Refuses only if another cluster owns the folder. A read-only folder can still be restored from.
   */
  private void requireNoOtherOwner() {
    try {
      requireClaim.run();
    } catch (Refusal refusal) {
      if (refusal.code() == ErrorCode.CONFLICT) {
        throw refusal;
      }
      if (node.settings().checkpointKeep() > 0) {
        alarm("checkpoints will fail: " + refusal.getMessage(), false);
      }
    }
  }

  private void alarm(String event, boolean blocksStart) {
    try {
      decisions.alarm(event, blocksStart);
    } catch (Refusal noCoordinator) {
      LOG.error("{}", event);
    }
  }

  /** The checkpoint that a request has made, if any has. */
  Optional<Manifest> resultOf(long requestId) {
    return folder.list().readable().stream().filter(saved -> saved.id() == requestId).findAny();
  }

  void close() {
    thread.shutdownNow();
  }
}
