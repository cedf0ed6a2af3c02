package io.psnode.shards.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonParseException;
import io.psnode.shards.consensus.Vote;
import io.psnode.shards.consensus.VoteStore;
import io.psnode.shards.disk.CoalescedTask;
import io.psnode.shards.disk.Disk;
import io.psnode.shards.disk.TwinFile;
import io.psnode.shards.log.LogHost;
import io.psnode.shards.log.LogScan;
import io.psnode.shards.log.LogSettings;
import io.psnode.shards.log.WriteAheadLog;
import io.psnode.shards.state.NodeRun;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * What a node keeps on its {@link Disk}: who it is, its vote, and its log. Making one only reads,
 * so a folder that turns out to be the wrong one is left as it was. Thread-safe.
 */
public final class NodeStore implements VoteStore {
  static final String FILE = "node";

  private static final Gson GSON = new Gson();

  private final Disk disk;
  private final TwinFile file;
  private final TwinFile progressFile;
  private final StoredNode found;
  private final Vote foundVote;

  /** The vote that {@link #file} is known to hold, if any. Touched by one thread at a time. */
  private @Nullable Vote storedWhole;

  // Guarded by this.
  private StoredNode newest;
  private @Nullable String clusterId;
  private @Nullable String clusterName;
  private @Nullable List<String> seeds;
  private long newestNumber;
  private @Nullable CoalescedTask write;

  private volatile long savedNumber;
  private volatile String fault = "";

  /** {@code id} and {@code shards} are for a disk that holds no node yet. */
  public NodeStore(Disk disk, long id, int shards) throws IOException {
    this.disk = disk;
    this.file = new TwinFile(disk, FILE);
    this.progressFile = new TwinFile(disk, "queues");
    byte[] json = file.read();
    byte[] progress = progressFile.read();
    if (json == null && disk.list().stream().anyMatch(name -> name.startsWith("log-"))) {
      throw new IOException("it has a log, but its files node-a and node-b are missing");
    }
    try {
      found =
          json == null
              ? new StoredNode(id, shards, NodeRun.NONE, null, null, null, Vote.NONE)
              : GSON.fromJson(new String(json, UTF_8), StoredNode.class);
      foundVote =
          progress == null
              ? found.vote()
              : GSON.fromJson(new String(progress, UTF_8), StoredProgress.class)
                  .applyTo(found.vote());
    } catch (JsonParseException unknown) {
      throw new IOException("its description of the node cannot be read: " + unknown.getMessage());
    }
    newest = found;
    clusterId = found.clusterId();
    clusterName = found.clusterName();
    seeds = found.seeds();
  }

  public long nodeId() {
    return found.id();
  }

  /** 0 for a scheduler. */
  public int shards() {
    return found.shards();
  }

  /** The cluster that an earlier run belonged to; null for none. */
  public @Nullable String clusterId() {
    return found.clusterId();
  }

  /** That cluster's name; null for none. */
  @Nullable String clusterName() {
    return found.clusterName();
  }

  /** The seeds with which the node first came to that cluster. */
  public List<String> firstSeeds() {
    return Objects.requireNonNullElse(found.seeds(), List.of());
  }

  /** This run, once it has started. */
  public synchronized NodeRun run() {
    return newest.run();
  }

  /**
   * Begins a run, and opens the log, which for a scheduler stays empty. It blocks.
   *
   * @param wallMillis keeps runs in order even if the folder was put back from a backup
   * @param votes runs one task at a time, and blocks on the disk
   * @param onVoteSaved called on that executor
   */
  public WriteAheadLog start(
      LogSettings settings, LogHost host, long wallMillis, Executor votes, Runnable onVoteSaved)
      throws IOException {
    LogScan scan = new LogScan(disk, settings);
    try {
      NodeRun run = found.run().next(wallMillis, scan.intact());
      StoredNode started =
          new StoredNode(
              nodeId(), shards(), run, clusterId(), clusterName(), found.seeds(), foundVote);
      // The doubt is on the disk before the log is repaired, which removes the evidence for it.
      file.write(GSON.toJson(started).getBytes(UTF_8));
      synchronized (this) {
        newest = started;
        write = new CoalescedTask(votes, () -> writeNewest(onVoteSaved));
      }
      return new WriteAheadLog(scan, host);
    } catch (IOException failure) {
      scan.close();
      throw failure;
    }
  }

  /**
   * Call it before the node votes in a cluster. The id is saved with the first state that the node
   * holds, so no crash leaves a node that belongs to a cluster of which nobody holds a state.
   */
  public synchronized void joined(String id, String name, List<String> presentSeeds) {
    if (clusterId() == null) {
      seeds = presentSeeds;
    }
    clusterId = id;
    clusterName = name;
  }

  @Override
  public Vote initial() {
    return foundVote;
  }

  @Override
  public synchronized long save(Vote vote) {
    boolean holdsState = !vote.held().voters().isEmpty();
    String id = holdsState ? clusterId : null;
    String name = holdsState ? clusterName : null;
    newest = new StoredNode(nodeId(), shards(), newest.run(), id, name, seeds, vote);
    newestNumber++;
    retry();
    return newestNumber;
  }

  @Override
  public long saved() {
    return savedNumber;
  }

  /** Why the last vote could not be saved; empty if it was. */
  public String fault() {
    return fault;
  }

  /** Saves the newest vote if it is not saved yet. Call it at every tick. */
  public synchronized void retry() {
    if (write != null && savedNumber < newestNumber) {
      write.request();
    }
  }

  private void writeNewest(Runnable onSaved) {
    StoredNode node;
    long number;
    synchronized (this) {
      node = newest;
      number = newestNumber;
    }
    try {
      if (number > savedNumber) {
        store(node);
        savedNumber = number;
        fault = "";
        onSaved.run();
      }
    } catch (IOException failure) {
      fault = "saving its vote failed: " + failure.getMessage();
    }
  }

  private void store(StoredNode node) throws IOException {
    Vote whole = storedWhole;
    // After a failed write nothing is known of the files, so the next one stores the whole vote.
    storedWhole = null;
    StoredProgress progress = whole == null ? null : StoredProgress.between(whole, node.vote());
    if (progress == null) {
      file.write(GSON.toJson(node).getBytes(UTF_8));
      storedWhole = node.vote();
    } else {
      progressFile.write(GSON.toJson(progress).getBytes(UTF_8));
      storedWhole = whole;
    }
  }
}
