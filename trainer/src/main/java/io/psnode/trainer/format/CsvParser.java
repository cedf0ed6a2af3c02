package io.psnode.trainer.format;

import de.siegmar.fastcsv.reader.CsvParseException;
import io.psnode.api.PsException;
import io.psnode.trainer.feature.CellFeatures;
import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Dialect;
import io.psnode.trainer.source.Quoting;
import io.psnode.trainer.source.Text;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;

/** Parses a chunk of a table. */
final class CsvParser {
  private final FileLayout layout;
  private final FileLayout.Table table;
  private final FileLayout.Feature[] features;
  private final boolean[] inferredNumeric;
  private final Chunk chunk;
  private final ParsedRows rows;
  private final ParseReport report;
  private final ReadPlan plan;
  private final String headerLabel;

  /** The line in the file on which the current record begins. */
  private long line;

  CsvParser(
      FileLayout layout, FileLayout.Table table, Chunk chunk, ParsedRows rows, ParseReport report) {
    this.layout = layout;
    this.table = table;
    this.features = table.features().toArray(FileLayout.Feature[]::new);
    this.chunk = chunk;
    this.rows = rows;
    this.report = report;
    this.plan = report.plan();
    inferredNumeric = new boolean[features.length];
    Set<String> inferred = Set.copyOf(plan.encoder().inferredColumns());
    for (int at = 0; at < features.length; at++) {
      inferredNumeric[at] = inferred.contains(features[at].name());
    }
    boolean named = table.label() >= 0 && table.label() < table.header().size();
    Schema.Columns columns = Objects.requireNonNull(plan.schema().columns());
    headerLabel =
        named && columns.header() && !layout.source().parquet()
            ? table.header().get(table.label())
            : "";
  }

  /** Parses the part of the chunk that begins at this one of its lines. */
  void parse(String text, int lineInChunk) {
    RecordCursor record = new RecordCursor(table.dialect(), text, table.width());
    long lineBefore = chunk.firstLine() + lineInChunk - 1;
    try {
      while (record.next()) {
        line = lineBefore + record.line();
        if (!table.header().isEmpty() && line == layout.line()) {
          checkHeader();
        } else if (record.filled() > 0 || layout.source().parquet()) {
          addRow(record);
        } else if (report.scoresEmptyRow(line)) {
          rows.endRow(0, 1, (int) (line - chunk.firstLine()));
        }
      }
    } catch (CsvParseException e) {
      // Not a row to skip: past a broken quote, nobody can tell where rows begin.
      throw fatal(
          lineBefore + record.line(),
          "text follows a closing quote; double any quote inside a quoted cell or, "
              + Quoting.REMEDY);
    }
  }

  private void addRow(RecordCursor record) {
    if (record.lineBreaks() > 0 && plan.hints().quoting() == null) {
      refuseSwallowedRows(record.lineBreaks());
    }
    try {
      if (!hasWidth(record)) {
        String count = record.count() == 1 ? "1 cell" : record.count() + " cells";
        String cause = "the row has " + count + ", not " + table.width();
        if (record.lineBreaks() > 0) {
          throw fatal(
              line, cause + ", and a quote in it runs over several lines; " + Quoting.REMEDY);
        }
        throw new BadRowException(cause);
      }
      if (repeatsHeader(record)) {
        throw new BadRowException("the row repeats the header");
      }
      for (int at = 0; at < features.length; at++) {
        addCell(record, features[at], inferredNumeric[at]);
      }
      float weight = table.weight() < 0 ? 1 : weight(record);
      rows.endRow(table.label() < 0 ? 0 : label(record), weight, (int) (line - chunk.firstLine()));
    } catch (BadRowException e) {
      rows.dropRow();
      report.badRow(line, e.reason());
    }
  }

  private boolean hasWidth(RecordCursor record) {
    return record.count() >= table.width() && record.filled() <= table.width();
  }

  /**
   * A stray quote at the start of a cell, and another at the end of a later one, make one legal
   * record of several rows. What gives it away is that its first and last lines are whole rows.
   */
  private void refuseSwallowedRows(int lineBreaks) {
    int first = (int) (line - chunk.firstLine());
    if (isRowByItself(first) && isRowByItself(first + lineBreaks)) {
      throw fatal(
          line,
          "a quote opens here and closes on line %d, yet both lines look like whole rows; %s, or else --quotes double"
              .formatted(line + lineBreaks, Quoting.REMEDY));
    }
  }

