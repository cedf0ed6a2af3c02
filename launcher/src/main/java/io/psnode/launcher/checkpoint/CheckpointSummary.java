package io.psnode.launcher.checkpoint;

import io.psnode.client.Checkpoint;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The result of {@code checkpoint} and {@code restore}. */
record CheckpointSummary(
    String name,
    String created,
    @Nullable String base,
    List<String> tables,
    long rows,
    long bytes,
    Map<String, Long> groupSteps) {
  static CheckpointSummary of(Checkpoint saved) {
    return new CheckpointSummary(
        saved.name(),
        saved.created().truncatedTo(ChronoUnit.SECONDS).toString(),
        saved.base().orElse(null),
        saved.tables(),
        saved.rows(),
        saved.bytes(),
        saved.groupSteps());
  }

  String text() {
    return String.format(
        Locale.ROOT,
        "%s of %s: %d %s, %,d rows, %,.1f MB%s",
        name,
        created,
        tables.size(),
        tables.size() == 1 ? "table" : "tables",
        rows,
        bytes / 1e6,
        base == null ? "" : ", changes since " + base);
  }
}
