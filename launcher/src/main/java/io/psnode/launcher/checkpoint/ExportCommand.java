package io.psnode.launcher.checkpoint;

import io.psnode.api.internal.Limits;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.ExitHook;
import io.psnode.launcher.export.ExportManifest;
import io.psnode.launcher.export.Exporter;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.launcher.storage.Locations;
import io.psnode.shards.storage.Location;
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
      description = "A new or empty folder, s3://... or hdfs://...")
  Location folder;

  @Option(
      names = "--since",
      paramLabel = "CHECKPOINT",
      description = "Only the rows written and the keys deleted since this checkpoint.")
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
      ProgressMeter meter = new ProgressMeter(client.output(), "exporting");
      var exporter = new Exporter(ps, (long) partMib << 20, meter, client.output()::note);
      try (ExitHook hook = new ExitHook(exporter::stop)) {
        report(exporter.export(name, since, folder));
      }
    }
    return 0;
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
