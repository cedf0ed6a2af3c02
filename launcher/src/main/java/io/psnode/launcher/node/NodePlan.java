package io.psnode.launcher.node;

import static io.psnode.launcher.settings.Setting.ADVERTISED_CLUSTER_PORT;
import static io.psnode.launcher.settings.Setting.ADVERTISED_PORT;
import static io.psnode.launcher.settings.Setting.BIND_HOST;
import static io.psnode.launcher.settings.Setting.CHECKPOINT_DIR;
import static io.psnode.launcher.settings.Setting.CHECKPOINT_INTERVAL;
import static io.psnode.launcher.settings.Setting.CHECKPOINT_KEEP;
import static io.psnode.launcher.settings.Setting.CLUSTER_NAME;
import static io.psnode.launcher.settings.Setting.CLUSTER_PORT;
import static io.psnode.launcher.settings.Setting.CLUSTER_TRANSPORT;
import static io.psnode.launcher.settings.Setting.COPIES;
import static io.psnode.launcher.settings.Setting.GROUP_SIZE;
import static io.psnode.launcher.settings.Setting.HOST;
import static io.psnode.launcher.settings.Setting.HTTP_PORT;
import static io.psnode.launcher.settings.Setting.INSECURE;
import static io.psnode.launcher.settings.Setting.JOIN_TIMEOUT;
import static io.psnode.launcher.settings.Setting.LABEL;
import static io.psnode.launcher.settings.Setting.MEMORY;
import static io.psnode.launcher.settings.Setting.MIN_SERVERS;
import static io.psnode.launcher.settings.Setting.NAME;
import static io.psnode.launcher.settings.Setting.PORT;
import static io.psnode.launcher.settings.Setting.ROLE;
import static io.psnode.launcher.settings.Setting.SEEDS;
import static io.psnode.launcher.settings.Setting.SHARDS;
import static io.psnode.launcher.settings.Setting.STOP_TIMEOUT;

import com.typesafe.config.ConfigException;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.api.PsException;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Limits;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.settings.MachineMemory;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.Settings;
import io.psnode.launcher.settings.Value;
import io.psnode.launcher.storage.Locations;
import io.psnode.serving.ReplicaSettings;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.shards.storage.Location;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.event.Level;

