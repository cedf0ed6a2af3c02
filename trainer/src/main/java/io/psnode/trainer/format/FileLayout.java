package io.psnode.trainer.format;

import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.Dialect;
import io.psnode.trainer.source.TextFile;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Where one file keeps what a schema asks for.
 *
 * @param offset where the header or, without one, the rows begin
 * @param line the line number there
 * @param table null for LibSVM and libffm
 * @param weightedLabels for LibSVM, whether a line's first {@code a:b} is a label and its weight
 */
public record FileLayout(
    TextFile source, long offset, long line, @Nullable Table table, boolean weightedLabels) {

  /**
   * The places of the columns.
   *
   * @param header the folded names; empty without a header
   * @param width the cells that a row must have; any further ones must be empty
   * @param label the label's cell, or -1 when labels are not read
   * @param weight the weight's cell, or -1
   */
  public record Table(
      Dialect dialect,
      NumberStyle numbers,
      List<String> header,
      int width,
      int label,
      int weight,
      List<Feature> features) {}

  /**
   * One column of features, with the start of their hash.
   *
   * @param numeric whether the user called it so
   * @param separator the raw text between the values of a cell, if it can have several
   */
  public record Feature(
      String name, int cell, long prefix, boolean numeric, @Nullable String separator) {}

  public static FileLayout of(TextFile source, ReadPlan plan, Consumer<String> notes) {
    Schema.Columns columns = plan.schema().columns();
    FormatGuess.refuseForeign(source, columns != null);
    if (columns != null) {
      return new ColumnMatcher(source, plan, columns, notes).layout();
    }
    if (source.parquet()) {
      throw BadInput.of(
          source.path() + " is a Parquet table, and this model reads index:value pairs");
    }
    boolean weighted = plan.labelled() || LibSvmParser.keepsLabels(source, plan, notes);
    return new FileLayout(source, source.start(), 1, null, weighted);
  }

  public Chunker chunks(long from, long to, long firstLine) {
    return new Chunker(
        source, table == null ? Dialect.LINES : table.dialect(), from, to, firstLine);
  }

  /** Appends a chunk's rows, and reports its labels and bad rows. */
  public void parse(Chunk chunk, ParsedRows rows, ParseReport report) {
    if (table == null) {
      new LibSvmParser(this, chunk, rows, report).parse();
    } else if (CriteoParser.suits(report.plan().schema(), table, chunk)) {
      new CriteoParser(this, table, chunk, rows, report).parse();
    } else {
      new CsvParser(this, table, chunk, rows, report).parse(chunk.text(), 0);
    }
  }
}
