package io.psnode.trainer.format;

import io.psnode.trainer.feature.CellFeatures;
import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.parquet.ParquetText;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds a schema's columns in one file: by name or, without a header, by number. */
final class ColumnMatcher {
  /** The names that copies of Criteo's logs give the columns after the label. */
  private static final List<String> CRITEO_NAMES =
      IntStream.range(1, 40).mapToObj(at -> at <= 13 ? "i" + at : "c" + (at - 13)).toList();

  private final TextFile source;
  private final ReadPlan plan;
  private final Schema.Columns columns;
  private final Consumer<String> notes;
  private final TableSample top;
  private final Map<String, Integer> cells = new HashMap<>();

  /** The index in the sample of the header or, without one, of the first row. */
  private int first;

  ColumnMatcher(TextFile source, ReadPlan plan, Schema.Columns columns, Consumer<String> notes) {
    this.source = source;
    this.plan = plan;
    this.columns = columns;
    this.notes = notes;
    this.top =
        TableSample.read(
            source,
            plan.hints(),
            sample ->
                columns.header()
                    ? sample.hasHeader(columns.features())
                    : numberedColumns(sample, columns, plan.labelled()).isPresent());
  }

  FileLayout layout() {
    if (top.width() == 0) {
      NumberStyle any = NumberStyle.of(NumberStyle.Mark.POINT);
      FileLayout.Table nothing =
          new FileLayout.Table(top.dialect(), any, List.of(), 0, -1, -1, List.of());
      return new FileLayout(source, source.start(), 1, nothing, false);
    }
    first = columns.header() ? top.header(columns.features()) : firstDataRow();
    for (int row = 0; row < first; row++) {
      String title = Text.quoteRaw(top.rows().get(row).cell(0));
      notes.accept(source.place(top.line(row)) + ": passed over the title " + title);
    }
    boolean header = columns.header() || source.parquet() || hasCriteoHeader();
    List<String> names = columns.header() ? top.names(first) : numbers(header);
    for (int cell = 0; cell < names.size(); cell++) {
      // Two columns may share a name, as long as neither is asked for.
      cells.merge(names.get(cell), cell, (one, other) -> -1);
    }
    List<FileLayout.Feature> features = features();
    int label = plan.labelled() ? cellOf(columns.label()) : -1;
    int weight = weightCell();
    NumberStyle numbers = numberStyle(features, label, weight, header ? first + 1 : first);
    FileLayout.Table table =
        new FileLayout.Table(
            top.dialect(),
            numbers,
            header ? top.names(first) : List.of(),
            names.size(),
            label,
            weight,
            features);
    // Rows of empty cells above the first of the sample are rows too.
    return header || first > 0
        ? new FileLayout(source, top.offset(first), top.line(first), table, false)
        : new FileLayout(source, source.start(), 1, table, false);
  }

  /** A title that a spreadsheet has padded to the table's width looks like a row of one cell. */
  private int firstDataRow() {
    int titles = top.firstRow();
    for (int row = 0; row < titles; row++) {
      TableSample.Row padded = top.rows().get(row);
      if (padded.count() != top.width()) {
        continue;
      }
      if (plan.labelled()) {
        String label = Text.decodeLeniently(padded.cell(0));
        if (columns.label().equals("1") && Labels.isNamed(plan.schema(), label)) {
          return row;
        }
      } else if (plan.hints().emptyRows() == ReadHints.EmptyRows.SCORE) {
        return row;
      } else if (plan.hints().emptyRows() == null) {
        throw BadInput.at(
            source,
            padded.line(),
            "only the first cell is filled, so this may be a title or a row; "
                + ParseReport.EMPTY_ROWS_REMEDY);
      }
    }
    return titles;
  }

  /** A header has a word over every count, or numbers the columns. */
  private boolean hasCriteoHeader() {
    if (plan.schema().format() != Format.CRITEO) {
      return false;
    }
    List<String> names = top.names(first);
    boolean words =
        names.size() >= CRITEO_NAMES.size()
            && names.subList(0, 13).stream()
                .allMatch(name -> Double.isNaN(Text.number(name)) && !CellFeatures.isMissing(name));
    return words
        || (names.size() > 2 && names.containsAll(SchemaResolver.numbers(CRITEO_NAMES.size() - 1)));
  }

