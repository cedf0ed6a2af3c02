package io.psnode.trainer.format;

import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvRecord;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The first rows of a table, which show its separator, its width and where it begins.
 *
 * @param records those that are not empty
 * @param width the commonest number of cells; 0 for an empty file
 */
record TableSample(
    TextFile source, Chunk chunk, char separator, List<CsvRecord> records, int width) {
  private static final int SAMPLE_ROWS = 100;
  private static final int MAX_TITLE_ROWS = 20;

  /** The separator is the one that gives the most rows one width; then, the most columns. */
  static TableSample read(TextFile source) {
    Chunk first = new Chunker(source, Chunker.NO_QUOTING, source.start(), source.end(), 1).next();
    Chunk chunk = first == null ? new Chunk("", source.start(), 1, new int[0]) : first;
    if (chunk.text().startsWith("PK\3\4") || chunk.text().startsWith("PAR1")) {
      throw BadInput.of(source.path() + " is a spreadsheet, zip or Parquet file; save it as CSV");
    }
    return Stream.of(',', '\t', ';', '|')
        .map(separator -> parse(source, chunk, separator))
        .max(
            Comparator.comparingLong(TableSample::regularRows).thenComparingInt(TableSample::width))
        .orElseThrow();
  }

  private static TableSample parse(TextFile source, Chunk chunk, char separator) {
    List<CsvRecord> records = new ArrayList<>();
    Map<Integer, Integer> rowsByWidth = new HashMap<>();
    int width = 0;
    Iterator<CsvRecord> reader =
        CsvParser.library(separator, true).ofCsvRecord(chunk.text()).iterator();
    try {
      while (records.size() < SAMPLE_ROWS && reader.hasNext()) {
        CsvRecord record = reader.next();
        if (filled(record) > 0) {
          records.add(record);
          int rows = rowsByWidth.merge(record.getFieldCount(), 1, Integer::sum);
          if (width <= 1 || rows > rowsByWidth.getOrDefault(width, 0)) {
            width = record.getFieldCount();
          }
        }
      }
    } catch (CsvParseException wrongSeparatorOrBrokenQuote) {
      // The rows so far decide. If the quote is broken, reading the whole file will say where.
    }
    return new TableSample(source, chunk, separator, records, width);
  }

  private long regularRows() {
    return width < 2 ? 0 : records.stream().filter(row -> row.getFieldCount() == width).count();
  }

  int filledWidth() {
    return records.stream()
        .filter(row -> row.getFieldCount() == width)
        .mapToInt(TableSample::filled)
        .max()
        .orElse(0);
  }

  /** The index of the first record that is not a title: a lone cell that is no number. */
  int firstRow() {
    int row = 0;
    while (width > 1 && row < Math.min(MAX_TITLE_ROWS, records.size() - 1)) {
      CsvRecord record = records.get(row);
      if (filled(record) > 1 || !Double.isNaN(Text.number(record.getField(0).trim()))) {
        break;
      }
      row++;
    }
    return row;
  }

  /** The index of the header: the first record that has these names, else the first row. */
  int header(Collection<String> wanted) {
    for (int row = firstRow(); row < Math.min(MAX_TITLE_ROWS, records.size()); row++) {
      if (names(row).containsAll(wanted)) {
        return row;
      }
    }
    return firstRow();
  }

  /** A record's cells as column names, without empty ones at the end. */
  List<String> names(int row) {
    CsvRecord record = records.get(row);
    try {
      return record.getFields().subList(0, filled(record)).stream()
          .map(cell -> Text.fold(Text.decode(cell)))
          .toList();
    } catch (BadRowException e) {
      throw BadInput.at(source.path(), line(row), e.reason());
    }
  }

  long line(int row) {
    return records.get(row).getStartingLineNumber();
  }

  long offset(int row) {
    return chunk.offset() + chunk.lineStarts()[(int) line(row) - 1];
  }

  private static int filled(CsvRecord record) {
    int cells = record.getFieldCount();
    while (cells > 0 && record.getField(cells - 1).isBlank()) {
      cells--;
    }
    return cells;
  }
}
