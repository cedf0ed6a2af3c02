package io.psnode.trainer.format;

import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The labels and bad rows that a parser meets in one chunk. */
public final class ParseReport {
  public static final int MAX_LABELS = 32;
  public static final int MAX_SHOWN_BAD_ROWS = 5;

  /** One spelling of a label. */
  public static final class Label {
    public final String text;
    final float value;
    public long rows;

    Label(String text, float value) {
      this.text = text;
      this.value = value;
    }
  }

  private final Path file;
  private final Schema schema;
  private final ReadMode mode;
  private final Map<String, Label> labels = new LinkedHashMap<>();
  private final List<String> shownBadRows = new ArrayList<>();
  private long badRows;

  public ParseReport(Path file, Schema schema, ReadMode mode) {
    this.file = file;
    this.schema = schema;
    this.mode = mode;
  }

  public Schema schema() {
    return schema;
  }

  public boolean labelled() {
    return mode != ReadMode.UNLABELLED;
  }

  /** Reads a raw label and counts it. Call it last for a row, so that bad rows do not count. */
  public Label label(String raw) {
    Label label = labels.get(raw);
    if (label == null) {
      String text = Text.decode(raw);
      label = new Label(text, Labels.value(schema, text));
      if (labels.size() < MAX_LABELS) {
        labels.put(raw, label);
      }
    }
    label.rows++;
    return label;
  }

  public void badRow(long line, String cause) {
    if (mode != ReadMode.SKIPPING_BAD_ROWS) {
      String remedy = labelled() ? " (--skip-bad-rows skips such rows)" : "";
      throw BadInput.at(file, line, cause + remedy);
    }
    if (badRows++ < MAX_SHOWN_BAD_ROWS) {
      shownBadRows.add(file + ", line " + line + ": skipped: " + cause);
    }
  }

  public Iterable<Label> labels() {
    return labels.values();
  }

  public long badRows() {
    return badRows;
  }

  public List<String> shownBadRows() {
    return shownBadRows;
  }
}
