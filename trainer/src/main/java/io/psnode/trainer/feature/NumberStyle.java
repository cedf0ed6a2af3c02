package io.psnode.trainer.feature;

import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Text;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How one file writes numbers. A spelling with one meaning is always read. {@code 1,234} and {@code
 * 1.234} have two, and are read only where the file's decimal mark is known.
 *
 * @param mark null if neither the user nor the top of the file tells it
 * @param commas whether {@code 12,5} is a number, which it is not between commas unless marked so
 * @param doubtsPoints whether {@code 1.234} is refused, as it may be a thousand
 */
public record NumberStyle(@Nullable Mark mark, boolean commas, boolean doubtsPoints) {
  /** The sign between the whole part and the fraction. */
  public enum Mark {
    POINT,
    COMMA
  }

  private static final Pattern DECIMAL_COMMA = Pattern.compile("[+-]?\\d*+,\\d++([eE][+-]?\\d++)?");
  private static final Pattern GROUPED_BY_COMMAS =
      Pattern.compile("[+-]?[1-9]\\d{0,2}(,\\d{3})++(\\.\\d++)?");
  private static final Pattern GROUPED_BY_POINTS =
      Pattern.compile("[+-]?[1-9]\\d{0,2}(\\.\\d{3})++(,\\d++)?");
  private static final Pattern TWO_MEANINGS = Pattern.compile("[+-]?[1-9]\\d{0,2}[.,]\\d{3}");

  /** The style of a file whose decimal mark the user has named. */
  public static NumberStyle of(Mark mark) {
    return new NumberStyle(mark, mark == Mark.COMMA, false);
  }

  /**
   * The style that a file's first numbers show.
   *
   * @param integers whether the format has no fractions, so that a point may well part thousands
   */
  public static NumberStyle shownBy(List<String> numbers, String separator, boolean integers) {
    List<String> clear = numbers.stream().filter(TWO_MEANINGS.asMatchPredicate().negate()).toList();
    boolean commas = !separator.equals(",");
    boolean comma = commas && clear.stream().anyMatch(NumberStyle::hasDecimalComma);
    boolean point = clear.stream().anyMatch(text -> Math.abs(Text.number(text) % 1) > 0);
    boolean doubtsPoints = !point && (comma || integers || separator.equals(";"));
    return new NumberStyle(comma && !point ? Mark.COMMA : null, commas, doubtsPoints);
  }

  public static boolean hasDecimalComma(String text) {
    return DECIMAL_COMMA.matcher(text).matches();
  }

  /** The number in a cell of raw text, or NaN. */
  public double read(char[] raw, int from, int to) {
    boolean mayPartThousands =
        (doubtsPoints || mark == Mark.COMMA) && to - from > 4 && raw[to - 4] == '.';
    double number = mayPartThousands ? Double.NaN : Text.number(raw, from, to);
    return Double.isNaN(number) ? read(Text.decode(new String(raw, from, to - from))) : number;
  }

  private double read(String text) {
    boolean commaIsDecimal = commas;
    boolean pointIsDecimal = true;
    if (TWO_MEANINGS.matcher(text).matches()) {
      if (text.contains(",") ? mark == null : doubtsPoints) {
        throw new BadRowException(
            BadInput.quote(text)
                + " may be a fraction or thousands; add --decimal point or --decimal comma");
      }
      commaIsDecimal = mark == Mark.COMMA;
      pointIsDecimal = !commaIsDecimal;
    }
    double plain = Text.number(text.replace('\u2212', '-'));
    if (pointIsDecimal && !Double.isNaN(plain)) {
      return plain;
    }
    if (commaIsDecimal && hasDecimalComma(text)) {
      return Text.number(text.replace(',', '.'));
    }
    if (commaIsDecimal && GROUPED_BY_POINTS.matcher(text).matches()) {
      return Text.number(text.replace(".", "").replace(',', '.'));
    }
    return GROUPED_BY_COMMAS.matcher(text).matches()
        ? Text.number(text.replace(",", ""))
        : Double.NaN;
  }

  public static String notANumber(String text) {
    return BadInput.quote(text)
        + ", which is not a finite number written like 1234.5"
        + (hasDecimalComma(text) ? "; in a table, --decimal comma reads it" : "");
  }
}
