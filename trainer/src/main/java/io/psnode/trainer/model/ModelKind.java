package io.psnode.trainer.model;

/** The built-in models. All are cases of {@link ModelMath}. */
public enum ModelKind {
  /** Logistic regression: a bias and a weight for each feature. */
  LR(0, 0),
  /** A factorization machine: LR plus the dot product of the factors of each pair of features. */
  FM(0.01, 0),
  /** Biased matrix factorization: the mean rating, two biases and one dot product. */
  MF(0.1, 0.1);

  private final double factorStd;
  private final double defaultL2;

  ModelKind(double factorStd, double defaultL2) {
    this.factorStd = factorStd;
    this.defaultL2 = defaultL2;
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

  public boolean predictsRatings() {
    return this == MF;
  }
}
