package io.psnode.shards.optimizer;

/**
 * The inverse of the standard normal distribution, by Peter Acklam's rational approximation, which
 * is good to nine digits. Only one draw in twenty needs a logarithm.
 */
final class NormalQuantile {
  private static final double TAIL = 0.02425;

  private NormalQuantile() {}

  static double of(double share) {
    if (share < TAIL) {
      return lowerTail(share);
    }
    if (share > 1 - TAIL) {
      return -lowerTail(1 - share);
    }
    double q = share - 0.5;
    double r = q * q;
    double top = -39.69683028665376 * r + 220.9460984245205;
    top = (top * r - 275.9285104469687) * r + 138.357751867269;
    top = (top * r - 30.66479806614716) * r + 2.506628277459239;
    double bottom = -54.47609879822406 * r + 161.5858368580409;
    bottom = (bottom * r - 155.6989798598866) * r + 66.80131188771972;
    bottom = (bottom * r - 13.28068155288572) * r + 1;
    return top * q / bottom;
  }

  private static double lowerTail(double share) {
    double q = Math.sqrt(-2 * StrictMath.log(share));
    double top = -0.007784894002430293 * q - 0.3223964580411365;
    top = (top * q - 2.400758277161838) * q - 2.549732539343734;
    top = (top * q + 4.374664141464968) * q + 2.938163982698783;
    double bottom = 0.007784695709041462 * q + 0.3224671290700398;
    bottom = (bottom * q + 2.445134137142996) * q + 3.754408661907416;
    return top / (bottom * q + 1);
  }
}
