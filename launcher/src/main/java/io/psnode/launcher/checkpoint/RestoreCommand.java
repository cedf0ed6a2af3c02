package io.psnode.launcher.checkpoint;

import io.psnode.client.PsClient;
import io.psnode.client.internal.CheckpointClient;
import io.psnode.launcher.settings.ClientOptions;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node restore}. */
@Command(
    name = "restore",
    description = "Replace tables with those of a checkpoint. Other tables stay as they are.",
    footer = {
      "",
      "Examples:",
      "  ps-node restore",
      "  ps-node restore --name before-tuning --tables users"
    })
public final class RestoreCommand implements Runnable {
  @Mixin ClientOptions client;

  @Option(
      names = "--name",
      paramLabel = "NAME",
      description = "The checkpoint; the latest of all tables unless set.")
  @Nullable String name;

  @Option(
      names = "--tables",
      paramLabel = "TABLE",
      split = "\\s*,\\s*",
      splitSynopsisLabel = ",",
      description = "Restore only these tables.")
  List<String> tables = new ArrayList<>();

  @Override
  public void run() {
    try (PsClient ps = client.connect()) {
      CheckpointClient checkpoints = new ProgressMeter(client.output(), "restoring").watching(ps);
      CheckpointSummary restored =
          CheckpointSummary.of(
              tables.isEmpty() ? checkpoints.restore(name) : checkpoints.restore(name, tables));
      String which = tables.isEmpty() ? "" : String.join(", ", tables) + " from ";
      client.output().result(restored, "Restored " + which + restored.text());
    }
  }
}
