package io.psnode.trainer.dataset;

import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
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

  public static List<Row> rows(Dataset data) {
    List<Row> rows = new ArrayList<>();
    data.forEachBatch(batch -> rows.addAll(rows(batch)));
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
