package io.psnode.launcher.train;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.model.Evaluation;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.run.Trainer;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What {@code train} prints.
 *
 * @param skippedRows bad rows, in the training and test files together
 * @param examples the rows that this process trained on, over all epochs
 * @param seconds from the first step to the last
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
    @Nullable Long nonzeroWeights) {

  static TrainReport of(
      Trainer.Result result,
      Dataset train,
      @Nullable Dataset test,
      Model.@Nullable Sparsity sparsity) {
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
        sparsity == null ? null : sparsity.nonzero());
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
    return text;
  }
}
