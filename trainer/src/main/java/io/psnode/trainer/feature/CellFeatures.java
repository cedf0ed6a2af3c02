package io.psnode.trainer.feature;

import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Text;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Turns the cells of a table into features. Cells come as raw text, trimmed and not empty. */
public final class CellFeatures {
  private static final Set<String> MISSING =
      Set.of("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n");
  private static final Pattern THOUSANDS_POINTS = Pattern.compile("-?[1-9]\\d{0,2}\\.\\d{3}");
  private static final MathContext TWO_DIGITS = new MathContext(2);

  /** Most counts are small, and a logarithm costs more than the rest of a cell. */
  private static final String[] SMALL_BUCKETS =
      IntStream.range(0, 1 << 14).mapToObj(count -> bucket(count).intern()).toArray(String[]::new);

  private CellFeatures() {}

  @SuppressWarnings("ShortCircuitBoolean") // Spares each character a branch.
  public static void addCategory(long prefix, char[] raw, int from, int to, ParsedRows rows) {
    long key = prefix;
    boolean plain = true;
    for (int at = from; at < to; at++) {
      char next = raw[at];
      key = FeatureHash.extend(key, next);
      // Signs and the point lie in one range; only they can make a number look different.
      plain &= next < 0x80 & (char) (next - '+') > '.' - '+';
    }
    if (plain || (isAscii(raw, from, to) && raw[from] > '9')) {
      rows.add(key, 1);
      return;
    }
    String value = Text.category(Text.decode(new String(raw, from, to - from)));
    if (!value.isEmpty()) {
      rows.add(FeatureHash.extend(prefix, value), 1);
    }
  }

  public static void addNumber(
      long prefix, String column, char[] raw, int from, int to, ParsedRows rows) {
    double number = Text.number(raw, from, to);
    if (!Double.isFinite(number)) {
      String text = Text.decode(new String(raw, from, to - from));
      if (isMissing(text)) {
        return;
      }
      number = Text.number(text);
      if (!Double.isFinite(number)) {
        throw new BadRowException("column " + column + " holds " + notANumber(text));
      }
    }
    rows.add(numberKey(prefix, number), 1);
  }

  public static long numberKey(long prefix, double number) {
    int whole = (int) number;
    boolean small = whole == number && whole >= 0 && whole < SMALL_BUCKETS.length;
    String bucket = small ? SMALL_BUCKETS[whole] : bucket(number);
    long key = prefix;
    for (int at = 0; at < bucket.length(); at++) {
      key = FeatureHash.extend(key, bucket.charAt(at));
    }
    return key;
  }

  public static boolean isMissing(String text) {
    return MISSING.contains(Text.fold(text));
  }

  /** In a column of integers, 1.234 is a spreadsheet's thousand and no fraction. */
  public static void refuseThousandsPoints(String column, String raw) {
    if (THOUSANDS_POINTS.matcher(raw).matches()) {
      throw new BadRowException(
          "column " + column + " holds " + BadInput.quote(raw) + "; write integers without points");
    }
  }

  public static String notANumber(String text) {
    return BadInput.quote(text) + ", which is not a finite number written like 1234.5";
  }

  /** The prefix b keeps bucket 1, which holds the number 3, apart from the number 1 itself. */
  private static String bucket(double number) {
    if (number > 2) {
      double log = StrictMath.log(number);
      return "b" + (long) (log * log);
    }
    long whole = (long) number;
    // Unrounded fractions would each be a feature that no other row shares.
    return (double) whole == number
        ? Long.toString(whole)
        : Text.plain(new BigDecimal(number).round(TWO_DIGITS));
  }

  private static boolean isAscii(char[] raw, int from, int to) {
    for (int at = from; at < to; at++) {
      if (raw[at] >= 0x80) {
        return false;
      }
    }
    return true;
  }
}
