package io.psnode.shards.optimizer;

/** The rate of a moving average that starts at zero. */
record Decay(double beta) {
  /** 1 - beta^step, by squaring: as reproducible as {@code StrictMath.pow}, and far quicker. */
  double biasCorrection(long step) {
    double power = 1;
    double square = beta;
    for (long rest = step; rest != 0; rest >>>= 1) {
      power *= (rest & 1) == 0 ? 1 : square;
      square *= square;
    }
    return 1 - power;
  }

  void average(float[] mean, float[] values, int size) {
    float freshShare = (float) (1 - beta);
    for (int i = 0; i < size; i++) {
      mean[i] += freshShare * (values[i] - mean[i]);
    }
  }

  void averageSquares(float[] mean, float[] values, int size) {
    float oldShare = (float) beta;
    float freshShare = (float) (1 - beta);
    for (int i = 0; i < size; i++) {
      mean[i] = oldShare * mean[i] + freshShare * values[i] * values[i];
    }
  }
}
