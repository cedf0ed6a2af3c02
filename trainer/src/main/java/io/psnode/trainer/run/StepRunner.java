package io.psnode.trainer.run;

import io.psnode.client.Batch;
import io.psnode.client.GroupMember;
import io.psnode.client.Missing;
import io.psnode.client.Schedule;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.model.ModelMath;
import io.psnode.trainer.model.Parameters;
import java.util.List;
import java.util.function.Consumer;

/** One worker's steps. Each costs one round trip, which carries its push and the next pull. */
final class StepRunner {
  private final RunState run;
  private final Model model;
  private final ModelMath arithmetic;
  private final long steps;
  private final Schedule schedule;
  private final float scale;
  private final boolean numbersSteps;

  /** Prepares for a job of this many steps in all. */
  StepRunner(RunState run, long steps) {
    Job job = run.job();
    this.run = run;
    this.model = run.model();
    this.arithmetic = new ModelMath(model.settings());
    this.steps = steps;
    this.schedule = job.rates().over(steps, job.epochs());
    // A mean over a full batch, so that the rows of a short one weigh no more than others.
    this.scale =
        1f / job.batchRows() / (job.parallelism().sync() ? job.parallelism().workers() : 1);
    this.numbersSteps = job.optimizer().kind().equals("sparse_adam");
  }

  /**
   * Trains on batches, and returns false if the run was stopped first.
   *
   * @param firstStep the place of the first batch in the whole job
   * @param extraPushes adds what else belongs to a step
   */
  boolean train(
      GroupMember member, List<MiniBatch> batches, long firstStep, Consumer<Batch> extraPushes) {
    if (batches.isEmpty()) {
      return true;
    }
    long startNanos = System.nanoTime();
    Batch call = Batch.create();
    Parameters parameters = model.addPulls(call, batches.get(0).keys(), Missing.INITIAL);
    member.pull(call);
    for (int at = 0; at < batches.size(); at++) {
      long step = firstStep + at;
      if (!run.mayStart(step)) {
        return false;
      }
      MiniBatch batch = batches.get(at);
      Parameters gradients = Parameters.zeros(batch.keys().length, model.settings().dim());
      double loss =
          arithmetic.addGradients(batch, parameters, (float) run.job().l2(), scale, gradients);
      call = Batch.create();
      extraPushes.accept(call);
      call.lr(schedule.at(step));
      if (numbersSteps) {
        call.step(step + 1);
      }
      if (batch.rows() > 0) {
        model.addPushes(call, batch.keys(), gradients);
      }
      if (at + 1 < batches.size()) {
        parameters = model.addPulls(call, batches.get(at + 1).keys(), Missing.INITIAL);
      }
      member.endStep(call);
      long endNanos = System.nanoTime();
      run.stepped(step + 1, steps, batch.rows(), loss, endNanos - startNanos);
      startNanos = endNanos;
    }
    run.noteDropped(member.droppedRanks());
    return true;
  }
}
