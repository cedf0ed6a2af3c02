package io.psnode.launcher.node;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Logging;
import io.psnode.launcher.cli.Output;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.Spec;

/** {@code ps-node} with flags and no command: runs a server, scheduler or replica until it ends. */
@Command(
    name = "ps-node",
    customSynopsis = {
      "ps-node --role server|scheduler|replica [FLAGS]",
      "   or: ps-node COMMAND [FLAGS]"
    },
    description = {"", "A parameter server that keeps training whatever dies.", ""},
    sortOptions = false,
    optionListHeading = "Flags of a node:%n",
    commandListHeading = "%nCommands, each with its own --help:%n",
    versionProvider = NodeCommand.Version.class,
    footer = {
      "",
      "A flag beats its variable (--min-servers is PSNODE_MIN_SERVERS), which beats the file.",
      "XDL's and Paddle's server flags work too; see docs/start/migrating.md.",
      "Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 could not join.",
      "",
      "Examples:",
      "  ps-node demo",
      "  ps-node --role server --min-servers 3",
      "  ps-node --role server --port 7356 --seeds 127.0.0.1:7355",
      "  ps-node --config config/local.conf --port 7357",
      "  ps-node --role replica --port 7365 --seeds 127.0.0.1:7355",
      "  ps-node train --seeds 127.0.0.1:7355 --train clicks.csv --label clicked",
      "  ps-node status"
    })
public final class NodeCommand implements Callable<Integer> {
  private final Map<String, String> environment;

  @Spec CommandSpec command;

  @Option(names = "--json", order = 99, description = "Print the node's addresses once bound.")
  boolean json;

  @Option(
      names = "--exit-with-parent",
      order = 100,
      description = "Exit at once when standard input closes.")
  boolean exitWithParent;

  @Option(
      names = {"-h", "--help"},
      order = 101,
      usageHelp = true,
      scope = ScopeType.INHERIT,
      description = "Print this help.")
  boolean help;

  @Option(names = "--version", order = 102, versionHelp = true, description = "Print the version.")
  boolean version;

  private NodeCommand(Map<String, String> environment) {
    this.environment = environment;
  }

  /** The command, with one flag for each {@link Setting}. */
  public static CommandLine create(Map<String, String> environment) {
    CommandLine line = new CommandLine(new NodeCommand(environment));
    for (Setting setting : Setting.values()) {
      if (setting != Setting.TIMEOUT) {
        line.getCommandSpec().addOption(option(setting));
      }
    }
    XdlPaddleFlags.declare(line.getCommandSpec());
    return line;
  }

  /** Values stay text here, so that flags, variables and the file are checked by the same code. */
  @SuppressWarnings("EnumOrdinal") // Help lists them as they are declared.
  private static OptionSpec option(Setting setting) {
    OptionSpec.Builder option = OptionSpec.builder(setting.flag()).order(setting.ordinal());
    if (setting.valueLabel().isEmpty()) {
      return option.type(boolean.class).description(setting.description()).build();
    }
    String unlessSet =
        setting.defaultValue().isEmpty() ? "" : " Default: " + setting.defaultValue() + ".";
    return option
        .type(String.class)
        .paramLabel(setting.valueLabel())
        .description(setting.description() + unlessSet)
        .build();
  }

  @Override
  public Integer call() {
    CommandLine line = command.commandLine();
    boolean configured =
        Stream.of(Setting.ROLE, Setting.CONFIG, Setting.SEEDS)
            .anyMatch(setting -> !environment.getOrDefault(setting.variable(), "").isBlank());
    if (line.getParseResult().originalArgs().isEmpty() && !configured) {
      line.usage(line.getErr());
      return CommandFailure.BAD_USAGE;
    }
    NodePlan plan = plan();
    Logging.setLevel(plan.logLevel());
    return NodeProcess.run(plan, new Output(json, line.getOut(), line.getErr()), exitWithParent);
  }

  /** What a node with these variables and flags would start from. */
  public static NodePlan plan(Map<String, String> environment, String... flags) {
    CommandLine line = create(environment).setExpandAtFiles(false);
    line.parseArgs(flags);
    return line.<NodeCommand>getCommand().plan();
  }

  private NodePlan plan() {
    ParseResult parsed = command.commandLine().getParseResult();
    Map<Setting, String> flags = new EnumMap<>(Setting.class);
    for (Setting setting : Setting.values()) {
      OptionSpec given = parsed.matchedOption(setting.flag());
      if (given != null) {
        Object value = given.getValue();
        flags.put(setting, value.toString());
      }
    }
    Settings settings = Settings.read(flags, environment);
    return NodePlan.of(settings, XdlPaddleFlags.translate(parsed, settings));
  }

  static final class Version implements IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"ps-node " + Version.class.getPackage().getImplementationVersion()};
    }
  }
}
