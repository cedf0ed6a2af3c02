package io.psnode.shards.optimizer;

import java.util.List;
import java.util.stream.Stream;

/** Divides each step by the root of a moving average of squared gradients. */
final class RmsProp implements UpdateRule {
  private final float alpha;
  private final float freshShare;
  private final float eps;
  private final float momentum;
  private final boolean centered;
  private final float weightDecay;

  RmsProp(RuleSettings settings) {
    double decay = settings.fraction("alpha", 0.99);
    alpha = (float) decay;
    freshShare = (float) (1 - decay);
    eps = (float) settings.nonNegative("eps", 1e-8);
    momentum = (float) settings.nonNegative("momentum", 0);
    centered = settings.flag("centered");
    weightDecay = (float) settings.nonNegative("weight_decay", 0);
  }

  @Override
  public List<String> stateNames() {
    return Stream.of(
            "square_avg", centered ? "grad_avg" : "", momentum > 0 ? "momentum_buffer" : "")
        .filter(name -> !name.isEmpty())
        .toList();
  }

  @Override
  public int vectors() {
    return 1 + (centered ? 1 : 0) + (momentum > 0 ? 1 : 0);
  }

  @Override
  public void apply(RowBatch batch) {
    batch.addWeightDecay(weightDecay);
    float[] w = batch.weights;
    float[] g = batch.gradients;
    float[] squares = batch.vectors[0];
    int size = batch.size();
    for (int i = 0; i < size; i++) {
      squares[i] = alpha * squares[i] + freshShare * g[i] * g[i];
    }
    float[] variance = centered ? center(batch) : squares;
    for (int i = 0; i < size; i++) {
      g[i] /= (float) Math.sqrt(variance[i]) + eps;
    }
    float[] direction = g;
    if (momentum > 0) {
      direction = batch.vectors[vectors() - 1];
      for (int i = 0; i < size; i++) {
        direction[i] = momentum * direction[i] + g[i];
      }
    }
    float rate = (float) batch.rate;
    for (int i = 0; i < size; i++) {
      w[i] -= rate * direction[i];
    }
  }

  private float[] center(RowBatch batch) {
    float[] g = batch.gradients;
    float[] squares = batch.vectors[0];
    float[] mean = batch.vectors[1];
    float[] variance = batch.factors[0];
    for (int i = 0, size = batch.size(); i < size; i++) {
      mean[i] += freshShare * (g[i] - mean[i]);
      // Rounding can take the variance of a constant gradient below zero.
      variance[i] = Math.max(0, squares[i] - mean[i] * mean[i]);
    }
    return variance;
  }
}
