package io.psnode.trainer.number;

import io.psnode.api.internal.Keys;
import io.psnode.trainer.feature.ParsedRows;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Applies a stored {@link NumberEncoding}. */
final class FittedEncoder implements NumberEncoder {
  /** Most counts are small, and looking one up costs less than a search among the cuts. */
  private static final int SMALL_COUNTS = 512;

  private static final int MOST_FEATURES_WITH_TABLES = 256;

  /** A scale, with what can be worked out ahead. */
  private static final class Prepared {
    final NumberScale scale;
    final long[] bucketKeys;
    final long[] smallKeys;
    final float[] smallValues;

    Prepared(NumberScale scale, int smallCounts) {
      this.scale = scale;
      bucketKeys =
          IntStream.rangeClosed(0, scale.cuts().length).mapToLong(scale::bucketKey).toArray();
      smallKeys = new long[smallCounts];
      smallValues = new float[smallCounts];
      for (int count = 0; count < smallCounts; count++) {
        smallKeys[count] = bucketKeys[scale.bucket(count)];
        smallValues[count] = scale.standardize(count);
      }
    }
  }

  private final NumberEncoding encoding;
  private final Prepared fallback;

  /** Open addressing by key. */
  private final @Nullable Prepared[] features;

  FittedEncoder(NumberEncoding encoding) {
    this.encoding = encoding;
    fallback = new Prepared(NumberScale.dividing(0, encoding.defaultScale()), 0);
    int count = encoding.scales().size();
    features = new Prepared[Integer.highestOneBit(count + 1) * 8];
    for (NumberScale scale : encoding.scales()) {
      features[place(scale.key())] =
          new Prepared(scale, count <= MOST_FEATURES_WITH_TABLES ? SMALL_COUNTS : 0);
    }
  }

  @Override
  public void addCell(long prefix, double number, ParsedRows rows) {
    addPair(prefix, number, rows);
  }

  @Override
  public void addPair(long key, double number, ParsedRows rows) {
    Prepared found = features[place(key)];
    Prepared feature = found == null ? fallback : found;
    NumberScale scale = feature.scale;
    int whole = (int) number;
    boolean small = whole == number && whole >= 0 && whole < feature.smallKeys.length;
    rows.add(key, small ? feature.smallValues[whole] : scale.standardize(number));
    if (scale.bucketValue() > 0) {
      long bucket = small ? feature.smallKeys[whole] : feature.bucketKeys[scale.bucket(number)];
      rows.add(bucket, scale.bucketValue());
    }
  }

  /** Where the key is, or else where it would go. */
  private int place(long key) {
    int mask = features.length - 1;
    for (int at = (int) Keys.hash(key) & mask; ; at = (at + 1) & mask) {
      Prepared there = features[at];
      if (there == null || there.scale.key() == key) {
        return at;
      }
    }
  }

  @Override
  public List<String> inferredColumns() {
    return encoding.inferredColumns();
  }
}
