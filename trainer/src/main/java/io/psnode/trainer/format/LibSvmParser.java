package io.psnode.trainer.format;

import io.psnode.trainer.feature.CellFeatures;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.source.BadRowException;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Text;
import org.jspecify.annotations.Nullable;

/** Parses a chunk of lines like {@code -1 qid:7 3:1 11:0.5 # comment}. An index is its own key. */
final class LibSvmParser {
  private final Chunk chunk;
  private final char[] raw;
  private final ParsedRows rows;
  private final ParseReport report;

  LibSvmParser(Chunk chunk, ParsedRows rows, ParseReport report) {
    this.chunk = chunk;
    this.raw = chunk.text().toCharArray();
    this.rows = rows;
    this.report = report;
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
      int colon = -1;
      for (; at < end && !isSpace(raw[at]) && raw[at] != '#'; at++) {
        colon = raw[at] == ':' ? at : colon;
      }
      if (first && colon < 0) {
        label = new String(raw, from, at - from);
      } else if (!chunk.text().startsWith("qid:", from)) {
        addFeature(from, colon, at);
      }
      at = skipSpaces(at, end);
    }
    rows.endRow(labelValue(label), line);
  }

  private float labelValue(@Nullable String label) {
    if (label == null) {
      if (report.labelled()) {
        throw new BadRowException("the line does not begin with a label");
      }
      return 0;
    }
    // A table that is read as LibSVM would otherwise pass as labels without features.
    if (rows.featuresInOpenRow() == 0 && Double.isNaN(Text.number(label))) {
      throw notLibSvm(label);
    }
    return report.labelled() ? report.label(label).value : 0;
  }

  private void addFeature(int from, int colon, int to) {
    long index = colon > from ? 0 : -1;
    for (int at = from; at < colon && index >= 0; at++) {
      int digit = raw[at] - '0';
      boolean fits = digit >= 0 && digit <= 9 && index <= Long.MAX_VALUE / 10;
      index = fits ? index * 10 + digit : -1;
    }
    if (index < 0) {
      throw notLibSvm(new String(raw, from, to - from));
    }
    float value = (float) Text.number(raw, colon + 1, to);
    if (!Float.isFinite(value)) {
      String text = Text.decode(new String(raw, colon + 1, to - colon - 1));
      throw new BadRowException(
          "feature " + index + " has the value " + CellFeatures.notANumber(text));
    }
    if (value != 0) {
      rows.add(index, value);
    }
  }

  private static BadRowException notLibSvm(String token) {
    return new BadRowException(
        Text.quoteRaw(token)
            + " is not index:value, with an index from 0 to 2^63 - 1; for a file that is not"
            + " LibSVM, train with --format csv or --format criteo");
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
