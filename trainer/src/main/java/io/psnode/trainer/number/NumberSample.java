package io.psnode.trainer.number;

import io.psnode.api.internal.Keys;
import io.psnode.trainer.feature.ParsedRows;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * The raw numbers of an even sample of the training rows, in bounded memory. Which rows are in it
 * depends on their numbers in the data alone, so every trainer draws the same. Not thread-safe.
 */
public final class NumberSample {
  private static final int MAX_NUMBERS = 1 << 18;
  private static final int MAX_NUMBERS_OF_ROW = 1 << 14;

  private record Row(long rank, float label, long[] keys, double[] numbers) {}

  /** One feature's numbers, each with the label of its row. */
  record Feature(long key, double[] numbers, float[] labels) {}

  private final List<Row> rows = new ArrayList<>();
  private long rowsSeen;
  private long numbers;

  /** A row is in the sample if its rank is at most this, which halves when the sample is full. */
  private long highestRank = Long.MAX_VALUE;

  /** Takes the next row of the data. */
  public void offer(ParsedRows parsed, int row) {
    long rank = Keys.hash(++rowsSeen) >>> 1;
    if (rank > highestRank) {
      return;
    }
    long[] keys = new long[Math.min(MAX_NUMBERS_OF_ROW, parsed.end(row) - parsed.start(row))];
    double[] values = new double[keys.length];
    int count = 0;
    for (int at = parsed.start(row); at < parsed.end(row) && count < keys.length; at++) {
      if (Float.isNaN(parsed.value(at))) {
        keys[count] = parsed.key(at);
        values[count++] = parsed.rawNumber(at) + 0.0;
      }
    }
    rows.add(
        new Row(rank, parsed.label(row), Arrays.copyOf(keys, count), Arrays.copyOf(values, count)));
    numbers += cost(rows.get(rows.size() - 1));
    while (numbers > MAX_NUMBERS) {
      highestRank /= 2;
      rows.removeIf(each -> each.rank() > highestRank);
      numbers = rows.stream().mapToLong(NumberSample::cost).sum();
    }
  }

  /** A row's objects take about as much memory as five numbers. */
  private static long cost(Row row) {
    return row.keys().length + 5L;
  }

  int rows() {
    return rows.size();
  }

  /** How many rows of the data each one here stands for. */
  double rowsPerSample() {
    return (double) rowsSeen / Math.max(1, rows.size());
  }

  /** The features in the order of their keys. */
  List<Feature> features() {
    Map<Long, int[]> counts = new HashMap<>();
    for (Row row : rows) {
      for (long key : row.keys()) {
        counts.computeIfAbsent(key, absent -> new int[1])[0]++;
      }
    }
    Map<Long, Feature> features = new HashMap<>();
    counts.forEach(
        (key, count) ->
            features.put(key, new Feature(key, new double[count[0]], new float[count[0]])));
    for (Row row : rows) {
      for (int at = 0; at < row.keys().length; at++) {
        Feature feature = Objects.requireNonNull(features.get(row.keys()[at]));
        int place = --Objects.requireNonNull(counts.get(row.keys()[at]))[0];
        feature.numbers()[place] = row.numbers()[at];
        feature.labels()[place] = row.label();
      }
    }
    return features.values().stream().sorted(Comparator.comparingLong(Feature::key)).toList();
  }

  /** What the numbers add to the mean of a row's squared values, once they are encoded. */
  public double meanSquares(NumberEncoder encoder) {
    ParsedRows encoded = new ParsedRows(0);
    double sum = 0;
    for (Row row : rows) {
      encoded.clear();
      for (int at = 0; at < row.keys().length; at++) {
        encoder.addPair(row.keys()[at], row.numbers()[at], encoded);
      }
      for (int at = 0; at < encoded.featuresInOpenRow(); at++) {
        sum += encoded.value(at) * encoded.value(at);
      }
    }
    return sum / Math.max(1, rows.size());
  }
}
