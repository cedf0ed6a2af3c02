package io.psnode.trainer.model;

/**
 * The parameters that one batch touches, or their gradients.
 *
 * @param weights one for each key of the batch, then the bias
 * @param factors {@code dim} for each key of the batch
 */
public record Parameters(float[] weights, float[] factors) {
  public static Parameters zeros(int keys, int dim) {
    return new Parameters(new float[keys + 1], new float[Math.multiplyExact(keys, dim)]);
  }
}
