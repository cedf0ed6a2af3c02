package io.psnode.launcher.checkpoint;

import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.export.ExportFolder;
import io.psnode.launcher.export.ExportManifest;
import io.psnode.launcher.export.TensorSlices;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.launcher.storage.Locations;
import io.psnode.shards.storage.Location;
import io.psnode.transport.Calls;
import java.io.IOException;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node export}. */
@Command(
    name = "export",
    description = "Write a table's weights to a folder of safetensors files on this machine.",
    footer = {
      "",
      "Examples:",
      "  ps-node export --table users --output users-monday",
      "  ps-node export --table users --output users-changes --since monday"
    })
public final class ExportCommand implements Callable<Integer> {
  private static final long MAX_PART_MIB = 1_024;

  private record Result(
      String table, String output, long rows, long deletedKeys, int parts, long bytes) {}

  @Mixin ClientOptions client;

  @Option(
      names = "--table",
      required = true,
      paramLabel = "TABLE",
      description = "A table or tensor.")
  String name;

  @Option(
      names = "--output",
      required = true,
      paramLabel = "DIR",
      converter = Locations.class,
      description = "A new or empty folder.")
  Location folder;

  @Option(
      names = "--since",
      paramLabel = "CHECKPOINT",
      description = "Only the rows that differ from this checkpoint, and the keys deleted since.")
  @Nullable String since;

  @Option(
      names = "--part-mib",
      paramLabel = "N",
      description = "The most MiB of rows in one file (default: 64).")
  int partMib = 64;

  @Override
  public Integer call() throws IOException {
    Limits.checkRange("--part-mib", partMib, 1, MAX_PART_MIB);
    try (PsClient ps = client.connect()) {
      TableDef table =
          Client.of(ps).call(Calls.OPEN, new Calls.Name(name), Calls.Table.class).table();
      if (since != null && !ps.checkpoints().get(since).tables().contains(name)) {
        throw CommandFailure.usage(
            "checkpoint " + since + " has no table " + name + "; export it whole");
      }
      ProgressMeter meter = new ProgressMeter(client.output(), "exporting");
      // A dense tensor always goes whole.
      try (var output =
          new ExportFolder(
              folder, table, table.dense() ? null : since, (long) partMib << 20, meter)) {
        if (table.dense()) {
          output.addTensor(new TensorSlices(ps, ps.tensor(name), meter).pull(table.id()));
        } else {
          exportRows(ps, table, output);
        }
        report(output.finish());
      }
    }
    return 0;
  }

  private void exportRows(PsClient ps, TableDef table, ExportFolder output) throws IOException {
    ChangedRows changes =
        since == null ? null : new ChangedRows(Client.of(ps), since, table, output);
    for (Rows page : ps.table(name).scan()) {
      for (int i = 0; i < page.keys().length; i++) {
        if (changes == null) {
          output.addRow(page.keys()[i], page.values(), i * table.dim());
        } else {
          changes.addRow(page.keys()[i], page.values(), i * table.dim());
        }
      }
    }
    if (changes != null) {
      changes.finish();
    }
  }

  private void report(ExportManifest manifest) {
    long bytes = manifest.parts().stream().mapToLong(ExportManifest.Part::bytes).sum();
    var result =
        new Result(
            name,
            folder.toString(),
            manifest.rows(),
            manifest.deletedKeys(),
            manifest.parts().size(),
            bytes);
    String what =
        ImportCommand.describe(manifest.table().shape(), manifest.rows(), manifest.deletedKeys());
    client
        .output()
        .result(
            result,
            String.format(
                Locale.ROOT,
                "Exported %s of %s to %s (%,.1f MB)",
                what,
                name,
                folder,
                bytes / 1e6));
  }
}
