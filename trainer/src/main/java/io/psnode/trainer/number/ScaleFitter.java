package io.psnode.trainer.number;

import java.util.Arrays;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Finds the center, scale and buckets of one numeric feature. Sums have a fixed order and functions
 * come from {@link StrictMath}, so that every trainer gets the same bits.
 */
final class ScaleFitter {
  private static final int FEWEST_BUCKETS = 4;
  private static final int MOST_BUCKETS = 128;
  private static final int FEWEST_ROWS_IN_BUCKET = 50;

  /** The share of numbers at each end that does not count for center and scale. */
  private static final double TAIL = 0.01;

  private ScaleFitter() {}

  /**
   * Fits a feature.
   *
   * @param centered whether a row without the feature counts as the mean, rather than as 0
   */
  static NumberScale fit(NumberSample.Feature feature, double rowsPerSample, boolean centered) {
    double[] sorted = feature.numbers().clone();
    Arrays.sort(sorted);
    double rows = sorted.length * rowsPerSample;
    double[] cuts = cuts(sorted, rows);
    NumberScale line = standardizing(feature.key(), sorted, TAIL, cuts);
    NumberScale withTails = standardizing(feature.key(), sorted, 0, cuts);
    // Outliers are compressed, unless the labels follow them in a straight line.
    if (new Trend(feature, withTails).residual < 0.98 * new Trend(feature, line).residual) {
      line = withTails;
    }
    if (!centered) {
      double size = StrictMath.hypot(line.center(), line.scale());
      line = new NumberScale(line.key(), 0, size, line.limit() + 1, cuts, 0);
    }
    return cuts.length == 0 ? line : line.withBucketValue(bucketValue(feature, line, rows));
  }

  static double quantile(double[] sorted, double share) {
    return sorted[(int) Math.round(share * (sorted.length - 1))];
  }

  private static NumberScale standardizing(long key, double[] sorted, double tail, double[] cuts) {
    double low = quantile(sorted, tail);
    double high = quantile(sorted, 1 - tail);
    // Half the range, as a unit in which no square overflows or vanishes.
    double unit = high / 2 - low / 2;
    if (unit == 0) {
      return tail > 0
          ? standardizing(key, sorted, 0, cuts)
          : new NumberScale(
              key, low, low == 0 ? 1 : Math.abs(low), NumberScale.USUAL_LIMIT, cuts, 0);
    }
    double middle = low / 2 + high / 2;
    double sum = 0;
    double squares = 0;
    for (double number : sorted) {
      double value = (Math.max(low, Math.min(high, number)) - middle) / unit;
      sum += value;
      squares += value * value;
    }
    double mean = sum / sorted.length;
    double deviation = Math.sqrt(squares / sorted.length - mean * mean);
    double limit =
        tail > 0
            ? NumberScale.USUAL_LIMIT
            : Math.max(NumberScale.USUAL_LIMIT, 2 * (1 + Math.abs(mean)) / deviation);
    return new NumberScale(key, middle + mean * unit, deviation * unit, limit, cuts, 0);
  }

  /**
   * Buckets of equal counts, more of them for more rows. A number that fills a bucket alone gets
   * one, and the others share the remaining buckets, so a column of mostly zeros keeps its detail.
   */
  private static double[] cuts(double[] sorted, double rows) {
    long buckets =
        Math.max(FEWEST_BUCKETS, Math.min(MOST_BUCKETS, Math.round(0.7 * StrictMath.cbrt(rows))));
    double evenSize = (double) sorted.length / buckets;
    int[] runEnds =
        IntStream.rangeClosed(1, sorted.length)
            .filter(end -> end == sorted.length || sorted[end] != sorted[end - 1])
            .toArray();
    int[] runs =
        IntStream.range(0, runEnds.length)
            .map(at -> runEnds[at] - (at == 0 ? 0 : runEnds[at - 1]))
            .toArray();
    long large = IntStream.of(runs).filter(run -> run >= evenSize).count();
    double rest = IntStream.of(runs).filter(run -> run < evenSize).sum();
    double size =
        Math.max(
            rest / Math.max(1, buckets - large),
            Math.min(evenSize, FEWEST_ROWS_IN_BUCKET * sorted.length / rows));
    DoubleStream.Builder cuts = DoubleStream.builder();
    for (int at = 0, filled = 0; at < runs.length - 1; at++) {
      filled += runs[at];
      if (filled >= size || (runs[at + 1] >= evenSize && filled >= size / 2)) {
        // Halfway, so that a number between two seen ones joins the nearer.
        double last = sorted[runEnds[at] - 1];
        double halfway = last / 2 + sorted[runEnds[at]] / 2;
        cuts.add(halfway < sorted[runEnds[at]] ? halfway : last);
        filled = 0;
      }
    }
    return cuts.build().toArray();
  }

  /**
   * Buckets that explain nothing beyond the straight line only add noise to a small data set, so
   * their features get a small value, which slows their learning. The value approaches 1 as the
   * chi-squared of the buckets exceeds what chance gives, and as the rows become many.
   */
  private static float bucketValue(NumberSample.Feature feature, NumberScale line, double rows) {
    Trend trend = new Trend(feature, line);
    double[] sums = new double[line.cuts().length + 1];
    int[] counts = new int[sums.length];
    for (int at = 0; at < trend.errors.length; at++) {
      int bucket = line.bucket(feature.numbers()[at]);
      sums[bucket] += trend.errors[at];
      counts[bucket]++;
    }
    double explained = 0;
    for (int bucket = 0; bucket < sums.length; bucket++) {
      explained += sums[bucket] * sums[bucket] / Math.max(1, counts[bucket]);
    }
    double byChance = 1.5 * Math.max(1, sums.length - 2) * trend.residual / trend.errors.length;
    double byEvidence = explained > byChance ? Math.sqrt(1 - byChance / explained) : 0;
    return (float) Math.min(1, Math.max(byEvidence, 0.02 * StrictMath.cbrt(rows)));
  }

  /** What remains of the labels after a least-squares line through the standardized numbers. */
  private static final class Trend {
    final double[] errors;
    final double residual;

    Trend(NumberSample.Feature feature, NumberScale scale) {
      int count = feature.numbers().length;
      double[] values = new double[count];
      double meanValue = 0;
      double meanLabel = 0;
      for (int at = 0; at < count; at++) {
        values[at] = scale.standardize(feature.numbers()[at]);
        meanValue += values[at] / count;
        meanLabel += (double) feature.labels()[at] / count;
      }
      double products = 0;
      double squares = 0;
      for (int at = 0; at < count; at++) {
        values[at] -= meanValue;
        products += values[at] * (feature.labels()[at] - meanLabel);
        squares += values[at] * values[at];
      }
      double slope = squares > 0 ? products / squares : 0;
      errors = new double[count];
      double sum = 0;
      for (int at = 0; at < count; at++) {
        errors[at] = feature.labels()[at] - meanLabel - slope * values[at];
        sum += errors[at] * errors[at];
      }
      residual = sum;
    }
  }
}
