package io.psnode.launcher.node;

import static java.util.stream.Collectors.joining;

import io.psnode.api.internal.HostPort;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import io.psnode.launcher.settings.Value;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.event.Level;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.ParseResult;

/** XDL's and Paddle's server flags, and all of their translation to ours. */
final class XdlPaddleFlags {
  /** XDL's short flags and their long forms. */
  private static final Map<String, String> XDL =
      Map.of(
          "-r", "",
          "-sp", "--scheduler_kv_path",
          "-si", "--server_id",
          "-sn", "--server_num",
          "-smem", "--server_memory_limit",
          "-cp", "--checkpoint_path",
          "-bc", "--bind_cores",
          "-snet", "--server_network_limit",
          "-sqps", "--server_query_limit");

  private static final List<String> PADDLE =
      List.of(
          "--num_gradient_servers",
          "--nics",
          "--ports_num",
          "--ports_num_for_sparse",
          "--rdma_tcp",
          "--comment");

  private static final List<String> NOT_NEEDED =
      List.of("-bc", "-snet", "-sqps", "--ports_num", "--ports_num_for_sparse");

  private static final Pattern KV_PATH = Pattern.compile("zfs://([^/]+)/*(.*?)/*");
  private static final Pattern FIRST_NUMBER = Pattern.compile("([0-9]+)(,[0-9, ]*)?");

  private final Map<String, Value> given = new LinkedHashMap<>();
  private final Settings settings;
  private final List<Notice> notices = new ArrayList<>();

  private XdlPaddleFlags(Settings settings) {
    this.settings = settings;
  }

  static void declare(CommandSpec command) {
    XDL.forEach(
        (flag, longForm) ->
            command.addOption(longForm.isEmpty() ? hidden(flag) : hidden(flag, longForm)));
    PADDLE.forEach(flag -> command.addOption(hidden(flag)));
  }

  private static OptionSpec hidden(String... names) {
    return OptionSpec.builder(names).type(String.class).paramLabel("VALUE").hidden(true).build();
  }

  /** Changes {@code settings} as the old flags in {@code parsed} ask. */
  static List<Notice> translate(ParseResult parsed, Settings settings) {
    XdlPaddleFlags flags = new XdlPaddleFlags(settings);
    for (OptionSpec option : parsed.matchedOptions()) {
      String flag = option.shortestName();
      if (XDL.containsKey(flag) || PADDLE.contains(flag)) {
        String text = option.getValue();
        flags.given.put(flag, new Value(text.strip(), String.join("/", option.names())));
      }
    }
    flags.translateXdl();
    flags.translatePaddle();
    String unused =
        flags.given.keySet().stream().filter(NOT_NEEDED::contains).collect(joining(", "));
    if (!unused.isEmpty()) {
      flags.notices.add(new Notice(Level.INFO, "Not needed here, and ignored: " + unused));
    }
    return flags.notices;
  }

  private void translateXdl() {
    rename("-r", Setting.ROLE);
    rename("-si", Setting.NAME);
    with(
        "-cp", path -> set(Setting.CHECKPOINT_DIR, path, path.text().replaceFirst("^file://", "")));
    with(
        "-sn",
        counts -> {
          Matcher first = FIRST_NUMBER.matcher(counts.text());
          if (!first.matches()) {
            throw counts.mustBe("a number of servers, or several with commas between");
          }
          set(Setting.MIN_SERVERS, counts, first.group(1));
        });
    with(
        "-smem",
        megabytes -> {
          if (!megabytes.text().matches("[0-9]+")) {
            throw megabytes.mustBe("a whole number of MB");
          }
          set(Setting.MEMORY, megabytes, megabytes.text() + "m");
        });
    with("-sp", this::translateKvPath);
    // XDL's servers have no fixed ports, and many share a machine.
    with("-si", id -> settings.suggest(Setting.PORT, new Value("0", id.source())));
  }

  /** The ZooKeeper hosts become the seeds, so a scheduler on one of them takes its place. */
  private void translateKvPath(Value path) {
    Matcher parts = KV_PATH.matcher(path.text());
    if (!parts.matches()) {
      throw path.mustBe("zfs://HOST:PORT[,HOST:PORT...][/CLUSTER-NAME]");
    }
    set(Setting.SEEDS, path, parts.group(1));
    if (!parts.group(2).isEmpty()) {
      set(Setting.CLUSTER_NAME, path, parts.group(2));
    }
    List<HostPort> seeds = HostPort.parseList(settings.addresses(Setting.SEEDS));
    if (settings.choice(Setting.ROLE, "server", "scheduler").equals("scheduler")) {
      seeds.stream()
          .filter(this::isOwnHost)
          .findFirst()
          .ifPresent(
              own -> {
                settings.suggest(Setting.HOST, new Value(own.host(), path.source()));
                settings.suggest(Setting.PORT, new Value("" + own.port(), path.source()));
              });
    }
    if (!settings.has(Setting.HOST)) {
      // XDL's line names no host of its own, and loopback is of no use to seeds elsewhere.
      seeds.stream()
          .map(Interfaces::addressTowards)
          .flatMap(Optional::stream)
          .findFirst()
          .ifPresent(host -> settings.suggest(Setting.HOST, new Value(host, path.source())));
    }
  }

  private boolean isOwnHost(HostPort seed) {
    return settings.has(Setting.HOST)
        ? Interfaces.isSameHost(seed.host(), settings.host(Setting.HOST))
        : Interfaces.isLocal(seed.host());
  }

  private void translatePaddle() {
    rename("--num_gradient_servers", Setting.GROUP_SIZE);
    rename("--comment", Setting.LABEL);
    with(
        "--rdma_tcp",
        kind -> {
          if (kind.text().equalsIgnoreCase("rdma")) {
            throw CommandFailure.usage(
                "--rdma_tcp is 'rdma', but ps-node has no RDMA transport; use --rdma_tcp=tcp");
          }
          if (!kind.text().equalsIgnoreCase("tcp")) {
            throw kind.mustBe("tcp");
          }
        });
    with(
        "--nics",
        nics -> {
          // Paddle listens on each one listed; a node has one address, so the first counts.
          String address =
              Interfaces.addressOf(nics.text().split(",", -1)[0].strip())
                  .orElseThrow(() -> nics.mustBe("one of this machine's: " + Interfaces.names()));
          set(Setting.HOST, nics, address);
        });
    boolean seeded = settings.has(Setting.SEEDS) || settings.pekko().hasPath(NodePlan.SEED_NODES);
    if (!seeded && PADDLE.stream().anyMatch(given::containsKey)) {
      notices.add(
          new Notice(
              Level.WARN,
              "Paddle's flags name no other servers, so this one forms a cluster of its own. To"
                  + " share a model, set PSNODE_SEEDS=HOST:PORT,... to the same list everywhere"));
    }
  }

  private void rename(String flag, Setting setting) {
    with(flag, value -> settings.override(setting, value));
  }

  private void set(Setting setting, Value from, String text) {
    settings.override(setting, new Value(text, from.source()));
  }

  private void with(String flag, Consumer<Value> action) {
    Value value = given.get(flag);
    if (value != null) {
      action.accept(value);
    }
  }
}
