package io.psnode.shards.optimizer;

import java.util.List;

/** Scales each step by the ratio of recent steps to recent gradients. */
final class Adadelta implements UpdateRule {
  private final float rho;
  private final float freshShare;
  private final float eps;
  private final float weightDecay;

  Adadelta(RuleSettings settings) {
    double decay = settings.fraction("rho", 0.9);
    rho = (float) decay;
    freshShare = (float) (1 - decay);
    eps = (float) settings.nonNegative("eps", 1e-6);
    weightDecay = (float) settings.nonNegative("weight_decay", 0);
  }

  @Override
  public List<String> stateNames() {
    return List.of("square_avg", "acc_delta");
  }

  @Override
  public int vectors() {
    return 2;
  }

  @Override
  public void apply(RowBatch batch) {
    batch.addWeightDecay(weightDecay);
    float[] w = batch.weights;
    float[] g = batch.gradients;
    float[] squares = batch.vectors[0];
    float[] steps = batch.vectors[1];
    float rate = (float) batch.rate;
    int size = batch.size();
    for (int i = 0; i < size; i++) {
      squares[i] = rho * squares[i] + freshShare * g[i] * g[i];
    }
    for (int i = 0; i < size; i++) {
      g[i] *= (float) Math.sqrt(steps[i] + eps) / (float) Math.sqrt(squares[i] + eps);
    }
    for (int i = 0; i < size; i++) {
      steps[i] = rho * steps[i] + freshShare * g[i] * g[i];
      w[i] -= rate * g[i];
    }
  }
}
