package io.psnode.trainer.model;

import io.psnode.client.Batch;
import io.psnode.client.Missing;
import io.psnode.trainer.dataset.Dataset;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Scores files with a model, which it never changes. Features unseen in training count as zero. */
public final class Scorer {
  /** Takes predictions. */
  public interface Sink {
    void write(float prediction) throws IOException;
  }

  private interface RowAction {
    void accept(float score, float label);
  }

  private final Model model;
  private final ModelMath arithmetic;
  private double lossSum;

  public Scorer(Model model) {
    this.model = model;
    this.arithmetic = new ModelMath(model.settings());
  }

  /** Gives each row's rating or probability, in the order of the files. */
  public void predict(Dataset data, Sink out) {
    score(
        data,
        (score, label) -> {
          try {
            out.write(arithmetic.prediction(score));
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  public Evaluation evaluate(Dataset data) {
    Auc auc = new Auc();
    lossSum = 0;
    score(
        data,
        (score, label) -> {
          auc.add(score, label > 0);
          lossSum += arithmetic.loss(score, label);
        });
    double loss = lossSum / data.summary().rows();
    return model.settings().kind().predictsRatings()
        ? new Evaluation(null, null, Math.sqrt(loss))
        : new Evaluation(auc.value(), loss, null);
  }

  private void score(Dataset data, RowAction action) {
    data.forEachBatch(
        batch -> {
          Batch call = Batch.create();
          Parameters parameters = model.addPulls(call, batch.keys(), Missing.ZEROS);
          call.run();
          for (int row = 0; row < batch.rows(); row++) {
            float score = arithmetic.score(batch, row, parameters);
            if (!Float.isFinite(score)) {
              throw ModelMath.overflow();
            }
            action.accept(score, batch.labels()[row]);
          }
        });
  }
}
