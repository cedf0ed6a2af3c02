package io.psnode.trainer.number;

import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.source.Text;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;

/** How models of format version 1 read numbers. Their weights depend on every detail. */
final class LogBuckets implements NumberEncoder {
  private static final MathContext TWO_DIGITS = new MathContext(2);

  @Override
  public void addCell(long prefix, double number, ParsedRows rows) {
    rows.add(FeatureHash.extend(prefix, bucket(number)), 1);
  }

  @Override
  public void addPair(long key, double value, ParsedRows rows) {
    rows.add(key, (float) value);
  }

  @Override
  public List<String> inferredColumns() {
    return List.of();
  }

  /** The prefix b keeps bucket 1, which holds the number 3, apart from the number 1 itself. */
  private static String bucket(double number) {
    if (number > 2) {
      double log = StrictMath.log(number);
      return "b" + (long) (log * log);
    }
    long whole = (long) number;
    return (double) whole == number
        ? Long.toString(whole)
        : Text.plain(new BigDecimal(number).round(TWO_DIGITS));
  }
}
