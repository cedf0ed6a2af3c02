package io.psnode.client.internal.rows;

import io.psnode.api.PsException;
import io.psnode.api.internal.TableDef;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * A shard's list of the rows that a write would have overflowed.
 *
 * @param keys by table id; at most 1,000 of the rows
 */
record OverflowReport(int rows, Map<Integer, List<Long>> keys) {
  private static final int KEYS_IN_MESSAGE = 10;

  static PsException.Overflow failureOf(List<OverflowReport> reports, List<TableDef> tables) {
    Map<String, List<Long>> keysByTable = new TreeMap<>();
    StringBuilder named = new StringBuilder();
    for (TableDef table : tables) {
      List<Long> keys =
          reports.stream()
              .flatMap(report -> report.keys().getOrDefault(table.id(), List.of()).stream())
              .distinct()
              .sorted()
              .toList();
      if (!keys.isEmpty() && keysByTable.put(table.name(), keys) == null) {
        named.append(
            "; table '%s', %s %s%s"
                .formatted(
                    table.name(),
                    table.dense() ? "blocks" : "keys",
                    keys.subList(0, Math.min(keys.size(), KEYS_IN_MESSAGE)),
                    keys.size() > KEYS_IN_MESSAGE ? " and more" : ""));
      }
    }
    return new PsException.Overflow(
        "the write is applied, except to "
            + reports.stream().mapToInt(OverflowReport::rows).sum()
            + " of its rows, which it would have made infinite"
            + named
            + ". Clip the gradients or lower the rate, and do not send this write again",
        keysByTable);
  }
}
