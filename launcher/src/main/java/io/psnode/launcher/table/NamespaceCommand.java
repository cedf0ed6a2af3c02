package io.psnode.launcher.table;

import io.psnode.client.NamespaceSize;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.Columns;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Sizes;
import io.psnode.launcher.settings.ClientOptions;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code ps-node namespace}. */
@Command(
    name = "namespace",
    description = "List the namespaces with their sizes, or drop one whole.",
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {NamespaceCommand.ListNamespaces.class, NamespaceCommand.DropNamespace.class},
    footer = {
      "",
      "Each takes --seeds and --json; see its --help.",
      "",
      "Examples:",
      "  ps-node namespace list",
      "  ps-node namespace drop exp-7"
    })
public final class NamespaceCommand {
  @Command(name = "list", description = "List the namespaces that hold anything.")
  static final class ListNamespaces implements Runnable {
    @Mixin ClientOptions client;

    @Override
    public void run() {
      try (PsClient ps = client.connect()) {
        List<NamespaceSize> all = ps.namespaces();
        List<String> lines =
            Columns.lines(
                List.of("NAMESPACE", "TABLES", "ROWS", "SIZE", "CHECKPOINTS", "THEIR SIZE"),
                all.stream().map(ListNamespaces::cellsOf));
        client
            .output()
            .result(
                Map.of("namespaces", all),
                all.isEmpty() ? "No namespace holds anything." : String.join("\n", lines));
      }
    }

    private static List<String> cellsOf(NamespaceSize size) {
      return List.of(
          size.name(),
          Integer.toString(size.tables()),
          String.format(Locale.ROOT, "%,d", size.rows()),
          Sizes.format(size.bytes()),
          Integer.toString(size.checkpoints()),
          Sizes.format(size.checkpointBytes()));
    }
  }

  @Command(
      name = "drop",
      description = "Remove a namespace's tables, groups, queues and checkpoints, for good.")
  static final class DropNamespace implements Runnable {
    @Mixin ClientOptions client;

    @Parameters(paramLabel = "NAME", description = "The namespace to remove.")
    String name = "";

    @Override
    public void run() {
      try (PsClient ps = client.connect()) {
        NamespaceSize size =
            ps.namespaces().stream()
                .filter(each -> each.name().equals(name))
                .findAny()
                .orElseThrow(
                    () ->
                        CommandFailure.failed(
                            "namespace '"
                                + name
                                + "' holds nothing; see `ps-node namespace list`"));
        ps.dropNamespace(name);
        client
            .output()
            .result(
                size,
                "Dropped namespace %s. Tables: %d, checkpoints: %d"
                    .formatted(name, size.tables(), size.checkpoints()));
      }
    }
  }
}
