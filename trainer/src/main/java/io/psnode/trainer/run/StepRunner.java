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
  /** Rows whose squared values sum to more than these train at a lower rate. */
  private static final double WIDE_FOR_WEIGHTS = 100;

  private static final double WIDE_FOR_FACTORS = 10;

  private final RunState run;
  private final Model model;
  private final ModelMath arithmetic;
  private final long steps;
  private final Schedule schedule;
  private final float scale;
  private final double weightRate;
  private final double factorRate;
  private final boolean numbersSteps;

  /** Prepares for a job whose epochs have this many steps in all. */
  StepRunner(RunState run, long steps) {
    Job job = run.job();
    this.run = run;
    this.model = run.model();
    this.arithmetic = new ModelMath(model.settings());
    this.steps = steps;
    this.schedule = job.rates().over(steps, job.epochs());
    this.numbersSteps = job.optimizer().kind().equals("sparse_adam");
    boolean sums = Model.sumsGradients(model.settings(), job.optimizer());
    // A mean is over a full batch, so that the rows of a short one weigh no more than others.
    double rows =
        sums
            ? 1
            : (double) job.batchRows()
                * (job.parallelism().sync() ? job.parallelism().workers() : 1);
    this.scale = (float) (1 / rows / run.data().summary().meanWeight());
    // Adagrad moves each parameter by about the rate, so a score moves with the number of features,
    // and through the factors with the number of their pairs.
    double squares = sums ? run.data().fit().meanSquares() : 0;
    this.weightRate = Math.sqrt(WIDE_FOR_WEIGHTS / Math.max(WIDE_FOR_WEIGHTS, squares));
    this.factorRate = WIDE_FOR_FACTORS / Math.max(WIDE_FOR_FACTORS, squares);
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
      // The pass over the held-out rows may come after the schedule's end.
      double rate = schedule.at(Math.min(step, steps - 1));
      if (numbersSteps) {
        call.step(step + 1);
      }
      if (batch.rows() > 0) {
        model.addPushes(call, batch.keys(), gradients, rate * weightRate, rate * factorRate);
      }
      if (at + 1 < batches.size()) {
        parameters = model.addPulls(call, batches.get(at + 1).keys(), Missing.INITIAL);
      }
      member.endStep(call);
      run.stepped(step + 1, expectedSteps(step), batch.rows(), loss);
    }
    run.noteDropped(member.droppedRanks());
    return true;
  }

  /**
   * Where training may stop after any epoch, progress is shown up to the end of the current one.
   */
  private long expectedSteps(long step) {
    long inEpoch = Math.max(1, steps / run.job().epochs());
    return run.job().validation() == null ? steps : (step / inEpoch + 1) * inEpoch;
  }
}
