package io.psnode.launcher.checkpoint;

import io.psnode.client.PsClient;
import io.psnode.client.internal.CheckpointClient;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.ClientOptions;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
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
      "  ps-node restore --name before-tuning --tables users",
      "  ps-node restore --name monday --rename users=users-monday"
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

  @Option(
      names = "--rename",
      paramLabel = "OLD=NEW",
      split = "\\s*,\\s*",
      splitSynopsisLabel = ",",
      description =
          "Restore these tables under new names, beside the live ones. Others are restored only if --tables names them.")
  List<String> renames = new ArrayList<>();

  private Map<String, String> newNames() {
    Map<String, String> names = new LinkedHashMap<>();
    for (String pair : renames) {
      String[] sides = pair.split("\\s*=\\s*", -1);
      if (sides.length != 2) {
        throw CommandFailure.usage("--rename takes OLD=NEW, not '" + pair + "'");
      } else if (names.put(sides[0], sides[1]) != null) {
        throw CommandFailure.usage("--rename names '" + sides[0] + "' twice");
      }
    }
    return names;
  }

  @Override
  public void run() {
    Map<String, String> rename = newNames();
    try (PsClient ps = client.connect()) {
      CheckpointClient checkpoints = new ProgressMeter(client.output(), "restoring").watching(ps);
      CheckpointSummary restored =
          CheckpointSummary.of(
              !rename.isEmpty()
                  ? checkpoints.restore(name, tables, rename)
                  : tables.isEmpty()
                      ? checkpoints.restore(name)
                      : checkpoints.restore(name, tables));
      Collection<String> picked = tables.isEmpty() ? rename.keySet() : tables;
      String which =
          picked.isEmpty()
              ? ""
              : picked.stream()
                  .map(
                      table ->
                          rename.containsKey(table) ? table + " as " + rename.get(table) : table)
                  .collect(Collectors.joining(", ", "", " from "));
      client.output().result(restored, "Restored " + which + restored.text());
    }
  }
}
