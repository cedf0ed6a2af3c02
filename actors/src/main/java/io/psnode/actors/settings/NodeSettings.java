package io.psnode.actors.settings;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import io.psnode.api.internal.HostPort;
import io.psnode.shards.storage.Location;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What a node is started with; docs/reference/configuration.md describes each setting. A new
 * instance is a lone server on free loopback ports. Fill it in, pass it to {@code Node#start}, and
 * leave it.
 */
public final class NodeSettings {
  public static final String DEFAULT_CLUSTER_NAME = "ps-node";

  /** False for a scheduler, which votes but holds no rows. */
  public boolean server = true;

  public String name = "";
  public String label = "";

  public String host = "127.0.0.1";

  /** Null for {@link #host}. */
  public @Nullable String bindHost;

  /** 0 picks a free port, here and in {@link #clusterPort}. */
  public int port;

  public int clusterPort;

  /** 0 for the port that was bound, here and in {@link #advertisedClusterPort}. */
  public int advertisedPort;

  public int advertisedClusterPort;

  public String clusterName = DEFAULT_CLUSTER_NAME;
  public List<Seed> seeds = List.of();
  public boolean aeron;

  /** Null waits for ever. */
  public @Nullable Duration joinTimeout;

  public Duration stopTimeout = Duration.ofMinutes(5);

  public int minServers = 1;
  public int copies = 2;
  public int shards = 32;
  public long memoryBytes = 1L << 30;

  /** 0 for none. */
  public int defaultGroupSize;

  public int networkThreads = Runtime.getRuntime().availableProcessors();

  /** Null for an ephemeral node, which keeps nothing on disk. */
  public @Nullable Path dataDir;

  /** How often the log is synced to the disk. Zero syncs before every acknowledgement. */
  public Duration fsync = Duration.ofSeconds(1);

  /** How long an absent server's copies are awaited, if it has a data folder. */
  public Duration rebuildAfter = Duration.ofSeconds(60);

  public @Nullable Location checkpointDir;

  /** Zero takes no checkpoints by the clock. */
  public Duration checkpointInterval = Duration.ZERO;

  public int checkpointKeep = 3;

  public @Nullable Tls tls;
  public Tokens tokens = Tokens.NONE;
  public boolean insecure;

  /** Whether the token goes in a file, in which clients of the same user find it by themselves. */
  public boolean ownerOnly;

  /** What a scheduler offers to servers that have no such setting, by the setting's key. */
  public Map<String, String> forServers = Map.of();

  /**
   * Hears those offers. It answers true if the node is about to be started again with them, and
   * must not join meanwhile.
   */
  public Predicate<Map<String, String>> restartsFor = offered -> false;

  /** Hears the offers that come once the node is a member, and may block. Most are empty. */
  public Consumer<Map<String, String>> offeredLate = offered -> {};

  /** Warns of offers that wait for a restart. Each reads on from the node's name. */
  public Supplier<List<String>> unapplied = List::of;

  /**
   * Pekko's own settings. They override ours, except for addresses, roles, seed nodes and downing.
   */
  public Config pekko = ConfigFactory.empty();

  /** The interface that all ports are bound on. */
  public String listenHost() {
    return bindHost == null ? host : bindHost;
  }

  /** Whether the node keeps other users of its machine out, for want of a token that would. */
  public boolean checksUser() {
    return !insecure && tokens.accessOf(null) != Tokens.Access.NONE;
  }

  public RuntimeSettings forRuntime(HostPort address) {
    return new RuntimeSettings(
        server,
        address,
        name,
        label,
        minServers,
        copies,
        shards,
        memoryBytes,
        defaultGroupSize,
        fsync,
        rebuildAfter,
        checkpointDir,
        checkpointInterval,
        checkpointKeep);
  }
}
