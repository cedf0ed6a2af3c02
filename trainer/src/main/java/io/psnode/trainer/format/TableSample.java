package io.psnode.trainer.format;

import de.siegmar.fastcsv.reader.CsvParseException;
import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.Dialect;
import io.psnode.trainer.source.Quoting;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The first rows of a table, which show its dialect, its width and where it begins.
 *
 * @param rows those that are not empty
 * @param width the commonest number of cells; 0 for an empty file
 */
record TableSample(TextFile source, Chunk chunk, Dialect dialect, List<Row> rows, int width) {
  static final int MAX_COLUMNS = 100_000;
  private static final int SAMPLE_ROWS = 100;
  private static final int MAX_TITLE_ROWS = 20;
  private static final List<String> SEPARATORS = List.of(",", "\t", ";", "|", "::", " ");

  /**
   * One record.
   *
   * @param cells raw text, without empty cells at the end
   * @param count with those
   */
  record Row(int line, List<String> cells, int count) {
    String cell(int at) {
      return at < cells.size() ? cells.get(at) : "";
    }
  }

  /**
   * Picks the dialect that shows the columns that the caller expects; among several, the one that
   * gives the most rows one width; then, the most columns.
   */
  static TableSample read(TextFile source, ReadHints hints, Predicate<TableSample> expected) {
    Chunk first = new Chunker(source, Dialect.LINES, source.start(), source.end(), 1).next();
    Chunk chunk = first == null ? new Chunk("", source.start(), 1, new int[0]) : first;
    TableSample best =
        dialects(source, hints, chunk.text())
            .map(dialect -> parse(source, chunk, dialect, SAMPLE_ROWS))
            .max(
                Comparator.comparing(expected::test)
                    .thenComparingDouble(TableSample::regularity)
                    .thenComparing(TableSample::keepsDecimalCommas)
                    .thenComparingInt(TableSample::width))
            .orElseThrow();
    if (best.width > MAX_COLUMNS) {
      throw BadInput.of(
          "%s has %d columns, and a table may have %d; LibSVM's form has no such limit"
              .formatted(source.path(), best.width, MAX_COLUMNS));
    }
    return best;
  }

  private static Stream<Dialect> dialects(TextFile source, ReadHints hints, String text) {
    if (source.parquet()) {
      return Stream.of(Dialect.PARQUET);
    }
    List<Quoting> possible =
        text.contains("\\\"")
            ? List.of(Quoting.DOUBLE, Quoting.BACKSLASH)
            : List.of(Quoting.DOUBLE);
    return (hints.quoting() == null ? possible : List.of(hints.quoting()))
        .stream()
            .flatMap(quoting -> SEPARATORS.stream().map(each -> new Dialect(each, quoting, false)));
  }

  private static TableSample parse(TextFile source, Chunk chunk, Dialect dialect, int limit) {
    List<Row> rows = new ArrayList<>();
    Map<Integer, Integer> rowsByWidth = new HashMap<>();
    int width = 0;
    RecordCursor record = new RecordCursor(dialect, chunk.text(), MAX_COLUMNS);
    try {
      while (rows.size() < limit && record.next()) {
        if (record.filled() > 0) {
          int kept = Math.min(record.filled(), MAX_COLUMNS);
          rows.add(
              new Row(
                  record.line(),
                  IntStream.range(0, kept).mapToObj(record::cell).toList(),
                  record.count()));
          int alike = rowsByWidth.merge(record.count(), 1, Integer::sum);
          if (width <= 1 || alike > rowsByWidth.getOrDefault(width, 0)) {
            width = record.count();
          }
        }
      }
    } catch (CsvParseException wrongSeparatorOrBrokenQuote) {
      // The rows so far decide. If the quote is broken, reading the whole file will say where.
    }
    return new TableSample(source, chunk, dialect, rows, width);
  }

  /** The same table with all rows of the first chunk, which is about 256 KiB. */
  TableSample longer() {
    return parse(source, chunk, dialect, Integer.MAX_VALUE);
  }

  /** The rows of the common width. Spaces count for less, as they are common inside cells. */
  private double regularity() {
    return width < 2 ? 0 : regularRows().count() * (dialect.spaces() ? 0.4 : 1);
  }

  /** In {@code 1,5;2,5} the semicolon parts the cells, although commas would give more of them. */
  private boolean keepsDecimalCommas() {
    List<String> withCommas =
        regularRows()
            .flatMap(row -> row.cells().stream())
            .filter(cell -> cell.contains(","))
            .toList();
    return !dialect.separator().equals(",")
        && !dialect.separator().equals("|")
        && !withCommas.isEmpty()
        && withCommas.stream().allMatch(NumberStyle::hasDecimalComma);
  }

  private Stream<Row> regularRows() {
    return rows.stream().filter(row -> row.count() == width);
  }

  int filledWidth() {
    return regularRows().mapToInt(row -> row.cells().size()).max().orElse(0);
  }

  /** The index of the first row that is not a title: a lone cell that is no number. */
  int firstRow() {
    int row = 0;
    while (!source.parquet()
        && width > 1
        && row < Math.min(MAX_TITLE_ROWS, rows.size() - 1)
        && rows.get(row).cells().size() == 1
        && Double.isNaN(Text.number(rows.get(row).cell(0)))) {
      row++;
    }
    return row;
  }

  /** The index of the header: the first row that has these names, else the first row. */
  int header(Collection<String> wanted) {
    return rowWith(wanted).orElseGet(this::firstRow);
  }

  boolean hasHeader(Collection<String> wanted) {
    return rowWith(wanted).isPresent();
  }

  private OptionalInt rowWith(Collection<String> wanted) {
    return IntStream.range(firstRow(), Math.min(source.parquet() ? 1 : MAX_TITLE_ROWS, rows.size()))
        .filter(
            row ->
                rows.get(row).cells().stream()
                    .map(cell -> Text.fold(Text.decodeLeniently(cell)))
                    .collect(Collectors.toSet())
                    .containsAll(wanted))
        .findFirst();
  }

  /** A row's cells as column names, without empty ones at the end. */
  List<String> names(int row) {
    try {
      return rows.get(row).cells().stream().map(cell -> Text.fold(Text.decode(cell))).toList();
    } catch (BadRowException e) {
      throw BadInput.at(source, line(row), e.reason());
    }
  }

  /** The cells of one column that are not empty, from a row on. */
  Stream<String> column(int cell, int fromRow) {
    return rows.stream().skip(fromRow).map(row -> row.cell(cell)).filter(text -> !text.isEmpty());
  }

  long line(int row) {
    return rows.get(row).line();
  }

  long offset(int row) {
    return chunk.offset() + chunk.lineStarts()[(int) line(row) - 1];
  }
}
