package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.PendingRestore;
import io.psnode.shards.checkpoint.protocol.CloneRequest;
import io.psnode.shards.checkpoint.protocol.RestoreRequest;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.WriteFence;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongPredicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs saves, restores, clones and drops of namespaces, one at a time, on the longest-serving
 * server. Its events are a client's request and a tick. It keeps nothing that a successor would
 * need: a repeated request starts its job again, and the cluster's state says what must be
 * finished. Two servers may both think that they lead, as each attempt fences those before it.
 *
 * <p>When idle it takes the first of: a restore that has freed its tables, a client's job, ending
 * an attempt that was left open, a new cluster's start, and the interval's save.
 */
public final class CheckpointLeader {
  private static final long FIRST_DELAY_MILLIS = 1_000;
  private static final long MAX_DELAY_MILLIS = 60_000;
  private static final int MAX_WAITING_JOBS = 16;
  private static final int JOBS_REMEMBERED = 32;

  /** How far a job has come. A save or a restore that is done has its {@code checkpoint}. */
  public record JobStatus(
      long bytes, String awaited, boolean done, @Nullable Manifest checkpoint) {}

  private final CheckpointHost host;
  private final CheckpointSettings settings;
  private final LinkedHashMap<Long, CheckpointJob<?>> jobs = new LinkedHashMap<>();
  private final ArrayDeque<CheckpointJob<?>> waiting = new ArrayDeque<>();

  /** The namespaces whose saves of this interval have yet to start. */
  private final ArrayDeque<String> due = new ArrayDeque<>();

  private JobProgress running = new JobProgress();
  private boolean busy;
  private long intervalStartMillis;

  // A restore that clients wait for, and that has failed, is tried again after a growing delay.
  private long nextRestoreMillis;
  private long delayMillis = FIRST_DELAY_MILLIS;

  public CheckpointLeader(CheckpointHost host, CheckpointSettings settings) {
    this.host = host;
    this.settings = settings;
    this.intervalStartMillis = host.monotonicMillis();
    this.nextRestoreMillis = intervalStartMillis;
  }

  /** The longest-serving server that can be reached, and has the store if any has; or else 0. */
  public static long of(ClusterState state, LongPredicate healthy) {
    boolean store = state.policy().checkpoints();
    return state.nodes().stream()
        .filter(
            node ->
                node.server() && node.policy().checkpoints() == store && healthy.test(node.id()))
        .mapToLong(NodeInfo::id)
        .findFirst()
        .orElse(0);
  }

  static long of(CheckpointHost host) {
    return of(host.state(), host::healthy);
  }

  /** Answers when the job is done, or within a second with its progress. */
  public CompletableFuture<JobStatus> save(SaveRequest request) {
    return follow(request.requestId(), () -> new SaveJob(host, request, settings.keep()));
  }

  /** Like {@link #save}. */
  public CompletableFuture<JobStatus> restore(RestoreRequest request) {
    PendingRestore pending = CheckpointNotes.pending(host.state());
    if (pending != null
        && pending.request().requestId() == request.requestId()
        && !jobs.containsKey(request.requestId())) {
      // The ticks resume it, at their own pace.
      return host.after(FIRST_DELAY_MILLIS)
          .thenApply(
              later ->
                  new JobStatus(
                      running.bytes, CheckpointNotes.awaitedRestore(host.state()), false, null));
    }
    return follow(request.requestId(), () -> new RestoreJob(host, request));
  }

  /** Like {@link #save}. It needs no store. */
  public CompletableFuture<JobStatus> clone(CloneRequest request) {
    String what =
        "clone of table '" + request.table() + "'" + Namespaces.suffix(request.namespace());
    return follow(
        request.requestId(),
        () ->
            new CatalogJob(
                host,
                request.requestId(),
                what,
                progress -> new CloneAttempt(host, request, progress)));
  }

  /** Like {@link #clone(CloneRequest)}. */
  public CompletableFuture<JobStatus> dropNamespace(long requestId, String namespace) {
    String what = "drop of namespace '" + namespace + "'";
    return follow(
        requestId,
        () ->
            new CatalogJob(
                host,
                requestId,
                what,
                progress -> new DropAttempt(host, requestId, namespace, progress)));
  }

  private CompletableFuture<JobStatus> follow(long requestId, Supplier<CheckpointJob<?>> fresh) {
    CheckpointJob<?> known = jobs.get(requestId);
    if (requestId == 0) {
      throw ErrorCode.INVALID.refusal("request_id must be random, and not 0");
    } else if (known == null && waiting.size() >= MAX_WAITING_JOBS) {
      throw ErrorCode.RETRY.refusal(
          MAX_WAITING_JOBS + " saves, restores and clones are waiting already");
    }
    CheckpointJob<?> job = known != null ? known : remember(fresh.get());
    if (known == null) {
      waiting.add(job);
      startNext();
    }
    return job.poll
        .next()
        .thenApply(
            ended ->
                ended
                    ? new JobStatus(
                        job.progress.bytes,
                        "",
                        true,
                        job.result().join() instanceof Manifest saved ? saved : null)
                    // A job that waits its turn shows the progress of the one ahead.
                    : new JobStatus(running.bytes, running.awaited, false, null));
  }

