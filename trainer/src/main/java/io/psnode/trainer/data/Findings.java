package io.psnode.trainer.data;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The labels and bad rows that a parser meets in one chunk. */
final class Findings {
  static final int MAX_LABELS = 32;
  static final int MAX_SHOWN_BAD_ROWS = 5;

  /** One spelling of a label. */
  static final class Label {
    final String text;
    final float value;
    long rows;

    Label(String text, float value) {
      this.text = text;
      this.value = value;
    }
  }

  private final Path file;
  private final Schema schema;
  private final Dataset.Use use;
  private final Map<String, Label> labels = new LinkedHashMap<>();
  private final List<String> shownBadRows = new ArrayList<>();
  private long badRows;

  Findings(Path file, Schema schema, Dataset.Use use) {
    this.file = file;
    this.schema = schema;
    this.use = use;
  }

  Schema schema() {
    return schema;
  }

  boolean labelled() {
    return use != Dataset.Use.UNLABELLED;
  }

  /** Reads a raw label and counts it. Call it last for a row, so that bad rows do not count. */
  Label label(String raw) {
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

  void badRow(long line, String cause) {
    if (use != Dataset.Use.SKIPPING_BAD_ROWS) {
      String remedy = labelled() ? " (--skip-bad-rows skips such rows)" : "";
      throw BadInput.at(file, line, cause + remedy);
    }
    if (badRows++ < MAX_SHOWN_BAD_ROWS) {
      shownBadRows.add(file + ", line " + line + ": skipped: " + cause);
    }
  }

  Iterable<Label> labels() {
    return labels.values();
  }

  long badRows() {
    return badRows;
  }

  List<String> shownBadRows() {
    return shownBadRows;
  }
}
