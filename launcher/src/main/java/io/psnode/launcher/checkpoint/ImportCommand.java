package io.psnode.launcher.checkpoint;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.export.ImportFolder;
import io.psnode.launcher.export.Importer;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.launcher.storage.Locations;
import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node import}. */
@Command(
    name = "import",
    description = "Load weights from a folder of safetensors files, creating the table if need be.",
    footer = {
      "",
      "Examples:",
      "  ps-node import --table users --input users-monday",
      "  ps-node import --table users --input users-changes"
    })
public final class ImportCommand implements Callable<Integer> {
  private record Result(String table, long rows, long deletedKeys, boolean created) {}

  @Mixin ClientOptions client;

  @Option(
      names = "--table",
      required = true,
      paramLabel = "TABLE",
      description = "A table or tensor.")
  String name;

  @Option(
      names = "--input",
      required = true,
      paramLabel = "DIR",
      converter = Locations.class,
      description = "An export, or your own files with tensors keys and weights.")
  Location folder;

  @Option(
      names = "--force",
      description = "Import changes even if the table does not hold what they build on.")
  boolean force;

  @Option(names = "--replace", description = "Delete the table's rows that the folder lacks.")
  boolean replace;

  @Override
  public Integer call() throws IOException {
    Limits.checkName("table", name);
    ImportFolder input = new ImportFolder(folder);
    if (replace && input.manifest != null && input.manifest.holdsOnlyChanges()) {
      throw CommandFailure.usage(
          folder + " holds only changes, and --replace needs a whole export");
    }
    try (PsClient ps = client.connect()) {
      Optional<TableSpec> existing =
          ps.tables().stream().filter(table -> table.name().equals(name)).findAny();
      TableSpec spec = existing.orElseGet(() -> specFor(input));
      ImportFolder.Form form = ImportFolder.Form.of(TableDef.of(spec));
      if (!form.equals(input.form)) {
        throw CommandFailure.usage(
            "table "
                + name
                + " holds "
                + form
                + ", but "
                + folder
                + " holds "
                + input.form
                + (form.shape().isEmpty() && !input.form.shape().isEmpty()
                    ? ", as it has no tensor called keys"
                    : ""));
      }
      ProgressMeter meter = new ProgressMeter(client.output(), "importing");
      var importer = new Importer(ps, input, force, replace, meter, client.output()::note);
      long deletedKeys = input.deletedKeys;
      if (spec.isDense()) {
        importer.load(ps.tensor(spec));
      } else {
        deletedKeys = importer.load(ps.table(spec));
      }
      client
          .output()
          .result(
              new Result(name, input.rows, deletedKeys, existing.isEmpty()),
              "Imported "
                  + describe(spec.shape(), input.rows, deletedKeys)
                  + " into "
                  + (existing.isEmpty() ? "new table " + spec : name));
    }
    return 0;
  }

  /** Keeps the exported table's seed, so that keys without a row read as they did there. */
  private TableSpec specFor(ImportFolder input) {
    if (input.manifest == null) {
      List<Long> shape = input.form.shape();
      return shape.isEmpty()
          ? TableSpec.sparse(name, input.form.dim())
          : TableSpec.dense(name, shape.stream().mapToLong(Long::longValue).toArray());
    }
    if (input.manifest.holdsOnlyChanges()) {
      throw CommandFailure.usage(
          folder
              + " holds only the changes since "
              + input.manifest.since()
              + ", and there is no table "
              + name
              + "; import a whole export first");
    }
    TableDef was = input.manifest.table();
    return new TableDef(
            0,
            name,
            was.dim(),
            was.shape(),
            was.dtype(),
            was.optimizer(),
            was.init(),
            was.seed(),
            was.lifeCycle())
        .toSpec();
  }

  static String describe(List<Long> shape, long rows, long deletedKeys) {
    if (!shape.isEmpty()) {
      return "the " + shape + " values";
    }
    String deleted =
        deletedKeys == 0 ? "" : String.format(Locale.ROOT, " and %,d deleted keys", deletedKeys);
    return String.format(Locale.ROOT, "%,d rows%s", rows, deleted);
  }
}
