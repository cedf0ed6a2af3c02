package io.psnode.launcher.bench;

import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** A run's results by name, in the order that they were measured. Names carry their units. */
final class Measurements {
  private final Map<String, Object> values = new LinkedHashMap<>();

  void put(String name, Object value) {
    values.put(name, value);
  }

  /** Puts the median and the 99th percentile of durations that are sorted. */
  void putLatencies(long[] sortedNanos) {
    put("p50_us", sortedNanos[sortedNanos.length / 2] / 1e3);
    put("p99_us", sortedNanos[(int) (sortedNanos.length * 0.99)] / 1e3);
  }

  Map<String, Object> values() {
    return values;
  }

  String text() {
    StringBuilder text = new StringBuilder();
    values.forEach(
        (name, value) -> {
          String format = value instanceof Double ? "%-28s %,.2f%n" : "%-28s %s%n";
          text.append(String.format(Locale.ROOT, format, name, value));
        });
    return text.toString();
  }
}
