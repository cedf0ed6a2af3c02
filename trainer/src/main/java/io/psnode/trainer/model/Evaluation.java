package io.psnode.trainer.model;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** How good a model is on a test set: AUC and logloss for classes, RMSE for numbers. */
public record Evaluation(@Nullable Double auc, @Nullable Double logloss, @Nullable Double rmse) {
  public static final Evaluation NONE = new Evaluation(null, null, null);

  public String text() {
    return rmse == null
        ? String.format(Locale.ROOT, "AUC %.4f, logloss %.4f", auc, logloss)
        : String.format(Locale.ROOT, "RMSE %.4f", rmse);
  }
}
