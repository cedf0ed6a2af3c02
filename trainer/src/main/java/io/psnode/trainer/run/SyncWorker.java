package io.psnode.trainer.run;

import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.shuffle.BatchLoader;
import io.psnode.trainer.shuffle.Shuffle;
import io.psnode.trainer.shuffle.Shuffle.Piece;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A rank of a sync group. Its rows are a function of the step, so it can start at any step.
 *
 * <p>A checkpoint is cut between two steps, and may hold any part of the writes that {@link
 * EarlyStopping} makes there. So a job that resumes at such a step repeats that task, and trusts
 * only what was written before earlier steps. For the same reason one step without rows parts the
 * last judgement, which reads the model, from the restore, which overwrites it.
 */
final class SyncWorker implements TrainingWorker {
  private final RunState run;
  private final PsClient ps;
  private final SyncPlan plan;
  private final JobLog log;
  private final @Nullable EarlyStopping stopping;
  private final int rank;
  private final StepCounter counter;
  private final StepRunner stepRunner;
  private boolean started;

  SyncWorker(
      RunState run,
      PsClient ps,
      SyncPlan plan,
      JobLog log,
      @Nullable EarlyStopping stopping,
      int rank) {
    this.run = run;
    this.ps = ps;
    this.plan = plan;
    this.log = log;
    this.stopping = stopping;
    this.rank = rank;
    this.counter = new StepCounter(log, run.job().parallelism().workers(), rank);
    this.stepRunner = new StepRunner(run, plan.steps());
  }

  @Override
  public GroupMember join() {
    Job.Parallelism parallelism = run.job().parallelism();
    return ps.join(parallelism.group(run.model().name()).firstStep(counter.stepsDone()), rank);
  }

  @Override
  public boolean work(GroupMember member) {
    started = false;
    boolean done =
        stopping == null ? trainAllEpochs(member) : trainWhileImproving(member, stopping);
    if (!started) {
      note("the model already holds all steps of this job; raise --epochs to train it further");
    }
    return done;
  }

  /** Called before each piece of work, so that a job with none left touches nothing. */
  private void start(GroupMember member) {
    if (started) {
      return;
    }
    started = true;
    // The queue is empty. Opening it refuses a rank whose data or flags differ from the others'.
    member.queue("agreement", log.job(), 0, run.job().epochs()).next();
    log.beginSyncJob();
    counter.start(member);
    if (member.step() > 0) {
      note("resuming at step " + member.step() + (stopping == null ? " of " + plan.steps() : ""));
    }
  }

  private void note(String text) {
    if (rank == 0 || run.job().parallelism().rank() == rank) {
      run.note(text);
    }
  }

  private boolean trainAllEpochs(GroupMember member) {
    try (BatchLoader loader = new BatchLoader(plan.shuffle())) {
      for (int epoch = 0; epoch < plan.epochs(); epoch++) {
        if (member.step() >= plan.firstStep(epoch + 1)) {
          continue;
        }
        if (!trainEpoch(member, plan, loader, epoch)) {
          return false;
        }
        if (epoch + 1 < plan.epochs()) {
          run.endEpochs(epoch + 1, Double.NaN);
        }
      }
    }
    return true;
  }

  private boolean trainWhileImproving(GroupMember member, EarlyStopping judge) {
    LossHistory history = LossHistory.EMPTY;
    try (BatchLoader loader = new BatchLoader(plan.shuffle())) {
      while (!judge.stops(history)) {
        if (member.step() > plan.firstStep(history.epochs() + 1)) {
          history = judge.withRecorded(history);
        } else if (trainEpoch(member, plan, loader, history.epochs())) {
          history = judge.judge(member, history);
        } else {
          return false;
        }
      }
    }
    long end = plan.firstStep(history.epochs());
    if (member.step() == end && !train(member, List.of(MiniBatch.EMPTY))) {
      return false;
    }
    if (member.step() == end + 1) {
      start(member);
      judge.restore(member, history);
    }
    Job job = run.job();
    int ranks = job.parallelism().workers();
    SyncPlan last =
        new SyncPlan(
            new Shuffle(judge.heldOut(), job.seed(), job.batchRows(), ranks), ranks, 1, end + 1);
    try (BatchLoader loader = new BatchLoader(last.shuffle())) {
      return member.step() >= last.steps() || trainEpoch(member, last, loader, 0);
    }
  }

  /** Trains on what is left of an epoch, and returns false if the run was stopped first. */
  private boolean trainEpoch(GroupMember member, SyncPlan steps, BatchLoader loader, int epoch) {
    start(member);
    Piece following = epoch + 1 < steps.epochs() ? steps.share(epoch + 1, rank).get(0) : null;
    List<Piece> pieces = steps.share(epoch, rank);
    long pieceStart = steps.firstStep(epoch);
    for (int at = 0; at < pieces.size(); at++) {
      Piece piece = pieces.get(at);
      long done = member.step() - pieceStart;
      if (done < piece.batches()) {
        Piece next = at + 1 < pieces.size() ? pieces.get(at + 1) : following;
        if (!train(member, loader.load(piece, next).subList((int) done, piece.batches()))) {
          return false;
        }
      }
      pieceStart += piece.batches();
    }
    int idleSteps = (int) (steps.firstStep(epoch + 1) - member.step());
    return train(member, Collections.nCopies(idleSteps, MiniBatch.EMPTY));
  }

  private boolean train(GroupMember member, List<MiniBatch> batches) {
    return stepRunner.train(
        member, batches, member.step(), call -> counter.addPush(call, member.step() + 1));
  }
}
