package io.psnode.launcher.settings;

import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.Output;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The flags of every command that talks to a cluster. */
public final class ClientOptions {
  private static final String DEFAULT_SEEDS = "127.0.0.1:7355";
  private static final Duration DEFAULT_TIMEOUT = ConnectOptions.defaults().timeout();

  private final Map<Setting, String> flags = new EnumMap<>(Setting.class);
  private @Nullable Settings settings;

  @Spec(Spec.Target.MIXEE)
  CommandSpec command;

  @Option(names = "--json", description = "Print the result as one JSON object.")
  boolean json;

  @Option(
      names = "--seeds",
      paramLabel = "HOST:PORT,...",
      description = "Any nodes of the cluster (or PSNODE_SEEDS).")
  void setSeeds(String value) {
    flags.put(Setting.SEEDS, value);
  }

  @Option(
      names = "--namespace",
      paramLabel = "NAME",
      description = "Work in this namespace (or PSNODE_NAMESPACE).")
  void setNamespace(String value) {
    flags.put(Setting.NAMESPACE, value);
  }

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "How long a call may take, such as 90s or 5m.")
  void setTimeout(String value) {
    flags.put(Setting.TIMEOUT, value);
  }

  @Option(
      names = "--token-file",
      paramLabel = "FILE",
      description = "The file that holds the cluster's token (or PSNODE_TOKEN).")
  void setTokenFile(String value) {
    flags.put(Setting.TOKEN_FILE, value);
  }

  @Option(
      names = "--tls-ca",
      paramLabel = "FILE",
      description = "Use TLS, and trust the authority in this PEM file.")
  void setTlsCa(String value) {
    flags.put(Setting.TLS_CA, value);
  }

  @Option(names = "--insecure", description = "Let the token leave this machine without TLS.")
  void setInsecure(boolean value) {
    flags.put(Setting.INSECURE, String.valueOf(value));
  }

  @Option(
      names = "--cluster-name",
      paramLabel = "NAME",
      description = "Refuse a cluster of any other name.")
  void setClusterName(String value) {
    flags.put(Setting.CLUSTER_NAME, value);
  }

  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "Take these settings from a node's configuration file.")
  void setConfig(String value) {
    flags.put(Setting.CONFIG, value);
  }

  public boolean json() {
    return json;
  }

  public Output output() {
    return new Output(json, command.commandLine().getOut(), command.commandLine().getErr());
  }

  /** Whether a flag, a variable or the file names a cluster. */
  public boolean hasSeeds() {
    return settings().has(Setting.SEEDS);
  }

  /** Whether the command line itself names a cluster. */
  public boolean hasSeedsFlag() {
    return flags.containsKey(Setting.SEEDS);
  }

  public String seeds() {
    return hasSeeds() ? settings().addresses(Setting.SEEDS) : DEFAULT_SEEDS;
  }

  /** For a client of {@link #seeds}. */
  public ConnectOptions options() {
    Settings given = settings();
    ConnectOptions options = ownServerOptions().insecure(given.isOn(Setting.INSECURE));
    if (given.has(Setting.NAMESPACE)) {
      options = options.namespace(given.text(Setting.NAMESPACE));
    }
    if (given.has(Setting.TOKEN_FILE)) {
      options = options.tokenFile(given.file(Setting.TOKEN_FILE));
    }
    if (given.has(Setting.TLS_CA)) {
      options = options.tlsCa(given.file(Setting.TLS_CA));
    }
    return given.has(Setting.CLUSTER_NAME)
        ? options.clusterName(given.text(Setting.CLUSTER_NAME))
        : options;
  }

  public Duration timeout(Duration unlessSet) {
    return settings().has(Setting.TIMEOUT) ? settings().duration(Setting.TIMEOUT) : unlessSet;
  }

  public PsClient connect() {
    return PsClient.connect(seeds(), options());
  }

  /** Connects to a server that the command has started itself, which is owner-only. */
  public PsClient connect(String seeds) {
    return PsClient.connect(seeds, ownServerOptions());
  }

  /** The options of {@link #connect(String)}. */
  public ConnectOptions ownServerOptions() {
    ConnectOptions options = ConnectOptions.defaults().timeout(timeout(DEFAULT_TIMEOUT));
    // A variable or a file describes the user's cluster, and not this server.
    return flags.containsKey(Setting.NAMESPACE)
        ? options.namespace(settings().text(Setting.NAMESPACE))
        : options;
  }

  private Settings settings() {
    if (settings == null) {
      settings = Settings.read(flags, System.getenv());
    }
    return settings;
  }
}