  private boolean isRowByItself(int lineInChunk) {
    Dialect unquoted = new Dialect(table.dialect().separator(), Quoting.NONE, false);
    String text =
        chunk.text().substring(chunk.lineStarts()[lineInChunk], chunk.lineEnd(lineInChunk));
    RecordCursor record = new RecordCursor(unquoted, text, table.width());
    if (!record.next() || !hasWidth(record)) {
      return false;
    }
    return table.label() < 0
        || Labels.isValid(
            plan.schema(), Text.decodeLeniently(record.cell(table.label())).replace(',', '.'));
  }

  private void addCell(RecordCursor record, FileLayout.Feature feature, boolean inferred) {
    int from = record.from(feature.cell());
    int to = record.to(feature.cell());
    String separator = feature.separator();
    if (from == to) {
      return;
    }
    if (separator == null) {
      addValue(feature, inferred, feature.prefix(), record.chars(), from, to);
      return;
    }
    String cell = record.cell(feature.cell());
    for (int start = 0, item = 0; start < cell.length(); item++) {
      int found = cell.indexOf(separator, start);
      int end = found < 0 ? cell.length() : found;
      char[] value = cell.substring(start, end).trim().toCharArray();
      if (value.length > 0) {
        // A list of numbers is a vector, in which each place has a meaning of its own.
        boolean numeric = feature.numeric() || inferred;
        long prefix =
            numeric ? FeatureHash.extend(feature.prefix(), "[" + item + "]") : feature.prefix();
        addValue(feature, inferred, prefix, value, 0, value.length);
      }
      start = end + separator.length();
    }
  }

  private void addValue(
      FileLayout.Feature feature, boolean inferred, long prefix, char[] raw, int from, int to) {
    if (feature.numeric() || inferred) {
      double number = number(feature.name(), raw, from, to);
      if (Double.isFinite(number)) {
        plan.encoder().addCell(prefix, number, rows);
        return;
      }
      String text = Text.decode(new String(raw, from, to - from));
      if (CellFeatures.isMissing(text)) {
        return;
      }
      if (feature.numeric()) {
        throw new BadRowException(
            "column " + BadInput.plain(feature.name()) + " holds " + NumberStyle.notANumber(text));
      }
    }
    CellFeatures.addCategory(prefix, raw, from, to, rows);
  }

  private double number(String column, char[] raw, int from, int to) {
    try {
      return table.numbers().read(raw, from, to);
    } catch (BadRowException e) {
      throw new BadRowException("in column " + BadInput.plain(column) + ", " + e.reason());
    }
  }

  private double number(RecordCursor record, int cell) {
    return table.numbers().read(record.chars(), record.from(cell), record.to(cell));
  }

  private float weight(RecordCursor record) {
    return Labels.weight(number(record, table.weight()), Text.decode(record.cell(table.weight())));
  }

  private float label(RecordCursor record) {
    if (plan.schema().ratings()) {
      refuseEmptyPair(record);
      return Labels.number(number(record, table.label()), record.cell(table.label()));
    }
    String raw = record.cell(table.label());
    boolean comma =
        table.numbers().commas() && raw.indexOf(',') > 0 && NumberStyle.hasDecimalComma(raw);
    ParseReport.Label label = report.label(comma ? raw.replace(',', '.') : raw);
    if (label.text.equalsIgnoreCase(headerLabel)) {
      throw headerIsData();
    }
    return label.value;
  }

  /** A rating says nothing without both its user and its item. */
  private void refuseEmptyPair(RecordCursor record) {
    for (int at = 0; plan.userAndItem() && at < features.length; at++) {
      if (record.from(features[at].cell()) == record.to(features[at].cell())) {
        throw new BadRowException("column " + BadInput.plain(features[at].name()) + " is empty");
      }
    }
  }

  /** Without this, a forgotten --no-header would cost the first row and name columns after it. */
  private void checkHeader() {
    Schema schema = plan.schema();
    String name = Labels.canonical(headerLabel);
    if (schema.positive().contains(name)
        || schema.negative().contains(name)
        || (schema.ratings() && !Double.isNaN(Text.number(name.replace(',', '.'))))) {
      throw headerIsData();
    }
  }

  /** As happens where files were joined end to end. */
  private boolean repeatsHeader(RecordCursor record) {
    List<String> header = table.header();
    return !header.isEmpty()
        && !layout.source().parquet()
        && record.cell(0).equalsIgnoreCase(header.get(0))
        && IntStream.range(0, Math.min(table.width(), header.size()))
            .allMatch(at -> Text.fold(Text.decode(record.cell(at))).equals(header.get(at)));
  }

  private PsException headerIsData() {
    String label = BadInput.quote(headerLabel);
    return fatal(
        layout.line(),
        "this is taken for the header, but " + label + " looks like a label; add --no-header");
  }

  private PsException fatal(long at, String cause) {
    return BadInput.at(layout.source(), at, cause);
  }
}
