package io.psnode.launcher.train;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.model.Evaluation;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.run.Job;
import io.psnode.trainer.run.LossHistory;
import io.psnode.trainer.run.Trainer;
import java.nio.file.Path;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What {@code train} prints.
 *
 * @param skippedRows bad rows, in the training and test files together
 * @param examples the rows that this process trained on, over all epochs
 * @param seconds from the first step to the last
 * @param trainRows every row that was read, held out or not
 * @param validationLoss of the best epoch: logloss or RMSE
 * @param savedTo the folder that holds the model, if one does
 */
record TrainReport(
    String modelName,
    @Nullable Double auc,
    @Nullable Double logloss,
    @Nullable Double rmse,
    long trainRows,
    long testRows,
    long skippedRows,
    long examples,
    double seconds,
    double examplesPerS,
    @Nullable Long weights,
    @Nullable Long nonzeroWeights,
    int epochs,
    @Nullable Integer bestEpoch,
    long validationRows,
    @Nullable Double validationLoss,
    @Nullable String savedTo) {

  static TrainReport of(
      Trainer.Result result,
      Dataset train,
      @Nullable Dataset test,
      Model.@Nullable Sparsity sparsity,
      Job job,
      @Nullable Path folder) {
    LossHistory history = result.history();
    double seconds = result.elapsed().toNanos() / 1e9;
    return new TrainReport(
        result.model().name(),
        result.evaluation().auc(),
        result.evaluation().logloss(),
        result.evaluation().rmse(),
        train.summary().rows(),
        test == null ? 0 : test.summary().rows(),
        train.summary().badRows() + (test == null ? 0 : test.summary().badRows()),
        result.examples(),
        seconds,
        result.examples() / seconds,
        sparsity == null ? null : sparsity.weights(),
        sparsity == null ? null : sparsity.nonzero(),
        history == null ? job.epochs() : history.epochs(),
        history == null ? null : history.bestEpoch(),
        result.heldOutRows(),
        history == null ? null : history.bestLoss(),
        folder == null ? null : folder.toString());
  }

  String text() {
    String text =
        String.format(
            Locale.ROOT,
            "trained '%s' on %,d rows in %.1f s (%,.0f examples/s)%n",
            modelName,
            trainRows,
            seconds,
            examplesPerS);
    if (bestEpoch != null) {
      text +=
          String.format(
              Locale.ROOT,
              "kept epoch %d of %d, the best on %,d held-out rows%n",
              bestEpoch,
              epochs,
              validationRows);
    }
    if (skippedRows > 0) {
      text += String.format(Locale.ROOT, "bad rows skipped: %,d%n", skippedRows);
    }
    if (testRows > 0) {
      text +=
          String.format(
              Locale.ROOT,
              "test on %,d rows: %s%n",
              testRows,
              new Evaluation(auc, logloss, rmse).text());
    }
    if (weights != null && nonzeroWeights != null) {
      double zero = 100.0 * (weights - nonzeroWeights) / weights;
      text +=
          String.format(
              Locale.ROOT,
              "%,d of %,d weights are in use; %.1f%% are 0%n",
              nonzeroWeights,
              weights,
              zero);
    }
    if (savedTo != null) {
      text += String.format(Locale.ROOT, "saved in %s; predict --load reads it%n", savedTo);
    }
    return text;
  }
}