  private CheckpointJob<?> remember(CheckpointJob<?> job) {
    if (jobs.size() >= JOBS_REMEMBERED) {
      jobs.values().stream()
          .filter(CheckpointJob::ended)
          .findFirst()
          .ifPresent(old -> jobs.remove(old.requestId));
    }
    jobs.put(job.requestId, job);
    return job;
  }

  /** Called a few times a second. */
  public void tick() {
    startNext();
    ClusterState state = host.state();
    if (of(host) != host.self() || !state.ready()) {
      intervalStartMillis = host.monotonicMillis();
      due.clear();
    }
    if (busy || of(host) != host.self()) {
      return;
    }
    CheckpointNotes.CurrentAttempt attempt = CheckpointNotes.attempt(state.notes());
    if (attempt.token() != 0) {
      run(
          host.decide(new CheckpointDecision.Begin(attempt.number(), 0))
              .thenCompose(host::whenVersion)
              .thenCompose(
                  fenced ->
                      state.policy().checkpoints()
                          ? host.runOnStore(() -> ClusterStart.discardLeftovers(host))
                          : CompletableFuture.completedFuture(true)));
    } else if (!state.policy().checkpoints()) {
      due.clear();
    } else if (!state.ready()) {
      if (!state.placements().isEmpty() && host.monotonicMillis() >= nextRestoreMillis) {
        startCluster();
      }
    } else if (!due.isEmpty()) {
      saveOnInterval(state);
    } else if (settings.intervalMillis() > 0
        && host.monotonicMillis() - intervalStartMillis >= settings.intervalMillis()) {
      due.addAll(settings.worthSaving(state));
      saveOnInterval(state);
    }
  }

  private void startNext() {
    if (busy) {
      return;
    }
    PendingRestore pending = CheckpointNotes.pending(host.state());
    if (pending != null
        && host.state().policy().checkpoints()
        && of(host) == host.self()
        && host.monotonicMillis() >= nextRestoreMillis
        && !jobs.containsKey(pending.request().requestId())) {
      start(remember(new RestoreJob(host, pending.request())));
    } else if (!waiting.isEmpty()) {
      start(waiting.remove());
    }
  }

  private void start(CheckpointJob<?> job) {
    running = job.progress;
    busy = true;
    run(job.start().whenComplete((saved, failure) -> ended(job, failure)));
  }

  private void ended(CheckpointJob<?> job, @Nullable Throwable failure) {
    if (failure != null && Refusal.of(failure).code() == ErrorCode.RETRY) {
      jobs.remove(job.requestId);
    }
    PendingRestore pending = CheckpointNotes.pending(host.state());
    if (pending == null && failure == null) {
      delayMillis = FIRST_DELAY_MILLIS;
    } else if (pending != null && pending.request().requestId() == job.requestId) {
      jobs.remove(job.requestId);
      delayNextRestore(true);
    }
  }

  private void delayNextRestore(boolean longerNextTime) {
    nextRestoreMillis = host.monotonicMillis() + delayMillis;
    delayMillis = longerNextTime ? Math.min(MAX_DELAY_MILLIS, 2 * delayMillis) : delayMillis;
  }

  private void run(CompletableFuture<?> work) {
    busy = true;
    work.whenComplete(
        (value, failure) -> {
          busy = false;
          startNext();
        });
  }

  private void startCluster() {
    running = new JobProgress();
    run(
        new ClusterStart(host, settings.keep() > 0, running)
            .start()
            .exceptionallyCompose(
                failure -> {
                  Refusal refusal = Refusal.of(failure);
                  if (refusal.code() == ErrorCode.RETRY) {
                    return CompletableFuture.completedFuture(false);
                  }
                  // Looking for a rival cluster is cheap, and loading a model again is not.
                  delayNextRestore(refusal.code() != ErrorCode.CONFLICT);
                  return host.decide(new CheckpointDecision.Alarm(refusal.getMessage(), true))
                      .thenApply(raised -> false);
                }));
  }

  private void saveOnInterval(ClusterState state) {
    intervalStartMillis = host.monotonicMillis();
    String namespace = due.poll();
    if (namespace != null && settings.isWorthSaving(state, namespace) && !WriteFence.isUp(state)) {
      CheckpointJob<?> job =
          new SaveJob(host, SaveRequest.automatic(host.randomId(), namespace), settings.keep());
      job.result()
          .whenComplete(
              (saved, failure) -> {
                intervalStartMillis = host.monotonicMillis();
                if (failure != null && Refusal.of(failure).code() != ErrorCode.RETRY) {
                  reportUnasked(namespace, Refusal.of(failure));
                }
              });
      start(job);
    }
  }

  private void reportUnasked(String namespace, Refusal refusal) {
    host.warn("No checkpoint was taken: " + refusal.getMessage());
    // The job leaves such a refusal to its client, and an interval's save has none.
    if (!CheckpointJob.isAlarming(refusal)) {
      String event =
          "the checkpoint%s failed: %s"
              .formatted(Namespaces.suffix(namespace), refusal.getMessage());
      host.decide(new CheckpointDecision.SaveFailed(namespace, false, event));
    }
  }
}