  /** The names of the columns where those are numbers. */
  private List<String> numbers(boolean header) {
    if (header
        && plan.schema().format() == Format.CRITEO
        && top.names(first).containsAll(CRITEO_NAMES)) {
      return top.names(first).stream()
          .map(name -> name.matches("label|click(ed)?|target") ? "1" : criteoNumber(name))
          .toList();
    }
    // In a file of another width, every row is then reported with its line.
    return numberedColumns(top, columns, plan.labelled())
        .orElseGet(() -> SchemaResolver.numbers(columns.width()));
  }

  private static String criteoNumber(String name) {
    return CRITEO_NAMES.contains(name) ? Integer.toString(CRITEO_NAMES.indexOf(name) + 2) : "";
  }

  /** A file to score may leave out the label's column, or that and the weight's. */
  private static Optional<List<String>> numberedColumns(
      TableSample top, Schema.Columns columns, boolean labelled) {
    int width = top.source().parquet() ? top.filledWidth() : top.width();
    List<String> names = new ArrayList<>(SchemaResolver.numbers(columns.width()));
    if (width == columns.width() || top.filledWidth() == columns.filledWidth()) {
      return Optional.of(names.subList(0, Math.min(width, names.size())));
    }
    for (String absent : Arrays.asList(columns.label(), columns.weight())) {
      if (!labelled && names.remove(absent)) {
        int less = columns.width() - names.size();
        if (width == names.size() || width == columns.filledWidth() - less) {
          return Optional.of(names.subList(0, width));
        }
      }
    }
    return Optional.empty();
  }

  private List<FileLayout.Feature> features() {
    Set<String> numeric = Set.copyOf(columns.numeric());
    List<FileLayout.Feature> features = new ArrayList<>();
    for (String name : columns.features()) {
      // Without a header, the width was checked, and only empty columns can be absent.
      if (columns.header() || cells.containsKey(name)) {
        int cell = cellOf(name);
        String separator = rawSeparator(top, cell, columns.separatorOf(name));
        features.add(
            new FileLayout.Feature(
                name, cell, FeatureHash.prefix(name), numeric.contains(name), separator));
      }
    }
    return features;
  }

  /** What parts the values of a cell in the file's raw text. */
  static @Nullable String rawSeparator(TableSample top, int cell, @Nullable String separator) {
    List<String> lists = top.source().parquetLists();
    if (lists != null
        && lists.contains(Text.fold(Text.decodeLeniently(top.rows().get(0).cell(cell))))) {
      return String.valueOf(ParquetText.ITEM_END);
    }
    return separator == null ? null : Text.raw(separator);
  }

  private int weightCell() {
    String name = columns.weight();
    if (name == null || !plan.labelled()) {
      return -1;
    }
    return plan.weightsOptional() && !cells.containsKey(name) ? -1 : cellOf(name);
  }

  private NumberStyle numberStyle(
      List<FileLayout.Feature> features, int label, int weight, int fromRow) {
    NumberStyle.Mark mark = source.parquet() ? NumberStyle.Mark.POINT : plan.hints().decimal();
    if (mark != null) {
      return NumberStyle.of(mark);
    }
    Set<String> inferred = Set.copyOf(plan.encoder().inferredColumns());
    List<String> numbers =
        Stream.concat(
                features.stream()
                    .filter(feature -> feature.numeric() || inferred.contains(feature.name()))
                    .map(FileLayout.Feature::cell),
                Stream.of(label, weight).filter(cell -> cell >= 0))
            .flatMap(cell -> top.column(cell, fromRow))
            .toList();
    return NumberStyle.shownBy(
        numbers, top.dialect().separator(), plan.schema().format() == Format.CRITEO);
  }

  private int cellOf(String name) {
    Integer cell = cells.get(name);
    if (cell != null && cell >= 0) {
      return cell;
    }
    String cause =
        cell == null
            ? "there is no column %s; %s"
                .formatted(
                    BadInput.quote(name), SchemaResolver.listed(source.path(), top.names(first)))
            : "two columns are named %s; rename one, or add --no-header if this line is data"
                .formatted(BadInput.quote(name));
    throw BadInput.at(source, top.line(first), cause);
  }
}
