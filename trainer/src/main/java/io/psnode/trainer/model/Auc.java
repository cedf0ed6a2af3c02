package io.psnode.trainer.model;

/**
 * The area under the ROC curve, in memory that does not grow with the rows. Scores are counted in
 * bins by their sign, exponent and first 12 bits of mantissa, so only scores within 0.025% of each
 * other are taken for a tie.
 */
final class Auc {
  private static final int DROPPED_BITS = 11;
  private static final int SMALLEST = Float.floatToIntBits(0x1p-16f) >> DROPPED_BITS;
  private static final int LARGEST = Float.floatToIntBits(0x1p10f) >> DROPPED_BITS;
  private static final int MIDDLE = LARGEST - SMALLEST;

  private final double[] positives = new double[2 * MIDDLE + 1];
  private final double[] negatives = new double[2 * MIDDLE + 1];

  void add(float logOdds, boolean positive, double weight) {
    int size = Float.floatToIntBits(Math.abs(logOdds)) >> DROPPED_BITS;
    int distance = Math.max(SMALLEST, Math.min(LARGEST, size)) - SMALLEST;
    double[] counts = positive ? positives : negatives;
    counts[logOdds < 0 ? MIDDLE - distance : MIDDLE + distance] += weight;
  }

  /** The share of pairs of a positive and a negative row that are in order; a tie counts half. */
  double value() {
    double inOrder = 0;
    double negativesBelow = 0;
    double allPositives = 0;
    for (int bin = 0; bin < positives.length; bin++) {
      inOrder += positives[bin] * (negativesBelow + negatives[bin] / 2.0);
      negativesBelow += negatives[bin];
      allPositives += positives[bin];
    }
    return inOrder / (allPositives * negativesBelow);
  }
}
