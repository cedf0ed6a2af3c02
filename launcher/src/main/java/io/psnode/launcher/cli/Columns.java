package io.psnode.launcher.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Lays rows of cells out for a terminal. */
public final class Columns {
  private Columns() {}

  /** The headings, and a line for each row; or nothing, if there are no rows. */
  public static List<String> lines(List<String> headings, Stream<List<String>> body) {
    List<List<String>> rows = new ArrayList<>(body.toList());
    if (rows.isEmpty()) {
      return List.of();
    }
    rows.add(0, headings);
    int[] widths = new int[headings.size()];
    for (List<String> row : rows) {
      for (int i = 0; i < widths.length; i++) {
        widths[i] = Math.max(widths[i], row.get(i).length());
      }
    }
    List<String> lines = new ArrayList<>();
    for (List<String> row : rows) {
      StringBuilder cells = new StringBuilder();
      for (int i = 0; i < widths.length; i++) {
        cells.append(row.get(i)).append(" ".repeat(widths[i] - row.get(i).length() + 2));
      }
      lines.add(cells.toString().stripTrailing());
    }
    return lines;
  }
}
