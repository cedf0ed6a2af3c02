package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.rpc.RpcRouter.Access;
import io.psnode.actors.rpc.RpcRouter.Place;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.Chain;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.shard.Shard;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A server's share of a save or restore: the shards that it is primary of. The {@link
 * CheckpointLeader} repeats its request until the task is done, and a task that nobody asks about
 * gives up.
 */
final class CheckpointWorker {
  static final String PREPARE = "checkpoint.work.prepare";
  static final String STOP_STEPS = "checkpoint.work.stop_steps";
  static final String WRITE = "checkpoint.work.write";
  static final String LOAD = "checkpoint.work.load";
  static final String CANCEL = "checkpoint.work.cancel";

  private static final Duration ABANDONED_AFTER = Duration.ofSeconds(30);

  /**
   * What every request of one attempt says to one server.
   *
   * @param version of the cluster's state, which the server must have caught up with
   * @param tableIds in the cluster
   * @param checkpoint the base of a save, or what a restore reads
   * @param savedIds for a restore, the ids in the checkpoint, in the order of {@code tableIds}
   * @param steps for a save, the step to cut each sync group at, by its id
   * @param last whether all servers are stopping, so that no write may follow this save's cut
   */
  record Assignment(
      long attempt,
      long version,
      List<Integer> shards,
      List<Integer> tableIds,
      @Nullable String checkpoint,
      List<Integer> savedIds,
      Map<Integer, Long> steps,
      boolean last) {
    Assignment forShards(List<Integer> some) {
      return new Assignment(attempt, version, some, tableIds, checkpoint, savedIds, steps, last);
    }

    Assignment atSteps(Map<Integer, Long> agreed) {
      return new Assignment(attempt, version, shards, tableIds, checkpoint, savedIds, agreed, last);
    }
  }

  /** {@code steps} are each shard's, once known. {@code damage} is why the task failed, if so. */
  record Report(boolean done, long bytes, List<Map<Integer, Long>> steps, @Nullable String damage) {
    static final Report DONE = new Report(true, 0, List.of(), null);
  }

  /** Work in progress, as its own thread sees it. */
  static final class Task {
    private final AtomicLong bytes = new AtomicLong();
    private final CompletableFuture<List<Map<Integer, Long>>> result = new CompletableFuture<>();
    private volatile boolean cancelled;
    private volatile long askedNanos = System.nanoTime();

    /** Counts progress, or throws if the work is no longer wanted. */
    void advance(long moreBytes) {
      if (cancelled) {
        throw ErrorCode.RETRY.refusal("the job was called off");
      }
      bytes.addAndGet(moreBytes);
    }
  }

  private final NodeContext node;
  private final CheckpointFolder folder;
  private final ExecutorService threads;
  private final Runnable requireClaim;
  private final Map<Long, Task> tasks = new ConcurrentHashMap<>();

  CheckpointWorker(
      NodeContext node, CheckpointFolder folder, ExecutorService threads, Runnable requireClaim) {
    this.node = node;
    this.folder = folder;
    this.threads = threads;
    this.requireClaim = requireClaim;
    serve(PREPARE, this::prepare);
    serve(STOP_STEPS, this::stopSteps);
    serve(WRITE, assignment -> poll(assignment, task -> write(assignment, task)));
    serve(LOAD, assignment -> poll(assignment, task -> load(assignment, task)));
    serve(CANCEL, this::cancel);
  }

  private void serve(String method, Function<Assignment, CompletionStage<?>> body) {
    node.rpc().serve(method, Access.NODES_ONLY, Place.ANY_NODE, Assignment.class, body);
  }

  void cancelAbandoned() {
    tasks.values().stream()
        .filter(task -> System.nanoTime() - task.askedNanos > ABANDONED_AFTER.toNanos())
        .forEach(task -> task.cancelled = true);
    tasks.values().removeIf(task -> task.cancelled && task.result.isDone());
  }

