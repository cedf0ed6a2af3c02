package io.psnode.trainer.format;

import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Text;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The labels and bad rows that a parser meets in one chunk. */
public final class ParseReport {
  public static final int MAX_LABELS = 32;
  public static final int MAX_SHOWN_BAD_ROWS = 5;
  public static final String EMPTY_ROWS_REMEDY =
      "--empty-rows score gives such a row a score, and --empty-rows skip gives it none";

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

  private final TextFile file;
  private final ReadPlan plan;
  private final Map<String, Label> labels = new LinkedHashMap<>();
  private final List<String> shownBadRows = new ArrayList<>();
  private long badRows;
  private long firstEmptyLine;
  private boolean weightedLabels;

  public ParseReport(TextFile file, ReadPlan plan) {
    this.file = file;
    this.plan = plan;
  }

  ReadPlan plan() {
    return plan;
  }

  /** Hears of a row whose cells are all empty, and says whether it counts as a row. */
  boolean scoresEmptyRow(long line) {
    if (!plan.labelled() && plan.hints().emptyRows() == null && firstEmptyLine == 0) {
      firstEmptyLine = line;
    }
    return !plan.labelled() && plan.hints().emptyRows() == ReadHints.EmptyRows.SCORE;
  }

  /** The first row of empty cells that may or may not be meant to get a score; 0 for none. */
  public long firstEmptyLine() {
    return firstEmptyLine;
  }

  void sawWeightedLabel() {
    weightedLabels = true;
  }

  public boolean hasWeightedLabels() {
    return weightedLabels;
  }

  /** Reads a raw label and counts it. Call it last for a row, so that bad rows do not count. */
  Label label(String raw) {
    Label label = labels.get(raw);
    if (label == null) {
      String text = Text.decode(raw);
      label = new Label(text, Labels.value(plan.schema(), text));
      if (labels.size() < MAX_LABELS) {
        labels.put(raw, label);
      }
    }
    label.rows++;
    return label;
  }

  void badRow(long line, String cause) {
    if (plan.mode() != ReadMode.SKIPPING_BAD_ROWS) {
      String remedy = plan.labelled() ? " (--skip-bad-rows skips such rows)" : "";
      throw BadInput.at(file, line, cause + remedy);
    }
    if (badRows++ < MAX_SHOWN_BAD_ROWS) {
      shownBadRows.add(file.place(line) + ": skipped: " + cause);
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
