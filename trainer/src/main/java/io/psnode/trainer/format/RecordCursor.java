package io.psnode.trainer.format;

import de.siegmar.fastcsv.reader.AbstractBaseCsvCallbackHandler;
import de.siegmar.fastcsv.reader.CsvReader;
import io.psnode.trainer.parquet.ParquetText;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.Dialect;
import io.psnode.trainer.source.Quoting;
import java.util.Arrays;
import java.util.Iterator;

/**
 * Steps through the records of a table's raw text, passing over blank lines. FastCSV finds the
 * cells, which are trimmed and kept in one array, so that they can be hashed without being strings.
 */
final class RecordCursor extends AbstractBaseCsvCallbackHandler<Boolean> {
  /** Raw text has one char for each byte, so it never holds this one. */
  private static final char NO_QUOTE = '\uFFFF';

  private final boolean spaces;
  private final boolean parquet;
  private final int keptCells;
  private final Iterator<Boolean> records;

  /** Cell i lies from {@code bounds[i]} to {@code bounds[i + 1]}. */
  private char[] chars = new char[1_024];

  private int[] bounds = new int[64];
  private int count;
  private int filled;
  private int lineBreaks;
  private boolean anyQuoted;

  /** Cells beyond the first {@code keptCells} of a record are counted, and cannot be read. */
  RecordCursor(Dialect dialect, String text, int keptCells) {
    this.spaces = dialect.spaces();
    this.parquet = dialect.parquet();
    this.keptCells = keptCells;
    boolean quotes = dialect.quoting() != Quoting.NONE && text.indexOf('"') >= 0;
    String plain = spaces ? text.replace('\t', ' ') : text;
    records =
        CsvReader.builder()
            .fieldSeparator(dialect.separator())
            .quoteCharacter(quotes ? '"' : NO_QUOTE)
            // This needs the library's slower parser, so only text with quotes gets it.
            .trimWhitespacesAroundQuotes(quotes)
            .allowExtraFields(true)
            .allowMissingFields(true)
            .maxBufferSize(2 * Chunker.MAX_ROW_BYTES)
            .build(
                this,
                quotes && dialect.quoting() == Quoting.BACKSLASH ? doubled(dialect, plain) : plain)
            .iterator();
  }

  /** Rewrites Spark's escapes as RFC 4180's, the only ones that FastCSV reads. */
  private static String doubled(Dialect dialect, String text) {
    StringBuilder out = new StringBuilder(text.length());
    boolean quoted = false;
    for (int at = 0; at < text.length(); at++) {
      char next = text.charAt(at);
      if (quoted && (text.startsWith("\\\"", at) || text.startsWith("\"\"", at))) {
        out.append("\"\"");
        at++;
      } else if (quoted && text.startsWith("\\\\", at)) {
        out.append('\\');
        at++;
      } else {
        quoted = next == '"' ? !quoted && dialect.beginsCell(text, at) : quoted;
        out.append(next);
      }
    }
    return out.toString();
  }

  /**
   * Moves to the next record, if there is one.
   *
   * @throws CsvParseException if text follows a closing quote
   */
  boolean next() {
    while (records.hasNext()) {
      records.next();
      if (filled > 0 || count > 1 || anyQuoted) {
        return true;
      }
    }
    return false;
  }

  @Override
  protected void handleBegin(long startingLine) {
    count = 0;
    filled = 0;
    lineBreaks = 0;
    anyQuoted = false;
  }

  @Override
  protected void handleField(int field, char[] raw, int offset, int length, boolean quoted) {
    if (spaces && length == 0 && !quoted) {
      return;
    }
    int from = offset;
    int to = offset + length;
    anyQuoted |= quoted;
    for (int at = from; quoted && at < to; at++) {
      if (raw[at] == '\r' || (raw[at] == '\n' && (at == from || raw[at - 1] != '\r'))) {
        lineBreaks++;
      }
    }
    while (from < to && raw[from] <= ' ') {
      from++;
    }
    while (from < to && raw[to - 1] <= ' ') {
      to--;
    }
    if (count < keptCells) {
      keep(raw, from, to - from);
    }
    count++;
    filled = from < to ? count : filled;
  }

  private void keep(char[] raw, int from, int length) {
    int start = bounds[count];
    int end = start + length;
    if (end > chars.length) {
      chars = Arrays.copyOf(chars, end + end / 2);
    }
    if (count + 1 == bounds.length) {
      bounds = Arrays.copyOf(bounds, 2 * bounds.length);
    }
    System.arraycopy(raw, from, chars, start, length);
    for (int at = start; parquet && at < end; at++) {
      chars[at] = ParquetText.unescape(chars[at]);
    }
    bounds[count + 1] = end;
  }

  @Override
  protected Boolean buildRecord() {
    return true;
  }

  /** The line of the text on which the record begins, from 1. */
  int line() {
    return (int) getStartingLineNumber();
  }

  /** How many line breaks lie inside the record's quoted cells. */
  int lineBreaks() {
    return lineBreaks;
  }

  int count() {
    return count;
  }

  /** The number of cells, less empty ones at the end. */
  int filled() {
    return filled;
  }

  char[] chars() {
    return chars;
  }

  int from(int cell) {
    return bounds[cell];
  }

  int to(int cell) {
    return bounds[cell + 1];
  }

  String cell(int cell) {
    return new String(chars, bounds[cell], bounds[cell + 1] - bounds[cell]);
  }
}
