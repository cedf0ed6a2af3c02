package io.psnode.shards.optimizer;

import java.util.Arrays;
import java.util.List;

/** Adam with a decaying maximum in place of the mean square. */
final class Adamax implements UpdateRule {
  private final Decay first;
  private final float beta2;
  private final float eps;
  private final float weightDecay;

  Adamax(RuleSettings settings) {
    first = new Decay(settings.fraction("beta1", 0.9));
    beta2 = (float) settings.fraction("beta2", 0.999);
    eps = (float) settings.nonNegative("eps", 1e-8);
    weightDecay = (float) settings.nonNegative("weight_decay", 0);
  }

  @Override
  public List<String> stateNames() {
    return List.of("exp_avg", "exp_inf", "step");
  }

  @Override
  public int vectors() {
    return 2;
  }

  @Override
  public boolean hasScalar() {
    return true;
  }

  @Override
  public void apply(RowBatch batch) {
    batch.addWeightDecay(weightDecay);
    int size = batch.size();
    float[] w = batch.weights;
    float[] g = batch.gradients;
    float[] mean = batch.vectors[0];
    float[] peak = batch.vectors[1];
    float[] rates = batch.factors[0];
    first.average(mean, g, size);
    for (int row = 0; row < batch.rows; row++) {
      float rate = (float) (batch.rate / first.biasCorrection(batch.nextStep(row)));
      Arrays.fill(rates, row * batch.dim, (row + 1) * batch.dim, rate);
    }
    for (int i = 0; i < size; i++) {
      peak[i] = Math.max(beta2 * peak[i], Math.abs(g[i]) + eps);
      w[i] -= rates[i] * mean[i] / peak[i];
    }
  }
}
