package io.psnode.trainer.dataset;

import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.format.ParseReport;
import io.psnode.trainer.source.BadInput;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** Counts the spellings of class labels, and refuses those that do not make two classes. */
final class LabelCounts {
  private final Schema schema;
  private final Map<String, Long> rowsByLabel = new LinkedHashMap<>();

  LabelCounts(Schema schema) {
    this.schema = schema;
  }

  void add(ParseReport report) {
    for (ParseReport.Label label : report.labels()) {
      if (rowsByLabel.size() < ParseReport.MAX_LABELS || rowsByLabel.containsKey(label.text)) {
        rowsByLabel.merge(label.text, label.rows, Long::sum);
      }
    }
  }

  void check(String name, double positiveShare, Consumer<String> notes) {
    String remedy = "; name the classes with --positive or --negative, which can be repeated";
    if (positiveShare == 0 || positiveShare == 1) {
      String empty = positiveShare == 0 ? "positive" : "negative";
      throw BadInput.of(name + " has no " + empty + " row. Its labels are " + labels() + remedy);
    }
    boolean named = !schema.positive().isEmpty() || !schema.negative().isEmpty();
    List<String> seen = Labels.canonical(List.copyOf(rowsByLabel.keySet()));
    if (!named && seen.containsAll(List.of("-1", "0"))) {
      throw BadInput.of(name + " has more than two labels: " + labels() + remedy);
    }
    if (named) {
      // One flag sends every other spelling to the other class, which should not go unseen.
      notes.accept(name + ": the labels are " + labels());
    }
  }

  private String labels() {
    return rowsByLabel.entrySet().stream()
            .map(
                label ->
                    "%s (%d %s)"
                        .formatted(
                            BadInput.quote(label.getKey()),
                            label.getValue(),
                            Labels.value(schema, label.getKey()) > 0 ? "positive" : "negative"))
            .collect(Collectors.joining(", "))
        + (rowsByLabel.size() < ParseReport.MAX_LABELS ? "" : " and more");
  }
}
