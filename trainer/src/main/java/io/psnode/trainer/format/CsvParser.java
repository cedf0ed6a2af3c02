package io.psnode.trainer.format;

import de.siegmar.fastcsv.reader.AbstractBaseCsvCallbackHandler;
import de.siegmar.fastcsv.reader.CsvParseException;
import de.siegmar.fastcsv.reader.CsvReader;
import io.psnode.api.PsException;
import io.psnode.trainer.feature.CellFeatures;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Text;
import java.util.Arrays;
import java.util.Iterator;
import java.util.stream.IntStream;

/**
 * Parses a chunk of a table. FastCSV finds the cells, which are hashed without becoming strings.
 */
final class CsvParser extends AbstractBaseCsvCallbackHandler<Boolean> {
  private final FileLayout layout;
  private final FileLayout.Table table;
  private final FileLayout.Feature[] features;
  private final Chunk chunk;
  private final ParsedRows rows;
  private final ParseReport report;

  /** The current row's trimmed cells: cell i lies from {@code bounds[i]} to {@code bounds[i+1]}. */
  private char[] cells = new char[1_024];

  private final int[] bounds;
  private int linesBefore;
  private int filledCells;
  private boolean spansLines;
  private String headerLabel = "";

  CsvParser(
      FileLayout layout, FileLayout.Table table, Chunk chunk, ParsedRows rows, ParseReport report) {
    this.layout = layout;
    this.table = table;
    this.features = table.features().toArray(FileLayout.Feature[]::new);
    this.chunk = chunk;
    this.rows = rows;
    this.report = report;
    this.bounds = new int[table.width() + 1];
    if (!table.header().isEmpty() && table.label() >= 0) {
      headerLabel = table.header().get(table.label());
    }
  }

  /** Spaces around quotes need the library's slower parser, so only text with quotes gets it. */
  static CsvReader.CsvReaderBuilder library(char separator, boolean quotes) {
    return CsvReader.builder()
        .fieldSeparator(separator)
        .trimWhitespacesAroundQuotes(quotes)
        .allowExtraFields(true)
        .allowMissingFields(true);
  }

  /** Parses the part of the chunk that begins at this one of its lines. */
  void parse(String text, int lineInChunk) {
    linesBefore = lineInChunk;
    boolean quotes = text.indexOf('"') >= 0;
    Iterator<Boolean> records = library(table.separator(), quotes).build(this, text).iterator();
    try {
      while (records.hasNext()) {
        records.next();
        boolean header = !table.header().isEmpty() && line() == layout.line();
        if (header) {
          checkHeader();
        } else if (filledCells > 0) {
          addRow();
        }
      }
    } catch (CsvParseException e) {
      // Not a row to skip: past a broken quote, nobody can tell where rows begin.
      throw fatal(line(), "text follows a closing quote; double any quote inside a quoted cell");
    }
  }

  @Override
  protected void handleBegin(long startingLine) {
    filledCells = 0;
    spansLines = false;
  }

  @Override
  protected void handleField(int cell, char[] raw, int offset, int length, boolean quoted) {
    int from = offset;
    int to = offset + length;
    for (int at = from; quoted && at < to; at++) {
      spansLines |= raw[at] == '\n' || raw[at] == '\r';
    }
    while (from < to && raw[from] <= ' ') {
      from++;
    }
    while (from < to && raw[to - 1] <= ' ') {
      to--;
    }
    filledCells = from < to ? cell + 1 : filledCells;
    if (cell < table.width()) {
      int end = bounds[cell] + to - from;
      if (end > cells.length) {
        cells = Arrays.copyOf(cells, 2 * end);
      }
      System.arraycopy(raw, from, cells, bounds[cell], to - from);
      bounds[cell + 1] = end;
    }
  }

  @Override
  protected Boolean buildRecord() {
    return true;
  }

  private void addRow() {
    try {
      if (getFieldCount() < table.width() || filledCells > table.width()) {
        String count = getFieldCount() == 1 ? "1 cell" : getFieldCount() + " cells";
        String cause = "the row has " + count + ", not " + table.width();
        if (spansLines) {
          throw fatal(line(), cause + ", and a quote in it runs over several lines");
        }
        throw new BadRowException(cause);
      }
      if (repeatsHeader()) {
        throw new BadRowException("the row repeats the header");
      }
      addFeatures();
      rows.endRow(table.label() < 0 ? 0 : label(), (int) (line() - chunk.firstLine()));
    } catch (BadRowException e) {
      rows.dropRow();
      report.badRow(line(), e.reason());
    }
  }

  private void addFeatures() {
    for (FileLayout.Feature feature : features) {
      int from = bounds[feature.cell()];
      int to = bounds[feature.cell() + 1];
      if (from == to) {
        if (report.schema().ratings() && report.labelled()) {
          throw new BadRowException("column " + feature.name() + " is empty");
        }
      } else if (feature.numeric()) {
        if (report.schema().format() == Format.CRITEO) {
          CellFeatures.refuseThousandsPoints(feature.name(), cell(feature.cell()));
        }
        CellFeatures.addNumber(feature.prefix(), feature.name(), cells, from, to, rows);
      } else {
        CellFeatures.addCategory(feature.prefix(), cells, from, to, rows);
      }
    }
  }

  private float label() {
    ParseReport.Label label = report.label(cell(table.label()));
    if (label.text.equalsIgnoreCase(headerLabel)) {
      throw headerIsData();
    }
    return label.value;
  }

  /** Without this, a forgotten --no-header would cost the first row and name columns after it. */
  private void checkHeader() {
    Schema schema = report.schema();
    String name = Labels.canonical(headerLabel);
    if (schema.positive().contains(name)
        || schema.negative().contains(name)
        || (schema.ratings() && !Double.isNaN(Text.number(name)))) {
      throw headerIsData();
    }
  }

  /** As happens where files were joined end to end. */
  private boolean repeatsHeader() {
    return !table.header().isEmpty()
        && mayBeNamed(0)
        && IntStream.range(0, table.width())
            .allMatch(at -> Text.fold(Text.decode(cell(at))).equals(table.header().get(at)));
  }

  private boolean mayBeNamed(int at) {
    return cell(at).equalsIgnoreCase(table.header().get(at));
  }

  private PsException headerIsData() {
    String label = BadInput.quote(headerLabel);
    return fatal(
        layout.line(),
        "this is taken for the header, but " + label + " looks like a label; add --no-header");
  }

  private String cell(int at) {
    return new String(cells, bounds[at], bounds[at + 1] - bounds[at]);
  }

  private long line() {
    return chunk.firstLine() + linesBefore + getStartingLineNumber() - 1;
  }

  private PsException fatal(long line, String cause) {
    return BadInput.at(layout.source().path(), line, cause);
  }
}
