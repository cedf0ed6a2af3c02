package io.psnode.shards.optimizer;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Divides each step by the root of that weight's summed squared gradients. */
final class Adagrad implements UpdateRule {
  private final float eps;
  private final float weightDecay;
  private final float initialAccumulator;

  Adagrad(RuleSettings settings) {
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
    return 1;
  }

  @Override
  public float initialAccumulator() {
    return initialAccumulator;
  }

  /** A step is about the rate at most. Where the gradient's square underflows, eps bounds it. */
  @Override
  public boolean staysFinite() {
    return eps >= 0x1p-63f && weightDecay == 0;
  }

  @Override
  public @Nullable PlainRule plain() {
    return staysFinite() ? new PlainRule.Adagrad(eps) : null;
  }

  @Override
  public void apply(RowBatch batch) {
    batch.addWeightDecay(weightDecay);
    float[] w = batch.weights;
    float[] g = batch.gradients;
    float[] sum = batch.vectors[0];
    float rate = (float) batch.rate;
    for (int i = 0, size = batch.size(); i < size; i++) {
      float gradient = g[i];
      float squares = sum[i] + gradient * gradient;
      sum[i] = squares;
      w[i] -= rate * gradient / ((float) Math.sqrt(squares) + eps);
    }
  }
}
