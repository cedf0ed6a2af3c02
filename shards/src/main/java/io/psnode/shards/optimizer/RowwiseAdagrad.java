package io.psnode.shards.optimizer;

import java.util.List;

/** Adagrad with one accumulator a row, which sums the mean of the row's squared gradients. */
final class RowwiseAdagrad implements UpdateRule {
  private final float eps;
  private final float weightDecay;
  private final float initialAccumulator;

  RowwiseAdagrad(RuleSettings settings) {
    eps = (float) settings.nonNegative("eps", 1e-10);
    weightDecay = (float) settings.nonNegative("weight_decay", 0);
    initialAccumulator = (float) settings.nonNegative("initial_accumulator_value", 0);
  }

  @Override
  public List<String> stateNames() {
    return List.of("sum");
  }

  @Override
  public int vectors() {
    return 0;
  }

  @Override
  public boolean hasScalar() {
    return true;
  }

  @Override
  public float initialAccumulator() {
    return initialAccumulator;
  }

  @Override
  public void apply(RowBatch batch) {
    batch.addWeightDecay(weightDecay);
    float[] w = batch.weights;
    float[] g = batch.gradients;
    int dim = batch.dim;
    for (int row = 0; row < batch.rows; row++) {
      batch.scalars[row] += (float) (batch.squaredGradientNorm(row) / dim);
      float rate = (float) batch.rate / ((float) Math.sqrt(batch.scalars[row]) + eps);
      for (int i = row * dim; i < (row + 1) * dim; i++) {
        w[i] -= rate * g[i];
      }
    }
  }
}
