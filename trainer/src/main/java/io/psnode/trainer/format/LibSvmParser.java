package io.psnode.trainer.format;

import io.psnode.trainer.feature.FeatureHash;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Parses a chunk of lines like {@code -1 qid:7 3:1 11:0.5 # comment}, where an index is its own
 * key, or libffm's {@code 1 0:3:1}, where the key is the hash of {@code field=index}. The label may
 * have a weight, as in {@code 1:2.5}.
 */
final class LibSvmParser {
  private final FileLayout layout;
  private final Chunk chunk;
  private final char[] raw;
  private final ParsedRows rows;
  private final ParseReport report;
  private final ReadPlan plan;
  private final boolean fields;

  LibSvmParser(FileLayout layout, Chunk chunk, ParsedRows rows, ParseReport report) {
    this.layout = layout;
    this.chunk = chunk;
    this.raw = chunk.text().toCharArray();
    this.rows = rows;
    this.report = report;
    this.plan = report.plan();
    this.fields = plan.schema().format() == Format.LIBFFM;
  }

  /**
   * Whether the lines of a file to score begin with labels. Alone, {@code 1:2} could be a feature
   * or a label with its weight, so the file's first lines decide, and else the model's training
   * files.
   */
  static boolean keepsLabels(TextFile file, ReadPlan plan, Consumer<String> notes) {
    if (plan.schema().format() == Format.LIBFFM) {
      return true;
    }
    List<String> firsts = FormatGuess.tokens(file).stream().map(line -> line[0]).toList();
    if (!firsts.stream().allMatch(first -> Labels.isValid(plan.schema(), first.split(":", 2)[0]))) {
      return false;
    }
    if (firsts.stream().anyMatch(first -> !first.matches("\\d+:.*"))) {
      return true;
    }
    if (plan.weightedLabels()) {
      notes.accept(
          file.path() + ": each line's first pair is read as label:weight, as in training");
    }
    return plan.weightedLabels();
  }

  void parse() {
    for (int line = 0; line < chunk.lineStarts().length; line++) {
      try {
        parseLine(line);
      } catch (BadRowException e) {
        rows.dropRow();
        report.badRow(chunk.firstLine() + line, e.reason());
      }
    }
  }

  private void parseLine(int line) {
    int end = chunk.lineEnd(line);
    int at = skipSpaces(chunk.lineStarts()[line], end);
    if (at == end || raw[at] == '#') {
      return;
    }
    String label = null;
    for (boolean first = true; at < end && raw[at] != '#'; first = false) {
      int from = at;
      int firstColon = -1;
      int lastColon = -1;
      for (; at < end && !isSpace(raw[at]) && raw[at] != '#'; at++) {
        if (raw[at] == ':') {
          firstColon = firstColon < 0 ? at : firstColon;
          lastColon = at;
        }
      }
      if (!chunk.text().startsWith("qid:", from)) {
        if (first && (firstColon < 0 || (firstColon == lastColon && layout.weightedLabels()))) {
          label = new String(raw, from, at - from);
        } else {
          addFeature(from, firstColon, lastColon, at);
        }
      }
      at = skipSpaces(at, end);
    }
    endRow(label, line);
  }

  private void endRow(@Nullable String token, int line) {
    if (token == null) {
      if (plan.labelled()) {
        throw new BadRowException("the line does not begin with a label");
      }
      rows.endRow(0, 1, line);
      return;
    }
    int colon = token.indexOf(':');
    String label = colon < 0 ? token : token.substring(0, colon);
    // A table that is read as LibSVM would otherwise pass as labels without features.
    if (rows.featuresInOpenRow() == 0 && Double.isNaN(Text.number(label))) {
      throw malformed(token);
    }
    float weight = 1;
    if (colon >= 0) {
      if (!Labels.isValid(plan.schema(), Text.decode(label))) {
        throw new BadRowException(
            "the line does not begin with a label: "
                + Text.quoteRaw(token)
                + " is no label:weight");
      }
      String text = token.substring(colon + 1);
      weight = Labels.weight(Text.number(text), Text.decode(text));
      report.sawWeightedLabel();
    }
    float value = 0;
    if (plan.labelled()) {
      value =
          plan.schema().ratings()
              ? Labels.number(Text.number(label), label)
              : report.label(label).value;
    }
    rows.endRow(value, weight, line);
  }

  private void addFeature(int from, int firstColon, int lastColon, int to) {
    long first = wholeNumber(from, firstColon);
    long index = fields ? wholeNumber(firstColon + 1, lastColon) : first;
    if (first < 0 || index < 0 || fields == (firstColon == lastColon)) {
      throw malformed(new String(raw, from, to - from));
    }
    boolean one = to - lastColon == 2 && raw[to - 1] == '1';
    double value = one ? 1 : Text.number(raw, lastColon + 1, to);
    if (!Double.isFinite(value)) {
      String text = Text.decode(new String(raw, lastColon + 1, to - lastColon - 1));
      throw new BadRowException(
          "feature " + index + " has the value " + NumberStyle.notANumber(text));
    }
    if (value != 0) {
      plan.encoder().addPair(fields ? FeatureHash.ofField(first, index) : index, value, rows);
    }
  }

  /** Negative unless the range holds a number from 0 to 2^63 - 1. */
  private long wholeNumber(int from, int to) {
    long number = to > from ? 0 : -1;
    for (int at = from; at < to && number >= 0; at++) {
      int digit = raw[at] - '0';
      boolean fits = digit >= 0 && digit <= 9 && number <= Long.MAX_VALUE / 10;
      number = fits ? number * 10 + digit : -1;
    }
    return number;
  }

  private BadRowException malformed(String token) {
    return new BadRowException(
        "%s is not %s, with an index from 0 to 2^63 - 1; for a table, train with --format csv or --format criteo"
            .formatted(Text.quoteRaw(token), fields ? "field:index:value" : "index:value"));
  }

  private int skipSpaces(int at, int end) {
    while (at < end && isSpace(raw[at])) {
      at++;
    }
    return at;
  }

  private static boolean isSpace(char next) {
    return next == ' ' || (next >= '\t' && next <= '\r');
  }
}
