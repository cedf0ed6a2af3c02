package io.psnode.launcher.settings;

import java.util.Locale;

/**
 * Every setting. {@code MIN_SERVERS} is --min-servers, PSNODE_MIN_SERVERS and psnode.min-servers.
 */
public enum Setting {
  ROLE(
      "ROLE",
      "server",
      "server; scheduler, which votes but holds no rows; or replica, which serves a model."),
  HOST("HOST", "127.0.0.1", "The name or address that others use for this node."),
  PORT("PORT", "7355", "The port for clients and peers. 0 picks all three ports freely."),
  SEEDS("HOST:PORT,...", "", "Nodes to join, the same list on every node. None: form a cluster."),
  CONFIG("FILE", "", "A HOCON file with a psnode block and, if needed, a pekko block."),
  CLUSTER_NAME("NAME", "ps-node", "Nodes of different names refuse each other."),
  MIN_SERVERS("N", "1", "Shards are first placed once this many servers are up."),
  COPIES("N", "2", "Copies of each shard, on different servers."),
  SHARDS("N", "32", "Shards of a new cluster."),
  MEMORY(
      "SIZE", "", "The budget for rows. Default: 8g, or half of a smaller machine or container."),
  DATA_DIR("DIR", "", "This node's own folder. Default: ps-node-data/NAME, by --name or --port."),
  EPHEMERAL("", "false", "Keep nothing on disk: the rows end with the last process that has them."),
  FSYNC("TIME", "1s", "How often the log is synced; or always, before each acknowledgement."),
  REBUILD_AFTER(
      "TIME", "60s", "How long an absent server is awaited before its copies are rebuilt."),
  CHECKPOINT_DIR("DIR", "", "A folder that all servers share, s3://... or hdfs://..."),
  CHECKPOINT_INTERVAL("TIME", "", "Take a checkpoint this often, such as 10m."),
  CHECKPOINT_KEEP("N", "3", "How many unnamed checkpoints to keep."),
  NAME("NAME", "", "What status calls this node."),
  LABEL("TEXT", "", "Free text that status shows."),
  GROUP_SIZE("N", "", "The size of a sync group that names none."),
  BIND_HOST("HOST", "", "The interface to listen on, such as 0.0.0.0. Default: --host."),
  ADVERTISED_PORT("PORT", "", "The port that others use, if it is mapped to --port."),
  CLUSTER_PORT("PORT", "", "The port for membership. Default: --port + 10000."),
  ADVERTISED_CLUSTER_PORT("PORT", "", "The port that others use, if mapped to --cluster-port."),
  HTTP_PORT("PORT", "", "The port for health, metrics and the dashboard. Default: --port + 1000."),
  CLUSTER_TRANSPORT("KIND", "tcp", "tcp or aeron-udp, for membership. Rows always use TCP."),
  JOIN_TIMEOUT("TIME", "", "Exit with code 3 if not a member by then. Default: wait for ever."),
  STOP_TIMEOUT("TIME", "5m", "How long to spend handing shards over or saving them on SIGTERM."),
  TLS_CERT("FILE", "", "This node's certificate chain, in PEM. It must name --host."),
  TLS_KEY("FILE", "", "Its private key, in PEM."),
  TLS_CA("FILE", "", "The authority that signs the nodes' certificates, in PEM."),
  TOKEN_FILE("FILE", "", "Holds the token that lets a client read and write (or PSNODE_TOKEN)."),
  READ_TOKEN_FILE("FILE", "", "Holds the token that lets it only read (or PSNODE_READ_TOKEN)."),
  INSECURE("", "false", "Serve other users and machines without TLS and a token."),
  OWNER_ONLY("", "false", "Serve only programs of this user on this machine. They need no token."),
  NAMESPACE("NAME", "", "The namespace that a replica serves."),
  TABLES("TABLE,...", "", "The tables that a replica serves. Default: all, later ones included."),
  DTYPE("TYPE", "float32", "How a replica stores rows: float32, float16 or int8."),
  LOAD("DIR", "", "A checkpoint or an export, which a replica serves in place of a cluster."),
  LOG_LEVEL("LEVEL", "info", "debug, info, warn or error."),
  /** Read only by commands that talk to a cluster; a node has no such flag. */
  TIMEOUT("TIME", "", "");

  private final String valueLabel;
  private final String defaultValue;
  private final String description;

  Setting(String valueLabel, String defaultValue, String description) {
    this.valueLabel = valueLabel;
    this.defaultValue = defaultValue;
    this.description = description;
  }

  /** Its name in the file's psnode block. */
  public String key() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  public String flag() {
    return "--" + key();
  }

  public String variable() {
    return "PSNODE_" + name();
  }

  /** Empty for a switch. */
  public String valueLabel() {
    return valueLabel;
  }

  /** Empty if it has none, or none that is fixed. */
  public String defaultValue() {
    return defaultValue;
  }

  public String description() {
    return description;
  }
}
