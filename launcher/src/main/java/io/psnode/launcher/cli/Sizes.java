package io.psnode.launcher.cli;

import java.util.List;
import java.util.Locale;

/** Byte counts for people. */
public final class Sizes {
  private static final List<String> UNITS = List.of("B", "KiB", "MiB", "GiB", "TiB");

  private Sizes() {}

  public static String format(long bytes) {
    int unit = Math.min(UNITS.size() - 1, (63 - Long.numberOfLeadingZeros(bytes | 1)) / 10);
    return unit == 0
        ? bytes + " B"
        : String.format(
            Locale.ROOT, "%.1f %s", bytes / (double) (1L << (10 * unit)), UNITS.get(unit));
  }
}
