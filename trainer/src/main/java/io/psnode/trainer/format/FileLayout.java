package io.psnode.trainer.format;

import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Where one file keeps what a schema asks for.
 *
 * @param offset where the header or, without one, the first row begins
 * @param line the line number there
 * @param table null for LibSVM
 */
public record FileLayout(TextFile source, long offset, long line, @Nullable Table table) {

  /**
   * The places of the columns.
   *
   * @param header the folded names; empty without a header
   * @param width the cells that a row must have; any further ones must be empty
   * @param label the label's cell, or -1 when labels are not read
   */
  public record Table(
      char separator, List<String> header, int width, int label, List<Feature> features) {}

  /** One column of features, with the start of their hash. */
  public record Feature(String name, int cell, long prefix, boolean numeric) {}

  public static FileLayout of(
      TextFile source, Schema schema, boolean labelled, Consumer<String> notes) {
    Schema.Columns columns = schema.columns();
    if (columns == null) {
      return new FileLayout(source, source.start(), 1, null);
    }
    TableSample top = TableSample.read(source);
    if (top.width() == 0) {
      Table nothing = new Table(top.separator(), List.of(), 0, -1, List.of());
      return new FileLayout(source, source.start(), 1, nothing);
    }
    int first = columns.header() ? top.header(columns.features()) : top.firstRow();
    for (int row = 0; row < first; row++) {
      String title = Text.quoteRaw(top.records().get(row).getField(0));
      notes.accept(source.path() + ", line " + top.line(row) + ": passed over the title " + title);
    }
    List<String> names = columns.header() ? top.names(first) : numbers(top, columns, labelled);
    Map<String, Integer> cells = new HashMap<>();
    for (int cell = 0; cell < names.size(); cell++) {
      // Two columns may share a name, as long as neither is asked for.
      cells.merge(names.get(cell), cell, (one, other) -> -1);
    }
    List<Feature> features = new ArrayList<>();
    for (String name : columns.features()) {
      // Without a header, the width was checked, and only empty columns can be absent.
      if (columns.header() || cells.containsKey(name)) {
        int cell = cellOf(name, cells, top, first);
        features.add(
            new Feature(name, cell, FeatureHash.prefix(name), columns.numeric().contains(name)));
      }
    }
    int label = labelled ? cellOf(columns.label(), cells, top, first) : -1;
    List<String> header = columns.header() ? names : List.of();
    Table table = new Table(top.separator(), header, names.size(), label, features);
    return new FileLayout(source, top.offset(first), top.line(first), table);
  }

  private static int cellOf(String name, Map<String, Integer> cells, TableSample top, int header) {
    Integer cell = cells.get(name);
    if (cell != null && cell >= 0) {
      return cell;
    }
    String cause =
        cell == null
            ? "there is no column %s; %s"
                .formatted(
                    BadInput.quote(name),
                    SchemaResolver.listed(top.source().path(), top.names(header)))
            : "two columns are named %s; rename one, or add --no-header if this line is data"
                .formatted(BadInput.quote(name));
    throw BadInput.at(top.source().path(), top.line(header), cause);
  }

  /** The names of a headerless file's columns. A file to score may leave the label's out. */
  private static List<String> numbers(TableSample top, Schema.Columns columns, boolean labelled) {
    int width = top.width();
    List<String> names = new ArrayList<>(SchemaResolver.numbers(columns.width()));
    if (width == columns.width() || top.filledWidth() == columns.filledWidth()) {
      return names.subList(0, Math.min(width, names.size()));
    }
    if (!labelled && (width == columns.width() - 1 || width == columns.filledWidth() - 1)) {
      names.remove(columns.label());
      return names.subList(0, width);
    }
    // Every row of another width is then reported with its line.
    return names;
  }

  public Chunker chunks(long from, long to, long firstLine) {
    char separator = table == null ? Chunker.NO_QUOTING : table.separator();
    return new Chunker(source, separator, from, to, firstLine);
  }

  /** Appends a chunk's rows, and reports its labels and bad rows. */
  public void parse(Chunk chunk, ParsedRows rows, ParseReport report) {
    if (table == null) {
      new LibSvmParser(chunk, rows, report).parse();
    } else if (CriteoParser.suits(report.schema(), table, chunk)) {
      new CriteoParser(this, table, chunk, rows, report).parse();
    } else {
      new CsvParser(this, table, chunk, rows, report).parse(chunk.text(), 0);
    }
  }
}
