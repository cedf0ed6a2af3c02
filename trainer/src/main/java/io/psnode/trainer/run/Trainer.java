package io.psnode.trainer.run;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.dataset.DaemonThreads;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.model.Evaluation;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.model.ModelSettings;
import io.psnode.trainer.shuffle.Shuffle;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs this process's workers of one job, each on a thread of its own. */
public final class Trainer {
  private static final int MAX_REJOINS = 10;

  /**
   * What a run achieved.
   *
   * @param examples the rows that this process trained on, over all epochs
   * @param elapsed the time from the first step to the last
   */
  public record Result(
      Model model, Evaluation evaluation, long examples, Duration elapsed, Duration longestStep) {}

  private final PsClient ps;
  private final Job job;
  private final Dataset data;
  private final RunState run;
  private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

  /** Declares the model, or opens it to train it further. */
  public Trainer(
      PsClient ps, Job job, Dataset data, @Nullable Dataset test, TrainingListener listener) {
    this.ps = ps;
    this.job = job;
    this.data = data;
    ModelSettings settings =
        new ModelSettings(
            ModelSettings.VERSION,
            job.kind(),
            job.kind().hasFactors() ? job.dim() : 0,
            job.kind().predictsRatings() ? (float) data.summary().meanLabel() : 0,
            data.schema());
    boolean existed = Model.exists(ps, job.modelName());
    Model model = Model.declare(ps, job.modelName(), settings, job.optimizer(), job.seed());
    if (existed && job.parallelism().rank() == Job.Parallelism.ALL_RANKS) {
      listener.note(
          "the model '"
              + model.name()
              + "' exists and is trained further; another --model-name starts afresh");
    }
    this.run = new RunState(job, model, test, listener);
  }

  /** Trains to the end of the job. After a failure, closing the client ends the other workers. */
  public Result train() {
    List<TrainingWorker> workers = workers();
    ExecutorService threads = DaemonThreads.threads("ps-node-worker", workers.size());
    try {
      // All join before any starts, or a quick one could end the job and a slow one begin another.
      List<GroupMember> members = workers.stream().map(TrainingWorker::join).toList();
      long startNanos = System.nanoTime();
      List<CompletableFuture<Boolean>> running =
          IntStream.range(0, workers.size())
              .mapToObj(
                  at ->
                      CompletableFuture.supplyAsync(
                          () -> work(workers.get(at), members.get(at)), threads))
              .toList();
      CompletableFuture<Void> all =
          CompletableFuture.allOf(running.toArray(CompletableFuture<?>[]::new));
      running.forEach(worker -> worker.exceptionally(all::completeExceptionally));
      DaemonThreads.await(all);
      if (!running.stream().allMatch(CompletableFuture::join)) {
        throw new PsException("training was stopped before its end", Outcome.PARTLY_APPLIED);
      }
      Duration elapsed = Duration.ofNanos(System.nanoTime() - startNanos);
      Evaluation figures = run.endEpochs(job.epochs());
      return new Result(run.model(), figures, run.rows(), elapsed, run.longestStep());
    } finally {
      run.stop();
      threads.shutdown();
      ended.complete(true);
    }
  }

  /** Makes {@link #train} fail between two steps, and waits up to this long for that. */
  public void stop(Duration patience) {
    run.stop();
    ended.completeOnTimeout(false, patience.toMillis(), TimeUnit.MILLISECONDS).join();
  }

  private List<TrainingWorker> workers() {
    Job.Parallelism parallelism = job.parallelism();
    IntStream ranks =
        parallelism.rank() == Job.Parallelism.ALL_RANKS
            ? IntStream.range(0, parallelism.workers())
            : IntStream.of(parallelism.rank());
    String source =
        String.format(
            Locale.ROOT,
            "%d rows (fingerprint %x), batch %d, random seed %d",
            data.summary().rows(),
            data.summary().fingerprint(),
            job.batchRows(),
            job.seed());
    if (!parallelism.sync()) {
      Shuffle shuffle = new Shuffle(data, job.seed(), job.batchRows(), 0);
      return ranks
          .<TrainingWorker>mapToObj(rank -> new QueueWorker(run, ps, shuffle, source))
          .toList();
    }
    Shuffle shuffle = new Shuffle(data, job.seed(), job.batchRows(), parallelism.workers());
    SyncPlan plan = new SyncPlan(shuffle, parallelism.workers(), job.epochs());
    String shared = source + ", " + parallelism.workers() + " ranks";
    return ranks
        .<TrainingWorker>mapToObj(rank -> new SyncWorker(run, ps, plan, shared, rank))
        .toList();
  }

  private boolean work(TrainingWorker worker, GroupMember first) {
    for (int rejoins = 0; ; rejoins++) {
      try (GroupMember member = rejoins == 0 ? first : worker.join()) {
        boolean done = worker.work(member);
        if (done) {
          member.finish();
          run.noteDropped(member.droppedRanks());
        }
        return done;
      } catch (PsException.Dropped e) {
        if (rejoins == MAX_REJOINS) {
          throw e;
        }
        run.note("rank " + first.rank() + " was dropped from its group, and joins again");
      }
    }
  }
}
