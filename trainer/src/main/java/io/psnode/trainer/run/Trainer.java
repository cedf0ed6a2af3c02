package io.psnode.trainer.run;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.dataset.DaemonThreads;
import io.psnode.trainer.dataset.DataSummary;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.model.Evaluation;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.model.ModelSettings;
import io.psnode.trainer.number.NumberEncoder;
import io.psnode.trainer.shuffle.Shuffle;
import io.psnode.trainer.source.BadInput;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.LongPredicate;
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
   * @param history null if no rows were held out
   */
  public record Result(
      Model model,
      Evaluation evaluation,
      long examples,
      Duration elapsed,
      long heldOutRows,
      @Nullable LossHistory history) {}

  private final PsClient ps;
  private final Job job;
  private final RunState run;
  private final String description;

  /** The rows that the epochs go through. */
  private final Dataset training;

  /** Null for an async job of fixed length, whose queue says how far it is. */
  private final @Nullable JobLog log;

  private final @Nullable EarlyStopping stopping;
  private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

  /** Declares the model, or opens it to train it further. */
  public Trainer(
      PsClient ps, Job job, Dataset data, @Nullable Dataset test, TrainingListener listener) {
    this.ps = ps;
    this.job = job;
    refuseUnlessItFits(job, data);
    boolean existed = Model.exists(ps, job.modelName());
    ModelSettings wanted = ModelSettings.of(job.kind(), job.dim(), data);
    Model model =
        Model.declare(ps, job.modelName(), wanted, job.optimizer(), job.seed(), job.dtype());
    // A model that exists keeps the encoding that its weights were learned with.
    NumberEncoder encoder = NumberEncoder.of(model.settings().numbers());
    Dataset all = data.encodedBy(encoder);
    this.run =
        new RunState(job, model, all, test == null ? null : test.encodedBy(encoder), listener);
    Job.Validation validation = job.validation();
    JobLog opened =
        job.parallelism().sync() || validation != null ? openLog(describe(job, data)) : null;
    this.log = opened;
    this.description = opened == null ? describe(job, data) : opened.job();
    if (validation == null || opened == null) {
      this.training = all;
      this.stopping = null;
    } else {
      LongPredicate heldOut = EarlyStopping.heldOutRows(validation.fraction(), job.seed());
      this.training = all.select(heldOut.negate());
      this.stopping =
          new EarlyStopping(ps, run, opened, all.select(heldOut), validation.patience());
    }
    if (existed && job.parallelism().rank() == Job.Parallelism.ALL_RANKS) {
      listener.note(
          "the model '"
              + model.name()
              + "' exists and is trained further; another --model-name starts afresh");
    }
  }

  /** Says so at once, rather than running out of memory in the first step. */
  private static void refuseUnlessItFits(Job job, Dataset data) {
    DataSummary rows = data.summary();
    double batches = Math.ceil((double) rows.rows() / job.batchRows());
    double inBatch = Math.max(rows.longestRow(), rows.entries() / batches);
    int dim = job.kind().hasFactors() ? job.dim() : 0;
    int workers =
        job.parallelism().rank() == Job.Parallelism.ALL_RANKS ? job.parallelism().workers() : 1;
    // A step's keys, weights, gradients and frames, and the four batches that are parsed ahead.
    // Rows of a batch share most of their keys, so only the longest row's factors are certain.
    double bytes =
        workers * (inBatch * 24 * (2 + Math.min(4, batches)) + rows.longestRow() * 32.0 * dim);
    long heap = Runtime.getRuntime().maxMemory();
    if (bytes > heap) {
      throw BadInput.of(
          String.format(
              Locale.ROOT,
              "batches of %,.0f features need about %,.0f MiB, and the heap has %,d MiB; lower --batch, --dim or --workers, or run java with a larger -Xmx",
              inBatch,
              bytes / (1 << 20),
              heap >> 20));
    }
  }

  /** All that decides which rows a step trains on. Trainers that differ in it are refused. */
  private static String describe(Job job, Dataset data) {
    String text =
        String.format(
            Locale.ROOT,
            "%d rows (fingerprint %x), batch %d, random seed %d",
            data.summary().rows(),
            data.summary().fingerprint(),
            job.batchRows(),
            job.seed());
    Job.Validation validation = job.validation();
    if (validation != null) {
      text +=
          String.format(
              Locale.ROOT,
              ", validation %.9g, patience %d, at most %d epochs",
              validation.fraction(),
              Math.min(validation.patience(), job.epochs()),
              job.epochs());
    }
    return job.parallelism().sync() ? text + ", " + job.parallelism().workers() + " ranks" : text;
  }

  private JobLog openLog(String wanted) {
    String name = job.modelName();
    JobLog found = new JobLog(ps, name, wanted);
    if (job.parallelism().sync()) {
      Optional<String> other = found.otherUnfinishedJob();
      if (other.isPresent()) {
        throw BadInput.of(
            ("the model '%s' is in the middle of a sync job on %s, and this one is on %s; resume it with the same"
                    + " files and flags, choose another --model-name, or drop the table %s to give that job up")
                .formatted(name, other.get(), wanted, found.table().name()));
      }
      return found;
    }
    // An async job that has finished is run again, with a record of its own.
    for (int again = 2; found.stage() == JobLog.Stage.FINISHED; again++) {
      found = new JobLog(ps, name, wanted + ", run " + again);
    }
    return found;
  }

  /** Trains to the end of the job. After a failure, closing the client ends the other workers. */
  public Result train() {
    List<TrainingWorker> workers = workers();
    ExecutorService threads = DaemonThreads.threads("ps-node-worker", workers.size());
    try {
      if (stopping != null) {
        stopping.best().declare();
      }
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
      return finish(Duration.ofNanos(System.nanoTime() - startNanos));
    } finally {
      run.stop();
      threads.shutdown();
      ended.complete(true);
    }
  }

  private Result finish(Duration elapsed) {
    if (log != null && job.parallelism().sync()) {
      log.endSyncJob();
    } else if (log != null) {
      log.setStage(JobLog.Stage.FINISHED);
    }
    if (stopping == null) {
      Evaluation last = run.endEpochs(job.epochs(), Double.NaN);
      return new Result(run.model(), last, run.rows(), elapsed, 0, null);
    }
    stopping.best().drop();
    return new Result(
        run.model(),
        run.evaluate(),
        run.rows(),
        elapsed,
        stopping.heldOut().rows(),
        stopping.recorded());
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
    JobLog record = log;
    if (record == null || !parallelism.sync()) {
      Shuffle shuffle = new Shuffle(training, job.seed(), job.batchRows(), 0);
      QueueWorker.Validated validated =
          stopping == null || record == null ? null : new QueueWorker.Validated(stopping, record);
      return ranks
          .<TrainingWorker>mapToObj(
              rank -> new QueueWorker(run, ps, shuffle, description, validated))
          .toList();
    }
    Shuffle shuffle = new Shuffle(training, job.seed(), job.batchRows(), parallelism.workers());
    SyncPlan plan = new SyncPlan(shuffle, parallelism.workers(), job.epochs(), 0);
    return ranks
        .<TrainingWorker>mapToObj(rank -> new SyncWorker(run, ps, plan, record, stopping, rank))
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
