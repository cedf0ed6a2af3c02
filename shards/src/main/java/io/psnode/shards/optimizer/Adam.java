package io.psnode.shards.optimizer;

import java.util.Arrays;
import java.util.List;

/** Adam, AdamW and SparseAdam, which differ only in where weight decay and eps go. */
final class Adam implements UpdateRule {
  private final Decay first;
  private final Decay second;
  private final double eps;
  private final float gradientDecay;
  private final double decoupledDecay;
  private final boolean epsBeforeCorrection;

  private Adam(
      RuleSettings settings,
      double gradientDecay,
      double decoupledDecay,
      boolean epsBeforeCorrection) {
    this.first = new Decay(settings.fraction("beta1", 0.9));
    this.second = new Decay(settings.fraction("beta2", 0.999));
    this.eps = settings.nonNegative("eps", 1e-8);
    this.gradientDecay = (float) gradientDecay;
    this.decoupledDecay = decoupledDecay;
    this.epsBeforeCorrection = epsBeforeCorrection;
  }

  static Adam plain(RuleSettings settings) {
    return new Adam(settings, settings.nonNegative("weight_decay", 0), 0, false);
  }

  static Adam decoupled(RuleSettings settings) {
    return new Adam(settings, 0, settings.nonNegative("weight_decay", 1e-2), false);
  }

  static Adam sparse(RuleSettings settings) {
    return new Adam(settings, 0, 0, true);
  }

  @Override
  public List<String> stateNames() {
    return List.of("exp_avg", "exp_avg_sq", "step");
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
    batch.addWeightDecay(gradientDecay);
    int size = batch.size();
    float[] w = batch.weights;
    float[] mean = batch.vectors[0];
    float[] squares = batch.vectors[1];
    first.average(mean, batch.gradients, size);
    second.averageSquares(squares, batch.gradients, size);
    float[] rates = batch.factors[0];
    float[] epsilons = batch.factors[1];
    correctBias(batch, rates, epsilons);
    float kept = (float) (1 - batch.rate * decoupledDecay);
    for (int i = 0; i < size; i++) {
      w[i] = kept * w[i] - rates[i] * mean[i] / ((float) Math.sqrt(squares[i]) + epsilons[i]);
    }
  }

  private void correctBias(RowBatch batch, float[] rates, float[] epsilons) {
    long knownStep = 0;
    float rate = 0;
    float epsilon = 0;
    for (int row = 0; row < batch.rows; row++) {
      long step = batch.nextStep(row);
      if (step != knownStep) {
        knownStep = step;
        double root = Math.sqrt(second.biasCorrection(step));
        rate = (float) (batch.rate * root / first.biasCorrection(step));
        epsilon = (float) (epsBeforeCorrection ? eps : eps * root);
      }
      Arrays.fill(rates, row * batch.dim, (row + 1) * batch.dim, rate);
      Arrays.fill(epsilons, row * batch.dim, (row + 1) * batch.dim, epsilon);
    }
  }
}
