package io.psnode.actors.control;

import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.StagingFolder;
import io.psnode.shards.consensus.VoteStore;
import io.psnode.shards.folder.DataFolder;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.log.LogStatus;
import io.psnode.shards.log.WriteAheadLog;
import io.psnode.shards.state.NodeRun;
import java.io.IOException;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.IntConsumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a node keeps between runs: its data folder or, on an ephemeral node, nothing. */
public final class NodeDisk {
  private static final Logger LOG = LoggerFactory.getLogger(NodeDisk.class);

  private final @Nullable DataFolder folder;
  private final long nodeId;
  private final String clusterName;
  private final List<String> seeds;
  private volatile @Nullable WriteAheadLog log;

  private NodeDisk(@Nullable DataFolder folder, long nodeId, NodeSettings settings) {
    this.clusterName = settings.clusterName;
    this.seeds = settings.seeds.stream().map(Seed::toString).toList();
    this.folder = folder;
    this.nodeId = nodeId;
  }

  /** Locks the node's folder and reads it, or throws a {@code FolderException}. */
  public static NodeDisk open(NodeSettings settings) {
    if (settings.dataDir == null) {
      // Ids are positive, since 0 stands for no node.
      return new NodeDisk(null, new SecureRandom().nextLong(1, Long.MAX_VALUE), settings);
    }
    int shards = settings.server ? settings.shards : 0;
    DataFolder folder = DataFolder.open(settings.dataDir, shards, settings.clusterName);
    return new NodeDisk(folder, folder.store().nodeId(), settings);
  }

  public boolean durable() {
    return folder != null;
  }

  /** Where a restore in place keeps its copy of the checkpoint; null on an ephemeral node. */
  public @Nullable RestoreStaging staging() {
    return folder == null ? null : new StagingFolder(folder.path().resolve("restore"));
  }

  /** Null on an ephemeral node. */
  public @Nullable Path path() {
    return folder == null ? null : folder.path();
  }

  public long nodeId() {
    return nodeId;
  }

  /** The cluster that an earlier run belonged to; null for none. */
  public @Nullable String clusterId() {
    return folder == null ? null : folder.store().clusterId();
  }

  /** The seeds with which the node first came to that cluster. */
  public List<String> firstSeeds() {
    return folder == null ? List.of() : folder.store().firstSeeds();
  }

  /** See {@link DataFolder#forgetUnusedCluster}. It unlocks the folder. */
  public void forgetUnusedCluster() {
    try {
      if (folder != null) {
        folder.forgetUnusedCluster();
      }
    } finally {
      abandon();
    }
  }

  public VoteStore votes() {
    return folder == null ? VoteStore.EPHEMERAL : folder.store();
  }

  /** Begins this run, as {@link DataFolder#start} does. Until then the folder is unchanged. */
  public NodeRun start(
      Duration fsync,
      Executor afterFrame,
      LongSupplier modelBytes,
      IntConsumer wakeShard,
      Runnable onVoteSaved) {
    if (folder == null) {
      return NodeRun.ONLY;
    }
    log = folder.start(fsync, afterFrame, modelBytes, wakeShard, onVoteSaved);
    return folder.store().run();
  }

  public CopyLog logOf(int shard) {
    return log == null ? CopyLog.EPHEMERAL : log.copy(shard);
  }

  /** Call it before the node votes in a cluster. */
  public void joined(String clusterId) {
    if (folder != null) {
      folder.store().joined(clusterId, clusterName, seeds);
    }
  }

  /** Called at each tick of the control actor. Returns why the disk takes no writes, or "". */
  String tick() {
    if (folder == null || log == null) {
      return "";
    }
    log.tick();
    folder.store().retry();
    return fault();
  }

  /** Why the disk takes no writes, or "". */
  public String fault() {
    if (folder == null || log == null) {
      return "";
    }
    String fault = log.fault();
    return fault.isEmpty() ? folder.store().fault() : fault;
  }

  /** Null on an ephemeral node. */
  public @Nullable LogStatus status() {
    return log == null ? null : log.status();
  }

  /** Syncs the log and unlocks the folder. Call it once the shards have stopped. */
  public void close() throws IOException {
    if (folder != null) {
      folder.close();
    }
  }

  /** Unlocks the folder, and leaves it as the death of the process would. */
  public void abandon() {
    try {
      if (folder != null) {
        folder.abandon();
      }
    } catch (IOException e) {
      LOG.warn("Could not let go of the data folder: {}", Failures.describe(e));
    }
  }
}
