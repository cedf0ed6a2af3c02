package io.psnode.launcher.table;

import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.checkpoint.ProgressMeter;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.ClientOptions;
import io.psnode.launcher.status.StatusText;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code ps-node table}. */
@Command(
    name = "table",
    description = "List tables, show their rows, and clone, rename or drop them.",
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {
      TableCommand.ListTables.class,
      GetRowsCommand.class,
      TableCommand.CloneTable.class,
      TableCommand.RenameTable.class,
      TableCommand.DropTable.class
    },
    footer = {
      "",
      "Each takes --seeds, --namespace and --json; see its --help.",
      "",
      "Examples:",
      "  ps-node table list --namespace exp-7",
      "  ps-node table get users 7 42",
      "  ps-node table clone users users-adam --optimizer adam --lr 0.001",
      "  ps-node table rename users-adam users-v2"
    })
public final class TableCommand {
  @Command(name = "list", description = "List the tables, with their sizes.")
  static final class ListTables implements Runnable {
    @Mixin ClientOptions client;

    @Override
    public void run() {
      try (PsClient ps = client.connect()) {
        ps.tables(); // It waits for a new cluster to have restored its tables, and a status does
        // not.
        Status status =
            Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
        client
            .output()
            .result(
                new Listed(status.tables(), status.partial()),
                status.tables().isEmpty()
                    ? "There are no tables" + Namespaces.suffix(ps.namespace()) + "."
                    : StatusText.tablesOf(status));
      }
    }
  }

  private record Listed(List<Status.Table> tables, boolean partial) {}

  private record Named(String name, String namespace) {}

  @Command(
      name = "clone",
      description = "Copy a table on the servers, as of one instant, while training goes on.")
  static final class CloneTable implements Runnable {
    @Mixin ClientOptions client;

    @Parameters(index = "0", paramLabel = "TABLE", description = "The table to copy.")
    String name = "";

    @Parameters(
        index = "1",
        paramLabel = "NEW",
        description = "The clone's name, which must be free.")
    String newName = "";

    @Option(
        names = "--to-namespace",
        paramLabel = "NAME",
        description = "Put the clone in this namespace.")
    @Nullable String toNamespace;

    @Option(
        names = "--optimizer",
        paramLabel = "KIND",
        description = "Give the clone this optimizer, such as adam, with fresh state.")
    @Nullable String optimizer;

    @Option(
        names = "--lr",
        paramLabel = "RATE",
        description = "Its learning rate; the kind's default unless set.")
    @Nullable Double lr;

    @Override
    public void run() {
      TableDef.Rule rule = rule();
      try (PsClient ps = client.connect()) {
        String namespace = toNamespace == null ? ps.namespace() : toNamespace.strip();
        Client.of(ps)
            .clone(name, newName, namespace, rule, new ProgressMeter(client.output(), "cloning"));
        client
            .output()
            .result(
                new Named(newName, namespace),
                "Cloned " + name + " as " + newName + Namespaces.suffix(namespace));
      }
    }

    private TableDef.@Nullable Rule rule() {
      if (lr != null && optimizer == null) {
        throw CommandFailure.usage("--lr goes with --optimizer");
      } else if (lr != null && !Double.isFinite(lr)) {
        throw CommandFailure.usage("--lr is " + lr + "; it must be finite");
      }
      return optimizer == null
          ? null
          : new TableDef.Rule(
              optimizer.strip().toLowerCase(Locale.ROOT).replace('-', '_'),
              lr == null ? Map.of() : Map.of("lr", lr));
    }
  }

  @Command(name = "rename", description = "Give a table another name. Training on it goes on.")
  static final class RenameTable implements Runnable {
    @Mixin ClientOptions client;

    @Parameters(index = "0", paramLabel = "TABLE", description = "Its present name.")
    String name = "";

    @Parameters(index = "1", paramLabel = "NEW", description = "Its new name, which must be free.")
    String newName = "";

    @Override
    public void run() {
      try (PsClient ps = client.connect()) {
        ps.rename(name, newName);
        client
            .output()
            .result(new Named(newName, ps.namespace()), "Renamed " + name + " to " + newName);
      }
    }
  }

  @Command(name = "drop", description = "Remove a table with all its rows. Its checkpoints stay.")
  static final class DropTable implements Runnable {
    @Mixin ClientOptions client;

    @Parameters(paramLabel = "TABLE", description = "The table to remove.")
    String name = "";

    @Override
    public void run() {
      try (PsClient ps = client.connect()) {
        ps.drop(name);
        client
            .output()
            .result(
                new Named(name, ps.namespace()),
                "Dropped " + name + Namespaces.suffix(ps.namespace()));
      }
    }
  }
}
