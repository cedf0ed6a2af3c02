package io.psnode.shards.optimizer;

import io.psnode.api.internal.Limits;

/**
 * A block of rows gathered into flat arrays: element {@code row * dim + column} of each belongs
 * together. The JIT vectorizes a loop that uses one index for all of them.
 */
public final class RowBatch {
  public static final int MAX_ROWS = 128;
  public static final int MAX_VECTORS = 3;

  public final float[] weights = new float[Limits.MAX_DIM];
  public final float[] gradients = new float[Limits.MAX_DIM];

  /** State with one float for each weight. */
  public final float[][] vectors = new float[MAX_VECTORS][Limits.MAX_DIM];

  /** State with one float for each row. */
  public final float[] scalars = new float[MAX_ROWS];

  /** Scratch space in which a per-row factor is repeated for each of that row's elements. */
  final float[][] factors = new float[2][Limits.MAX_DIM];

  public int rows;
  public int dim;
  public double rate;

  /** The push's step number, or 0 for each row's own count. */
  public long step;

  int size() {
    return rows * dim;
  }

  /** Counts one more update of a row, and returns the step number that it uses. */
  long nextStep(int row) {
    // A float stops counting at 2^24, long after bias correction has faded.
    scalars[row] += 1;
    return step > 0 ? step : (long) scalars[row];
  }

  double squaredGradientNorm(int row) {
    double sum = 0;
    for (int i = row * dim; i < (row + 1) * dim; i++) {
      sum += (double) gradients[i] * gradients[i];
    }
    return sum;
  }

  void addWeightDecay(float decay) {
    if (decay != 0) {
      float[] w = weights;
      float[] g = gradients;
      for (int i = 0, size = size(); i < size; i++) {
        g[i] += decay * w[i];
      }
    }
  }
}