  private CompletionStage<Report> prepare(Assignment assignment) {
    CheckpointDecisions.requireVersion(node, assignment.version());
    return onShards(assignment, shard -> shard.serving() && holdsTables(shard, assignment))
        .thenApply(
            ready -> {
              if (ready.contains(false)) {
                throw ErrorCode.RETRY.refusal(
                    "shard " + assignment.shards().get(ready.indexOf(false)) + " is not ready");
              }
              return Report.DONE;
            });
  }

  private static boolean holdsTables(Shard shard, Assignment assignment) {
    return shard.rows().tables().stream()
        .map(TableDef::id)
        .collect(Collectors.toSet())
        .containsAll(assignment.tableIds());
  }

  private CompletionStage<Report> stopSteps(Assignment assignment) {
    return onShards(assignment, Shard::stopSteps)
        .thenApply(steps -> new Report(true, 0, steps, null));
  }

  private <T> CompletableFuture<List<T>> onShards(Assignment assignment, Function<Shard, T> work) {
    List<CompletableFuture<T>> results =
        assignment.shards().stream().map(shard -> node.onShard(shard, work)).toList();
    return CompletableFuture.allOf(results.toArray(CompletableFuture<?>[]::new))
        .thenApply(all -> results.stream().map(CompletableFuture::join).toList());
  }

  private List<Map<Integer, Long>> write(Assignment assignment, Task task) {
    requireClaim.run();
    Path partial = folder.partial(assignment.attempt());
    if (!Files.isDirectory(partial)) {
      throw ErrorCode.FAILED.refusal(
          "it does not see " + partial + "; all servers must share one --checkpoint-dir");
    }
    Manifest base = assignment.checkpoint() == null ? null : folder.read(assignment.checkpoint());
    try (ShardSaver saver = new ShardSaver(node, partial, task)) {
      return saver.saveAtSteps(assignment, base);
    }
  }

  private List<Map<Integer, Long>> load(Assignment assignment, Task task) {
    Chain chain = folder.chain(Objects.requireNonNull(assignment.checkpoint()));
    new ShardRestorer(node, chain, assignment, task).run(threads);
    return List.of();
  }

  private CompletionStage<Report> poll(
      Assignment assignment, Function<Task, List<Map<Integer, Long>>> work) {
    Task fresh = new Task();
    Task known = tasks.putIfAbsent(assignment.attempt(), fresh);
    if (known == null) {
      fresh.result.completeAsync(() -> work.apply(fresh), threads);
    }
    Task task = known == null ? fresh : known;
    task.askedNanos = System.nanoTime();
    return Blocking.briefly(task.result)
        .thenApply(
            done -> new Report(done, task.bytes.get(), done ? task.result.join() : List.of(), null))
        .exceptionally(CheckpointWorker::reportDamage);
  }

  /**
   * Returns damage as a field of the report, since a refusal sent over RPC loses that distinction.
   */
  private static Report reportDamage(Throwable failure) {
    Refusal refusal = Refusal.of(failure);
    if (!refusal.isDamage()) {
      throw failure instanceof CompletionException same ? same : new CompletionException(failure);
    }
    return new Report(true, 0, List.of(), refusal.getMessage());
  }

  /** Answers once the task has let go of its files, so that they can be removed. */
  private CompletionStage<Report> cancel(Assignment assignment) {
    Task task = tasks.get(assignment.attempt());
    if (task != null) {
      task.cancelled = true;
    }
    if (!assignment.steps().isEmpty()) {
      onShards(assignment, CheckpointWorker::resumeSteps);
    }
    return task == null
        ? CompletableFuture.completedFuture(Report.DONE)
        : Blocking.briefly(task.result).thenApply(done -> Report.DONE);
  }

  private static boolean resumeSteps(Shard shard) {
    shard.stopSteps();
    shard.cutAtSteps(Map.of(), reached -> {});
    return true;
  }
}
