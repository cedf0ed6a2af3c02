package io.psnode.trainer.data;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads files into values that a test can compare. */
final class Read {
  record Row(float label, Map<Long, Float> features) {}

  private Read() {}

  static Path write(Path folder, String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text);
  }

  static Dataset open(Path file, ReadOptions options) {
    return Dataset.open(List.of(file), options, Dataset.Use.LABELLED, note -> {});
  }

  static List<Row> rows(Path file, ReadOptions options) {
    try (Dataset data = open(file, options)) {
      return rows(data);
    }
  }

  static List<Row> rows(Dataset data) {
    List<Row> rows = new ArrayList<>();
    data.forEachBatch(batch -> rows.addAll(rows(batch)));
    return rows;
  }

  static List<Row> rows(Examples batch) {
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
