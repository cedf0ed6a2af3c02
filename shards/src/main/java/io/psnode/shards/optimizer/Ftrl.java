package io.psnode.shards.optimizer;

import java.util.List;

/** FTRL-Proximal as TensorFlow computes it, with twice {@code l2} in the denominator. */
final class Ftrl implements UpdateRule {
  private final float l1;
  private final float l2;
  private final float beta;
  private final double power;
  private final float initialAccumulator;

  Ftrl(RuleSettings settings) {
    l1 = (float) settings.nonNegative("l1", 0);
    l2 = (float) settings.nonNegative("l2", 0);
    beta = (float) settings.nonNegative("beta", 0);
    power = -settings.number("lr_power", -0.5);
    initialAccumulator = (float) settings.nonNegative("initial_accumulator_value", 0.1);
    settings.require(power >= 0, "lr_power is " + -power + "; it must be 0 or less");
  }

  @Override
  public List<String> stateNames() {
    return List.of("accumulator", "linear");
  }

  @Override
  public int vectors() {
    return 2;
  }

  @Override
  public float initialAccumulator() {
    return initialAccumulator;
  }

  @Override
  public void apply(RowBatch batch) {
    float rate = (float) batch.rate;
    if (rate == 0) {
      // The formula divides by the rate, and a warm-up starts at 0.
      return;
    }
    float[] w = batch.weights;
    float[] g = batch.gradients;
    float[] sum = batch.vectors[0];
    float[] linear = batch.vectors[1];
    for (int i = 0, size = batch.size(); i < size; i++) {
      float before = raise(sum[i]);
      sum[i] += g[i] * g[i];
      float after = raise(sum[i]);
      linear[i] += g[i] - (after - before) / rate * w[i];
      float excess = Math.max(-l1, Math.min(l1, linear[i])) - linear[i];
      float quadratic = (after + beta) / rate + 2 * l2;
      w[i] = excess == 0 || quadratic == 0 ? 0 : excess / quadratic;
    }
  }

  private float raise(float sum) {
    return (float) (power == 0.5 ? Math.sqrt(sum) : StrictMath.pow(sum, power));
  }
}
