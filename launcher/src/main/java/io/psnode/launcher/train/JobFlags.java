package io.psnode.launcher.train;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Limits;
import io.psnode.client.GroupSpec;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.trainer.dataset.DataSummary;
import io.psnode.trainer.model.ModelKind;
import io.psnode.trainer.run.Defaults;
import io.psnode.trainer.run.Job;
import io.psnode.trainer.run.RateSchedule;
import java.util.Locale;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code train} that choose the model, its optimizer and its trainers. */
final class JobFlags {
  private static final int MAX_EPOCHS = 100_000;
  private static final int MAX_BATCH_ROWS = 1 << 20;
  private static final int MAX_DIM = 1_024;
  private static final int MAX_LOCAL_WORKERS = 256;

  enum Task {
    CLASSIFICATION,
    REGRESSION
  }

  @Option(
      names = "--model",
      paramLabel = "lr|fm|mf",
      description = "Linear (default), factorization machine, matrix factorization.")
  ModelKind kind = ModelKind.LR;

  @Option(
      names = "--task",
      paramLabel = "classification|regression",
      description = "Predict one of two classes, or a number. Default: regression only for mf.")
  @Nullable Task task;

  @Option(names = "--dim", paramLabel = "16", description = "Factors of a feature, for fm and mf.")
  int dim = 16;

  @Option(
      names = "--dtype",
      paramLabel = "float32|bfloat16|float16",
      description = "How a new model stores its factors.")
  TableSpec.Dtype dtype = TableSpec.Dtype.FLOAT32;

  @Option(
      names = "--epochs",
      paramLabel = "N",
      description = "Passes over the data. Default: until held-out rows stop getting better.")
  @Nullable Integer epochs;

  @Option(
      names = "--validation",
      paramLabel = "FRACTION",
      description =
          "The share of training rows that picks the best epoch. Default: about 0.1; with --epochs, 0.")
  @Nullable Double validation;

  @Option(
      names = "--patience",
      paramLabel = "N",
      description =
          "Stop after this many epochs without progress. Default: 2 to 8, by data and model.")
  @Nullable Integer patience;

  @Option(
      names = "--batch",
      paramLabel = "256",
      description = "Rows in one worker's step. Fewer by default for small data or long rows.")
  @Nullable Integer batchRows;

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

  boolean regression() {
    return task == null ? kind == ModelKind.MF : task == Task.REGRESSION;
  }

  /** Refuses bad flags, before any time is spent on the files. */
  void check() {
    Limits.checkRange("--dim", dim, 1, MAX_DIM);
    Limits.checkRange("--epochs", epochs == null ? 1 : epochs, 1, MAX_EPOCHS);
    Limits.checkRange("--patience", patience == null ? 1 : patience, 1, MAX_EPOCHS);
    Limits.checkRange("--batch", batchRows == null ? 1 : batchRows, 1, MAX_BATCH_ROWS);
    if (validation != null && !(validation >= 0 && validation < 1)) {
      throw CommandFailure.usage(
          "--validation is " + validation + "; it must be from 0 to below 1");
    }
    if (patience != null && !holdsOut()) {
      throw CommandFailure.usage("--patience needs held-out rows, and --validation is 0");
    }
    penalty();
    optimizer();
    rates();
    parallelism();
  }

  private boolean holdsOut() {
    return validation == null ? epochs == null || patience != null : validation > 0;
  }

  private double penalty() {
    return notNegative("--l2", l2 == null ? kind.defaultL2() : l2);
  }

  /** The job for these rows, which decide some defaults. */
  Job job(String modelName, DataSummary data, Consumer<String> notes) {
    double fraction = validation == null ? Defaults.validationFraction(data) : validation;
    boolean tooSmall = holdsOut() && !Defaults.canSplit(data, fraction);
    int passes = epochs == null ? defaultEpochs(tooSmall) : epochs;
    Job.Validation heldOut = null;
    if (tooSmall) {
      notes.accept(
          "too few rows to hold some out; training on all of them for " + passes + " epochs");
    } else if (holdsOut()) {
      // A number of epochs that the user gave is run in full, unless --patience says otherwise.
      int usual = epochs == null ? Defaults.patience(data, kind) : passes;
      heldOut = new Job.Validation(fraction, patience == null ? usual : patience);
    }
    int batch = batchRows == null ? Defaults.batchRows(data) : batchRows;
    return new Job(
        modelName,
        kind,
        dim,
        dtype,
        passes,
        batch,
        optimizer(),
        rates(),
        penalty(),
        seed,
        parallelism(),
        heldOut);
  }

  private int defaultEpochs(boolean tooSmall) {
    if (tooSmall) {
      return Defaults.TINY_DATA_EPOCHS;
    }
    return holdsOut() && !shape.hasEnd() ? Defaults.MAX_EPOCHS : Defaults.FIXED_EPOCHS;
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
