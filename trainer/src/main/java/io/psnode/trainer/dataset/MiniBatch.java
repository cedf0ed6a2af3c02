package io.psnode.trainer.dataset;

/**
 * The rows of one step. Each key is listed once, so it is pulled and pushed once.
 *
 * @param keys the distinct features, in order of first use
 * @param starts row r has the entries from {@code starts[r]} to {@code starts[r + 1]}
 * @param slots for each entry, its index in {@code keys}
 * @param values for each entry, its value
 * @param weights for each row, how much it counts
 */
public record MiniBatch(
    long[] keys, int[] starts, int[] slots, float[] values, float[] labels, float[] weights) {
  /** The batch of a sync rank that has no rows left in this epoch. */
  public static final MiniBatch EMPTY =
      new MiniBatch(new long[0], new int[1], new int[0], new float[0], new float[0], new float[0]);

  public int rows() {
    return labels.length;
  }
}
