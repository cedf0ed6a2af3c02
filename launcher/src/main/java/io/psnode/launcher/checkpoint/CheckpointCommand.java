package io.psnode.launcher.checkpoint;

import io.psnode.api.PsException;
import io.psnode.client.Checkpoints;
import io.psnode.client.PsClient;
import io.psnode.client.SaveOptions;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import io.psnode.launcher.settings.ClientOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code ps-node checkpoint}. */
@Command(
    name = "checkpoint",
    description = "Save the tables to the servers' --checkpoint-dir, while training goes on.",
    footer = {
      "",
      "Examples:",
      "  ps-node checkpoint",
      "  ps-node checkpoint --name before-tuning --tables users,items",
      "  ps-node checkpoint --incremental",
      "  ps-node checkpoint --list"
    })
public final class CheckpointCommand implements Runnable {
  @Mixin ClientOptions client;

  @Option(
      names = "--name",
      paramLabel = "NAME",
      description = "Keep it under this name until it is deleted.")
  @Nullable String name;

  @Option(
      names = "--tables",
      paramLabel = "TABLE",
      split = "\\s*,\\s*",
      splitSynopsisLabel = ",",
      description = "Save only these tables.")
  List<String> tables = new ArrayList<>();

  @Option(
      names = "--incremental",
      description = "Save only what changed since the previous checkpoint.")
  boolean incremental;

  @Option(names = "--list", description = "List the checkpoints instead, oldest first.")
  boolean list;

  @Option(names = "--delete", paramLabel = "NAME", description = "Delete this checkpoint instead.")
  @Nullable String delete;

  @Override
  public void run() {
    boolean saves = name != null || !tables.isEmpty() || incremental;
    if (Stream.of(saves, list, delete != null).filter(given -> given).count() > 1) {
      throw CommandFailure.usage("--list and --delete each go alone, without the flags of a save");
    }
    Output output = client.output();
    try (PsClient ps = client.connect()) {
      Checkpoints checkpoints = new ProgressMeter(output, "saving").watching(ps);
      if (list) {
        list(checkpoints, output);
      } else if (delete != null) {
        delete(checkpoints, delete, output);
      } else {
        SaveOptions options = SaveOptions.defaults().incremental(incremental);
        options = tables.isEmpty() ? options : options.tables(tables);
        CheckpointSummary saved =
            CheckpointSummary.of(checkpoints.save(name == null ? options : options.name(name)));
        output.result(saved, "Saved " + saved.text());
      }
    }
  }

  private static void list(Checkpoints checkpoints, Output output) {
    List<CheckpointSummary> all = new ArrayList<>();
    for (String each : checkpoints.names()) {
      try {
        all.add(CheckpointSummary.of(checkpoints.get(each)));
      } catch (PsException.NotFound ignored) {
        // Retention deleted this checkpoint after the names were listed.
      }
    }
    String text = all.stream().map(CheckpointSummary::text).collect(Collectors.joining("\n"));
    output.result(Map.of("checkpoints", all), all.isEmpty() ? "There are no checkpoints." : text);
  }

  private static void delete(Checkpoints checkpoints, String name, Output output) {
    try {
      checkpoints.get(name);
    } catch (PsException.NotFound mistyped) {
      throw mistyped;
    } catch (PsException damaged) {
      output.note(String.valueOf(damaged.getMessage()));
    }
    checkpoints.delete(name);
    output.result(Map.of("name", name), "Deleted " + name);
  }
}
