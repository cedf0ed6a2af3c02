package io.psnode.trainer.number;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/** Decides from a sample which features get a scale of their own, and what divides the others. */
public final class EncodingFitter {
  /** Bounds a model's settings where every one of millions of features has its own scale. */
  private static final int MAX_DIVIDING_SCALES = 10_000;

  private static final int FEWEST_TO_JUDGE = 20;

  /** A feature in more than this share of the rows counts as one that all have. */
  private static final double ALWAYS = 0.99;

  /**
   * Numbers this many times their range from zero, such as years, would all look alike if only
   * divided.
   */
  private static final double FAR_FROM_ZERO = 5;

  private EncodingFitter() {}

  /** Every numeric column of a table is standardized and gets buckets. */
  public static NumberEncoding forTable(NumberSample sample, List<String> inferredColumns) {
    List<NumberScale> scales =
        sample.features().stream()
            .map(feature -> ScaleFitter.fit(feature, sample.rowsPerSample(), true))
            .toList();
    return new NumberEncoding(inferredColumns, scales, 1, false);
  }

  /**
   * Of LibSVM's features, those that most rows have get a scale and buckets, as a table's columns
   * do. The rest are only divided: by one common scale, which keeps the proportions that tf-idf and
   * the like give them, or by their own if that is far from it.
   */
  public static NumberEncoding forPairs(NumberSample sample, boolean weightedLabels) {
    List<NumberSample.Feature> columns = new ArrayList<>();
    List<NumberSample.Feature> sparse = new ArrayList<>();
    for (NumberSample.Feature feature : sample.features()) {
      (isColumn(feature.numbers(), sample.rows()) ? columns : sparse).add(feature);
    }
    double[] sizes =
        sizes(sparse.stream().flatMapToDouble(each -> DoubleStream.of(each.numbers())));
    double common = commonScale(sizes);
    // In text, most numbers are sparse and are no indicators, and the commonest words are no
    // columns.
    long inColumns = columns.stream().mapToLong(feature -> feature.numbers().length).sum();
    if (DoubleStream.of(sizes).filter(size -> size != common).count() > 2 * inColumns) {
      columns.removeIf(
          feature -> ownScale(feature, common).isEmpty() && !isFarFromZero(feature.numbers()));
    }
    Stream<NumberScale> dividing =
        sparse.stream()
            .sorted(Comparator.comparingInt(feature -> -feature.numbers().length))
            .flatMap(feature -> ownScale(feature, common).stream())
            .limit(MAX_DIVIDING_SCALES);
    List<NumberScale> scales =
        Stream.concat(columns.stream().map(feature -> fitColumn(feature, sample)), dividing)
            .toList();
    return new NumberEncoding(List.of(), scales, common, weightedLabels);
  }

  private static boolean isColumn(double[] numbers, int rows) {
    return numbers.length >= Math.min(FEWEST_TO_JUDGE, rows)
        && DoubleStream.of(numbers).anyMatch(each -> each != numbers[0])
        && (2 * numbers.length >= rows || isFarFromZero(numbers));
  }

  /**
   * An absent feature is 0, unless it is so rarely absent, or so far from 0, that it is missing.
   */
  private static NumberScale fitColumn(NumberSample.Feature feature, NumberSample sample) {
    boolean always = feature.numbers().length > ALWAYS * sample.rows();
    boolean centered = always || isFarFromZero(feature.numbers());
    NumberScale scale = ScaleFitter.fit(feature, sample.rowsPerSample(), centered);
    // Once the mean is 0, only the buckets tell a row that has the feature from one without.
    return centered && !always ? scale.withBucketValue(1) : scale;
  }

  private static boolean isFarFromZero(double[] numbers) {
    double[] sorted = DoubleStream.of(numbers).sorted().toArray();
    double range = ScaleFitter.quantile(sorted, 0.99) - ScaleFitter.quantile(sorted, 0.01);
    // Normalized rows, as of tf-idf, also hold numbers that are nearly alike, but all are below 1.
    double size = Math.abs(ScaleFitter.quantile(sorted, 0.5));
    return range > 0 && size > FAR_FROM_ZERO * Math.max(1, range);
  }

  /** The value of indicators, if most numbers are those; else a large one of the usual sizes. */
  private static double commonScale(double[] sizes) {
    if (sizes.length == 0) {
      return 1;
    }
    double median = ScaleFitter.quantile(sizes, 0.5);
    if (2 * DoubleStream.of(sizes).filter(size -> size == median).count() >= sizes.length) {
      return median;
    }
    return ScaleFitter.quantile(
        DoubleStream.of(sizes).filter(size -> size <= 8 * median).toArray(), 0.99);
  }

  private static Optional<NumberScale> ownScale(NumberSample.Feature feature, double common) {
    double own = ScaleFitter.quantile(sizes(DoubleStream.of(feature.numbers())), 0.9);
    // A few numbers say less about a feature's size than many do.
    double tolerated = feature.numbers().length < FEWEST_TO_JUDGE ? 32 : 8;
    return own > 3 * common || own < common / tolerated
        ? Optional.of(NumberScale.dividing(feature.key(), own))
        : Optional.empty();
  }

  private static double[] sizes(DoubleStream numbers) {
    return numbers.map(Math::abs).sorted().toArray();
  }
}
