package io.psnode.trainer.feature;

import io.psnode.trainer.source.Text;
import java.util.Set;

/** Turns a table's categories into features. Cells come as raw text, trimmed and not empty. */
public final class CellFeatures {
  private static final Set<String> MISSING =
      Set.of("", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n");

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

  public static boolean isMissing(String text) {
    return MISSING.contains(Text.fold(text));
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
