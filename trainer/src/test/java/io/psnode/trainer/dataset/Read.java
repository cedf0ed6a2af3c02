package io.psnode.trainer.dataset;

import io.psnode.api.internal.Keys;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.format.ReadPlan;
import io.psnode.trainer.number.NumberEncoder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads files into values that a test can compare. */
public final class Read {
  public record Row(float label, Map<Long, Float> features) {}

  private Read() {}

  public static Path write(Path folder, String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text);
  }

  public static Dataset open(Path file, ReadOptions options) {
    return Dataset.open(List.of(file), options, ReadMode.LABELLED, note -> {});
  }

  public static List<Row> rows(Path file, ReadOptions options) {
    try (Dataset data = open(file, options)) {
      return rows(data);
    }
  }

  /** Numbers are encoded as in format version 1, which does not depend on the other rows. */
  public static List<Row> rows(Dataset data) {
    return rows(data, NumberEncoder.of(null));
  }

  /** A number is one feature with its own value, under the key of its column. */
  public static List<Row> exactRows(Dataset data) {
    return rows(
        data,
        new NumberEncoder() {
          @Override
          public void addCell(long prefix, double number, ParsedRows rows) {
            rows.add(prefix, (float) number);
          }

          @Override
          public void addPair(long key, double value, ParsedRows rows) {
            rows.add(key, (float) value);
          }

          @Override
          public List<String> inferredColumns() {
            return data.fit().encoding().inferredColumns();
          }
        });
  }

  public static List<Row> exactRows(Path file, ReadOptions options) {
    try (Dataset data = open(file, options)) {
      return exactRows(data);
    }
  }

  /** Opens files to score with a model of the training data. */
  public static Dataset toScore(Dataset train, ReadHints hints, Path... files) {
    ReadPlan plan =
        ReadPlan.forScoring(train.schema(), train.fit().encoding(), ReadMode.UNLABELLED, hints);
    return Dataset.open(List.of(files), plan, note -> {});
  }

  /**
   * Features are {@code column=value}, or {@code column#number} as {@link #exactRows} gives them.
   */
  public static Row row(float label, String... features) {
    Map<Long, Float> values = new LinkedHashMap<>();
    for (String feature : features) {
      int mark = feature.indexOf('#');
      // The API's own FNV-1a shares no code with the readers.
      values.put(
          Keys.seedOf(
              mark < 0 ? feature : feature.substring(0, mark) + (feature.contains("=") ? "" : "=")),
          mark < 0 ? 1 : Float.parseFloat(feature.substring(mark + 1)));
    }
    return new Row(label, values);
  }

  private static List<Row> rows(Dataset data, NumberEncoder encoder) {
    List<Row> rows = new ArrayList<>();
    data.encodedBy(encoder).forEachBatch(batch -> rows.addAll(rows(batch)));
    return rows;
  }

  public static List<Row> rows(MiniBatch batch) {
    List<Row> rows = new ArrayList<>();
    for (int row = 0; row < batch.rows(); row++) {
      Map<Long, Float> features = new LinkedHashMap<>();
      for (int at = batch.starts()[row]; at < batch.starts()[row + 1]; at++) {
        features.merge(batch.keys()[batch.slots()[at]], batch.values()[at], Float::sum);
      }
      rows.add(new Row(batch.labels()[row], features));
    }
    return rows;
  }
}
