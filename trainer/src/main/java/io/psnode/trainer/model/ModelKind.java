package io.psnode.trainer.model;

/** The built-in models. All are cases of {@link ModelMath}. */
public enum ModelKind {
  /** Logistic or linear regression: a bias and a weight for each feature. */
  LR(0, 0, 8, 0),
  /** A factorization machine: LR plus the dot product of the factors of each pair of features. */
  FM(0.01, 0, 8, 32),
  /** Biased matrix factorization: the mean rating, two biases and one dot product. */
  MF(0.1, 0.1, 2, 0.1);

  private final double factorStd;
  private final double defaultL2;

  // Where Adagrad's sums of squared gradients start. From 0, the first step of every feature would
  // be the full rate, and features that occur once would memorize their rows.
  final double weightAccumulator;
  final double factorAccumulator;

  ModelKind(
      double factorStd, double defaultL2, double weightAccumulator, double factorAccumulator) {
    this.factorStd = factorStd;
    this.defaultL2 = defaultL2;
    this.weightAccumulator = weightAccumulator;
    this.factorAccumulator = factorAccumulator;
  }

  double factorStd() {
    return factorStd;
  }

  public double defaultL2() {
    return defaultL2;
  }

  public boolean hasFactors() {
    return this != LR;
  }
}
