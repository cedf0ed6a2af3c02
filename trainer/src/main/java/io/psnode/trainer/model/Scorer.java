package io.psnode.trainer.model;

import io.psnode.client.Batch;
import io.psnode.client.Missing;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.dataset.MiniBatch;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Consumer;

/** Scores files with a model, which it never changes. Features unseen in training count as zero. */
public final class Scorer {
  /** Takes predictions. */
  public interface Sink {
    void write(float prediction) throws IOException;
  }

  /** Rows that can be read again and again. */
  public interface Batches {
    void forEach(Consumer<MiniBatch> action);
  }

  private interface RowAction {
    void accept(float score, float label, float weight);
  }

  private final Model model;
  private final ModelMath arithmetic;

  public Scorer(Model model) {
    this.model = model;
    this.arithmetic = new ModelMath(model.settings());
  }

  /** Gives each row's number or probability, in the order of the files. */
  public void predict(Dataset data, Sink out) {
    score(
        data::forEachBatch,
        (score, label, weight) -> {
          try {
            out.write(arithmetic.prediction(score));
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
        });
  }

  public Evaluation evaluate(Dataset data) {
    Auc auc = new Auc();
    double loss =
        meanLoss(data::forEachBatch, (score, label, weight) -> auc.add(score, label > 0, weight));
    return model.settings().regression()
        ? new Evaluation(null, null, loss)
        : new Evaluation(auc.value(), loss, null);
  }

  /** Logloss or RMSE, with the same bits on every machine. */
  public double loss(Batches batches) {
    return meanLoss(batches, (score, label, weight) -> {});
  }

  private double meanLoss(Batches batches, RowAction also) {
    double[] lossAndWeight = new double[2];
    score(
        batches,
        (score, label, weight) -> {
          also.accept(score, label, weight);
          lossAndWeight[0] += weight * arithmetic.loss(score, label);
          lossAndWeight[1] += weight;
        });
    double mean = lossAndWeight[1] == 0 ? 0 : lossAndWeight[0] / lossAndWeight[1];
    return model.settings().regression() ? Math.sqrt(mean) : mean;
  }

  private void score(Batches batches, RowAction action) {
    batches.forEach(
        batch -> {
          Batch call = Batch.create();
          Parameters parameters = model.addPulls(call, batch.keys(), Missing.ZEROS);
          call.run();
          for (int row = 0; row < batch.rows(); row++) {
            float score = arithmetic.score(batch, row, parameters);
            if (!Float.isFinite(score)) {
              throw ModelMath.overflow();
            }
            action.accept(score, batch.labels()[row], batch.weights()[row]);
          }
        });
  }
}
