package io.psnode.launcher.train;

import io.psnode.api.Optimizer;
import io.psnode.api.internal.Limits;
import io.psnode.client.GroupSpec;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.trainer.model.ModelKind;
import io.psnode.trainer.run.Job;
import io.psnode.trainer.run.RateSchedule;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code train} that choose the model, its optimizer and its trainers. */
final class JobFlags {
  private static final int MAX_EPOCHS = 100_000;
  private static final int MAX_BATCH_ROWS = 1 << 20;
  private static final int MAX_DIM = 1_024;
  private static final int MAX_LOCAL_WORKERS = 256;

  @Option(
      names = "--model",
      paramLabel = "lr|fm|mf",
      description = "Logistic regression (default), factorization machine, matrix factorization.")
  ModelKind kind = ModelKind.LR;

  @Option(names = "--dim", paramLabel = "16", description = "Factors of a feature, for fm and mf.")
  int dim = 16;

  @Option(names = "--epochs", paramLabel = "5", description = "Passes over the data.")
  int epochs = 5;

  @Option(names = "--batch", paramLabel = "256", description = "Rows in one worker's step.")
  int batchRows = 256;

  @Option(
      names = "--optimizer",
      paramLabel = "adagrad",
      description =
          "Or sgd, rowwise_adagrad, rmsprop, adadelta, adam, adamw, sparse_adam, adamax, ftrl.")
  String optimizer = "adagrad";

  @Option(names = "--lr", paramLabel = "0.1", description = "The learning rate.")
  double lr = 0.1;

  @Option(
      names = "--l1",
      paramLabel = "X",
      description = "With ftrl, zeroes weights that matter little; try 0.1.")
  double l1;

  @Option(
      names = "--l2",
      paramLabel = "X",
      description = "Penalty on each row's parameters. Default: 0.1 for mf, else 0.")
  @Nullable Double l2;

  @Option(
      names = "--schedule",
      paramLabel = "constant",
      description = "Or step, exponential, linear, polynomial, cosine: how the rate falls.")
  RateSchedule.Shape shape = RateSchedule.Shape.CONSTANT;

  @Option(names = "--warm-up", paramLabel = "STEPS", description = "First rise to --lr.")
  long warmUpSteps;

  @Option(
      names = "--end-lr",
      paramLabel = "0",
      description = "Where linear, polynomial and cosine end.")
  double endLr;

  @Option(names = "--power", paramLabel = "2", description = "The power of polynomial.")
  double power = 2;

  @Option(
      names = "--gamma",
      paramLabel = "0.5",
      description = "What step and exponential multiply the rate by in each --step-size.")
  double gamma = 0.5;

  @Option(names = "--step-size", paramLabel = "STEPS", description = "Default: one epoch.")
  @Nullable Long stepSize;

  @Option(
      names = "--random-seed",
      paramLabel = "0",
      description = "Decides the shuffle and the factors' start.")
  long seed;

  @Option(
      names = "--mode",
      paramLabel = "async|sync|ssp",
      description = "How workers keep pace. Default: async. sync repeats bit for bit.")
  GroupSpec.Mode mode = GroupSpec.Mode.ASYNC;

  @Option(names = "--workers", paramLabel = "1", description = "How many workers train.")
  int workers = 1;

  @Option(
      names = "--rank",
      paramLabel = "R",
      description = "Run only this worker, from 0. Default: run all of them.")
  @Nullable Integer rank;

  @Option(
      names = "--staleness",
      paramLabel = "4",
      description = "For ssp: the steps that a worker may lead the slowest by.")
  int staleness = 4;

  @Option(names = "--strict", description = "Wait for a dead worker's replacement.")
  boolean strict;

  Job job(String modelName) {
    Limits.checkRange("--dim", dim, 1, MAX_DIM);
    Limits.checkRange("--epochs", epochs, 1, MAX_EPOCHS);
    Limits.checkRange("--batch", batchRows, 1, MAX_BATCH_ROWS);
    double penalty = notNegative("--l2", l2 == null ? kind.defaultL2() : l2);
    return new Job(
        modelName,
        kind,
        dim,
        epochs,
        batchRows,
        optimizer(),
        rates(),
        penalty,
        seed,
        parallelism());
  }

  private Optimizer optimizer() {
    if (!Double.isFinite(lr) || lr <= 0) {
      throw CommandFailure.usage("--lr is " + lr + "; it must be above 0");
    }
    Optimizer chosen = Optimizer.of(optimizer.toLowerCase(Locale.ROOT).replace('-', '_'), lr);
    if (chosen.kind().equals("ftrl")) {
      // Gradients are means over a batch; FTRL's usual start of 0.1 would drown them.
      return chosen.with("l1", notNegative("--l1", l1)).with("initial_accumulator_value", 1e-6);
    }
    if (l1 != 0) {
      throw CommandFailure.usage("--l1 needs --optimizer ftrl");
    }
    return chosen;
  }

  private RateSchedule rates() {
    Limits.checkRange("--warm-up", warmUpSteps, 0, Long.MAX_VALUE);
    if (stepSize != null) {
      Limits.checkRange("--step-size", stepSize, 1, Long.MAX_VALUE);
    }
    return new RateSchedule(
        shape,
        lr,
        warmUpSteps,
        notNegative("--end-lr", endLr),
        notNegative("--gamma", gamma),
        stepSize == null ? 0 : stepSize,
        notNegative("--power", power));
  }

  private Job.Parallelism parallelism() {
    Limits.checkRange("--staleness", staleness, 0, Integer.MAX_VALUE);
    if (rank == null) {
      Limits.checkRange("--workers without --rank", workers, 1, MAX_LOCAL_WORKERS);
      return new Job.Parallelism(mode, workers, Job.Parallelism.ALL_RANKS, staleness, strict);
    }
    Limits.checkRange("--workers", workers, 1, Limits.MAX_GROUP_SIZE);
    Limits.checkRange("with --workers " + workers + ", --rank", rank, 0, workers - 1);
    return new Job.Parallelism(mode, workers, rank, staleness, strict);
  }

  private static double notNegative(String flag, double value) {
    if (!Double.isFinite(value) || value < 0) {
      throw CommandFailure.usage(flag + " is " + value + "; it must be 0 or more");
    }
    return value;
  }
}
