package io.psnode.trainer.format;

import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.number.NumberEncoder;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;

/**
 * Parses the lines that make up nearly all of a click log, hashing each cell in the pass that finds
 * its end: tabs between plain words and short integers. It gives the rows that {@link CsvParser}
 * would, in about half the time, and leaves every other line to it.
 */
final class CriteoParser {
  private static final int MAX_DIGITS = 15;

  private final FileLayout layout;
  private final FileLayout.Table table;
  private final Chunk chunk;
  private final String text;
  private final ParsedRows rows;
  private final ParseReport report;
  private final NumberEncoder encoder;

  // For each cell of a row.
  private final long[] prefixes;
  private final boolean[] numeric;
  private final long[] keys;
  private final long[] counts;
  private final boolean[] filled;

  private final int[] featureCells;
  private int labelEnd;

  CriteoParser(
      FileLayout layout, FileLayout.Table table, Chunk chunk, ParsedRows rows, ParseReport report) {
    this.layout = layout;
    this.table = table;
    this.chunk = chunk;
    this.text = chunk.text();
    this.rows = rows;
    this.report = report;
    this.encoder = report.plan().encoder();
    prefixes = new long[table.width()];
    numeric = new boolean[table.width()];
    keys = new long[table.width()];
    counts = new long[table.width()];
    filled = new boolean[table.width()];
    featureCells = new int[table.features().size()];
    for (int at = 0; at < featureCells.length; at++) {
      FileLayout.Feature feature = table.features().get(at);
      featureCells[at] = feature.cell();
      prefixes[feature.cell()] = feature.prefix();
      numeric[feature.cell()] = feature.numeric();
    }
  }

  /** Without quotes, each line is a row of its own. */
  static boolean suits(Schema schema, FileLayout.Table table, Chunk chunk) {
    return schema.format() == Format.CRITEO
        && table.dialect().separator().equals("\t")
        && !table.dialect().parquet()
        && !schema.ratings()
        && table.label() <= 0
        && table.weight() < 0
        && table.features().stream().allMatch(feature -> feature.separator() == null)
        && chunk.text().indexOf('"') < 0;
  }

  void parse() {
    for (int line = 0; line < chunk.lineStarts().length; line++) {
      boolean header = !table.header().isEmpty() && chunk.firstLine() + line == layout.line();
      if (header || !(hashCells(line) && addRow(line))) {
        String whole = text.substring(chunk.lineStarts()[line], chunk.lineEnd(line));
        new CsvParser(layout, table, chunk, rows, report).parse(whole, line);
      }
    }
  }

  private boolean hashCells(int line) {
    int at = chunk.lineStarts()[line];
    if (text.charAt(chunk.lineEnd(line) - 1) != '\n') {
      // The loops below count on a line feed to stop them.
      return false;
    }
    for (int cell = 0; cell < keys.length; cell++) {
      int from = at;
      at = numeric[cell] ? hashNumber(cell, from) : hashWord(cell, from);
      filled[cell] = at > from;
      labelEnd = cell == 0 ? at : labelEnd;
      char after = text.charAt(at++);
      if (cell + 1 < keys.length ? after != '\t' : after != '\n' && after != '\r') {
        return false;
      }
    }
    return true;
  }

  private int hashWord(int cell, int from) {
    long key = prefixes[cell];
    int at = from;
    for (char next = text.charAt(at); next >= '0' && next < 0x80; next = text.charAt(++at)) {
      key = FeatureHash.extend(key, next);
    }
    keys[cell] = key;
    return at;
  }

  private int hashNumber(int cell, int from) {
    int firstDigit = text.charAt(from) == '-' ? from + 1 : from;
    long size = 0;
    int at = firstDigit;
    for (char next = text.charAt(at); next >= '0' && next <= '9'; next = text.charAt(++at)) {
      size = size * 10 + (next - '0');
    }
    if (at == firstDigit || at - firstDigit > MAX_DIGITS) {
      return from;
    }
    counts[cell] = firstDigit > from ? -size : size;
    return at;
  }

  private boolean addRow(int line) {
    int from = chunk.lineStarts()[line];
    char label = text.charAt(from);
    if (labelEnd != from + 1 || (label != '0' && label != '1')) {
      return false;
    }
    float value;
    try {
      value = table.label() < 0 ? 0 : report.label(label == '1' ? "1" : "0").value;
    } catch (BadRowException namedByNeitherFlag) {
      return false;
    }
    for (int cell : featureCells) {
      if (!numeric[cell]) {
        rows.addIf(filled[cell], keys[cell]);
      } else if (filled[cell]) {
        encoder.addCell(prefixes[cell], (double) counts[cell], rows);
      }
    }
    rows.endRow(value, 1, line);
    return true;
  }
}
