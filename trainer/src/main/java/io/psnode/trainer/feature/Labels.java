package io.psnode.trainer.feature;

import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Text;
import java.math.BigDecimal;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Decides what a label means: 1 or 0 for a class, or the number itself for a rating. */
public final class Labels {
  private static final Set<String> USUALLY_POSITIVE = Set.of("1", "true", "yes");
  private static final Set<String> USUALLY_NEGATIVE = Set.of("0", "-1", "false", "no");
  private static final int LONGEST_NUMBER = 15;

  private Labels() {}

  /** Ignores letter case and the spelling of numbers: +1 and 1.0 are 1. */
  public static String canonical(String label) {
    String folded = Text.fold(label);
    double number = Text.number(folded);
    boolean exact = Double.isFinite(number) && folded.length() <= LONGEST_NUMBER;
    return exact ? Text.plain(BigDecimal.valueOf(number)) : Text.category(folded);
  }

  public static List<String> canonical(List<String> labels) {
    return labels.stream().map(Labels::canonical).distinct().sorted().toList();
  }

  /** "Every other label" does not stretch to a gap, or to a word among numbers, such as a unit. */
  private static void refuseStray(String label, List<String> named) {
    boolean numbers = named.stream().noneMatch(name -> Double.isNaN(Text.number(name)));
    if (numbers ? Double.isNaN(Text.number(label)) : CellFeatures.isMissing(label)) {
      throw new BadRowException(
          "the label "
              + BadInput.quote(label)
              + (numbers ? " is no number" : " looks like a missing value")
              + "; if it is a class, name all labels with --positive and --negative");
    }
  }

  /** Whether {@link #value} would take this label. */
  public static boolean isValid(Schema schema, String label) {
    try {
      value(schema, label);
      return true;
    } catch (BadRowException e) {
      return false;
    }
  }

  /** Whether a class is spelled this way, rather than taking it as one of all other labels. */
  public static boolean isNamed(Schema schema, String label) {
    return Stream.of(schema.positive(), schema.negative(), USUALLY_POSITIVE, USUALLY_NEGATIVE)
        .anyMatch(names -> names.contains(canonical(label)));
  }

  /** Checks a label that is a number to predict, which was read from this raw text. */
  public static float number(double number, String raw) {
    if (!Float.isFinite((float) number)) {
      throw new BadRowException(
          "the label is " + (raw.isEmpty() ? "empty" : NumberStyle.notANumber(Text.decode(raw))));
    }
    return (float) number;
  }

  /** Checks a row's weight, which was read from {@code text}. */
  public static float weight(double number, String text) {
    if (!(number >= 0 && number <= Float.MAX_VALUE)) {
      throw new BadRowException(
          "the weight " + BadInput.quote(text) + " is no number of 0 or more");
    }
    return (float) number;
  }

  public static float value(Schema schema, String label) {
    if (label.isEmpty()) {
      throw new BadRowException("the label is empty");
    }
    if (schema.ratings()) {
      return number(Text.number(label), Text.raw(label));
    }
    String name = canonical(label);
    boolean named = !schema.positive().isEmpty() || !schema.negative().isEmpty();
    if (named ? schema.positive().contains(name) : USUALLY_POSITIVE.contains(name)) {
      return 1;
    }
    if (named ? schema.negative().contains(name) : USUALLY_NEGATIVE.contains(name)) {
      return 0;
    }
    if (schema.positive().isEmpty() != schema.negative().isEmpty()) {
      refuseStray(label, schema.positive().isEmpty() ? schema.negative() : schema.positive());
      return schema.positive().isEmpty() ? 1 : 0;
    }
    throw new BadRowException(
        "the label "
            + BadInput.quote(label)
            + (named
                ? " is named by neither --positive nor --negative"
                : " is none of 1, 0, -1, true, false, yes and no; name the classes with"
                    + " --positive or --negative, or predict a number with --task regression"));
  }
}