/** Everything that a node process starts from, checked before any port is bound. */
public record NodePlan(
    NodeSettings node,
    int httpPort,
    String logLevel,
    List<Notice> notices,
    SchedulerSettings fromScheduler,
    @Nullable ReplicaSettings replica) {
  private static final int MAX_PORT = 65_535;
  private static final int CLUSTER_PORT_OFFSET = 10_000;
  private static final int HTTP_PORT_OFFSET = 1_000;

  static final String SEED_NODES = "pekko.cluster.seed-nodes";
  private static final Pattern SEED_NODE = Pattern.compile("pekko://([\\w-]+)@([^/]+)/?");

  /** The settings of Pekko's own resolvers, of which ours reads only stable-after. */
  private static final Pattern RESOLVER_KEY =
      Pattern.compile(
          "pekko\\.cluster\\.(downing-provider-class|split-brain-resolver\\.(?!stable-after).*)");

  static NodePlan of(Settings settings, List<Notice> notices) {
    NodeSettings node = new NodeSettings();
    String role = settings.choice(ROLE, "server", "scheduler", "replica");
    boolean replica = role.equals("replica");
    node.server = role.equals("server");
    node.name = settings.text(NAME);
    node.label = settings.text(LABEL);
    node.pekko = settings.pekko();
    readAddresses(settings, node);
    readMembership(settings, node);
    readStorage(settings, node);
    DataFolderFlags.read(settings, node);
    node.insecure = settings.isOn(INSECURE);
    node.ownerOnly = settings.isOn(Setting.OWNER_ONLY);
    node.tls = replica ? Credentials.replicaTls(settings) : Credentials.tls(settings);
    node.tokens = replica ? Credentials.replicaTokens(settings) : Credentials.tokens(settings);
    int httpPort = portBeside(settings, HTTP_PORT, node.port, HTTP_PORT_OFFSET);
    String logLevel = settings.choice(Setting.LOG_LEVEL, "debug", "info", "warn", "error");
    ListenAddress.check(node);
    return new NodePlan(
        node,
        httpPort,
        logLevel,
        withResolverNotice(settings, notices),
        new SchedulerSettings(settings, node),
        ReplicaFlags.read(settings, replica));
  }

  private static List<Notice> withResolverNotice(Settings settings, List<Notice> notices) {
    List<Notice> all = new ArrayList<>(notices);
    settings.pekko().entrySet().stream()
        .map(Map.Entry::getKey)
        .filter(key -> RESOLVER_KEY.matcher(key).matches())
        .sorted()
        .forEach(
            key ->
                all.add(
                    new Notice(
                        Level.WARN,
                        key
                            + " is ignored: no node ends itself in a partition. Remove it from the file")));
    return all;
  }

  private static void readAddresses(Settings settings, NodeSettings node) {
    node.host = settings.host(HOST);
    if (node.host.matches("[0.:]+")) {
      throw settings
          .value(HOST)
          .mustBe("an address that others can dial; to listen on all interfaces add --bind-host");
    }
    node.bindHost = settings.has(BIND_HOST) ? settings.host(BIND_HOST) : null;
    node.port = settings.integer(PORT, 0, MAX_PORT);
    node.clusterPort = portBeside(settings, CLUSTER_PORT, node.port, CLUSTER_PORT_OFFSET);
    node.advertisedPort = integerOrZero(settings, ADVERTISED_PORT, MAX_PORT);
    node.advertisedClusterPort = integerOrZero(settings, ADVERTISED_CLUSTER_PORT, MAX_PORT);
  }

  /** A free port if the row port is a free one, or too high to have the offset added. */
  private static int portBeside(Settings settings, Setting setting, int rowPort, int offset) {
    if (settings.has(setting)) {
      return settings.integer(setting, 0, MAX_PORT);
    }
    return rowPort == 0 || rowPort + offset > MAX_PORT ? 0 : rowPort + offset;
  }

  private static int integerOrZero(Settings settings, Setting setting, int max) {
    return settings.has(setting) ? settings.integer(setting, 1, max) : 0;
  }

  private static void readMembership(Settings settings, NodeSettings node) {
    node.seeds =
        settings.has(SEEDS) ? Seed.parseList(settings.addresses(SEEDS)) : seedNodes(settings);
    node.clusterName = settings.text(CLUSTER_NAME);
    if (node.clusterName.isEmpty()) {
      throw settings.value(CLUSTER_NAME).mustBe("a name of at least one character");
    }
    node.aeron = settings.choice(CLUSTER_TRANSPORT, "tcp", "aeron-udp").equals("aeron-udp");
    node.joinTimeout = settings.has(JOIN_TIMEOUT) ? settings.duration(JOIN_TIMEOUT) : null;
    node.stopTimeout = settings.duration(STOP_TIMEOUT);
    node.minServers = settings.integer(MIN_SERVERS, 1, Limits.MAX_SHARDS);
    node.defaultGroupSize = integerOrZero(settings, GROUP_SIZE, Limits.MAX_GROUP_SIZE);
  }

  /** Pekko's own seed list. The system's name in it is the cluster's, unless that has another. */
  private static List<Seed> seedNodes(Settings settings) {
    List<Seed> seeds = new ArrayList<>();
    String allowed = "a list of \"pekko://CLUSTER-NAME@HOST:CLUSTER-PORT\"";
    if (!settings.pekko().hasPath(SEED_NODES)) {
      return seeds;
    }
    try {
      for (String text : settings.pekko().getStringList(SEED_NODES)) {
        Matcher parts = SEED_NODE.matcher(text.strip());
        if (!parts.matches()) {
          throw new Value(text, "an entry of " + SEED_NODES).mustBe(allowed);
        }
        settings.suggest(CLUSTER_NAME, new Value(parts.group(1), SEED_NODES));
        seeds.add(new Seed(HostPort.parse(parts.group(2)), true));
      }
      return seeds;
    } catch (ConfigException | PsException.Invalid e) {
      throw CommandFailure.usage(SEED_NODES + " must be " + allowed + ": " + e.getMessage());
    }
  }

  private static Location checkpointDir(Value address) {
    Location location;
    try {
      location = Locations.parse(address.text());
    } catch (IllegalArgumentException wrong) {
      throw address.mustBe(String.valueOf(wrong.getMessage()));
    }
    if (!(location instanceof LocalLocation local)) {
      return location;
    }
    Path folder = local.path().toAbsolutePath().normalize();
    if (Files.exists(folder) && !Files.isDirectory(folder)) {
      throw address.mustBe("a folder, or a name that is still free");
    }
    return new LocalLocation(folder);
  }

  static void readStorage(Settings settings, NodeSettings node) {
    node.copies = settings.integer(COPIES, 1, Limits.MAX_COPIES);
    node.shards = settings.integer(SHARDS, 1, Limits.MAX_SHARDS);
    node.memoryBytes =
        settings.has(MEMORY)
            ? settings.bytes(MEMORY)
            : MachineMemory.defaultBudgetBytes(MachineMemory.totalBytes());
    node.checkpointKeep = settings.integer(CHECKPOINT_KEEP, 1, 10_000);
    if (settings.has(CHECKPOINT_DIR)) {
      node.checkpointDir = checkpointDir(settings.value(CHECKPOINT_DIR));
    }
    if (settings.has(CHECKPOINT_INTERVAL)) {
      node.checkpointInterval = settings.duration(CHECKPOINT_INTERVAL);
      if (node.checkpointDir == null) {
        throw settings.value(CHECKPOINT_INTERVAL).mustBe("given together with --checkpoint-dir");
      }
    }
  }
}
