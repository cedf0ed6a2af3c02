package io.psnode.trainer.model;

import io.psnode.api.Initializer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.trainer.source.BadInput;
import io.psnode.transport.Json;
import java.io.ByteArrayOutputStream;
import java.security.SecureRandom;
import java.util.Optional;

/**
 * Keeps a model's settings in a table, so that they are replicated, saved and restored with its
 * weights. Rows 0, 1, 2 and so on hold JSON, one byte a float, up to the first zero.
 */
final class SettingsTable {
  static final String SUFFIX = ".settings";
  private static final int ROW_BYTES = 4_096;

  private record Versioned(int version) {}

  private final SparseTable table;

  private SettingsTable(SparseTable table) {
    this.table = table;
  }

  static SettingsTable declare(PsClient ps, String model) {
    TableSpec spec = TableSpec.sparse(model + SUFFIX, ROW_BYTES).init(Initializer.zeros());
    try {
      return new SettingsTable(ps.table(spec.seed(new SecureRandom().nextLong())));
    } catch (PsException.Conflict declaredBefore) {
      // Declared again, not just opened, so that a user's own table of this name is refused.
      return new SettingsTable(ps.table(spec.seed(ps.table(spec.name()).spec().seed())));
    }
  }

  static SettingsTable open(PsClient ps, String model) {
    return new SettingsTable(ps.table(model + SUFFIX));
  }

  /** A random number drawn when the model was created, kept as this table's unused seed. */
  long identity() {
    return table.spec().seed();
  }

  Optional<ModelSettings> read() {
    ByteArrayOutputStream json = new ByteArrayOutputStream();
    for (long key = 0; json.size() == key * ROW_BYTES; key++) {
      float[] row = table.pull(new long[] {key});
      for (int at = 0; at < row.length && row[at] != 0; at++) {
        json.write((int) row[at]);
      }
    }
    if (json.size() == 0) {
      return Optional.empty();
    }
    int version = Json.read(Versioned.class, json.toByteArray()).version();
    if (version < 1 || version > ModelSettings.VERSION) {
      throw BadInput.of(
          "table %s has format %d, and this release reads up to %d; use a newer one"
              .formatted(table.name(), version, ModelSettings.VERSION));
    }
    return Optional.of(Json.read(ModelSettings.class, json.toByteArray()));
  }

  /** Writes row 0 last, so that a reader finds all of the settings or none. */
  void write(ModelSettings settings) {
    byte[] json = Json.write(settings);
    for (int key = json.length / ROW_BYTES; key >= 0; key--) {
      float[] row = new float[ROW_BYTES];
      for (int at = 0; at < Math.min(ROW_BYTES, json.length - key * ROW_BYTES); at++) {
        row[at] = json[key * ROW_BYTES + at] & 0xFF;
      }
      table.assign(new long[] {key}, row);
    }
  }
}
