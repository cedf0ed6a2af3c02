package io.psnode.trainer.number;

import io.psnode.api.internal.Keys;
import io.psnode.trainer.feature.FeatureHash;
import java.util.Arrays;

/**
 * How one numeric feature is encoded: as its standardized value, which carries a trend, and as its
 * quantile bucket, which carries any other shape. Stored with the model.
 *
 * @param key of the standardized value
 * @param limit the standardized size beyond which values grow only with the logarithm
 * @param cuts the largest number of each bucket but the last, ascending
 * @param bucketValue the value of a bucket's feature; 0 if there are no buckets
 */
public record NumberScale(
    long key, double center, double scale, double limit, double[] cuts, float bucketValue) {
  static final double USUAL_LIMIT = 3;
  private static final double LARGEST_EXCESS = 1e6;

  /** For a feature that is only divided by its typical size. */
  static NumberScale dividing(long key, double scale) {
    return new NumberScale(key, 0, scale, USUAL_LIMIT, new double[0], 0);
  }

  NumberScale withBucketValue(float value) {
    return new NumberScale(key, center, scale, limit, cuts, value);
  }

  float standardize(double number) {
    double value = (number - center) / scale;
    double excess = Math.min(Math.abs(value) - limit, LARGEST_EXCESS);
    return (float) (excess > 0 ? Math.copySign(limit + StrictMath.log1p(excess), value) : value);
  }

  int bucket(double number) {
    // Adding zero turns -0.0 into 0.0, which the search would tell apart.
    int found = Arrays.binarySearch(cuts, number + 0.0);
    return found < 0 ? -found - 1 : found;
  }

  /** The key is mixed first, since a LibSVM index is no hash, and its neighbours would collide. */
  long bucketKey(int bucket) {
    return FeatureHash.extend(Keys.hash(key), "q" + bucket);
  }
}
