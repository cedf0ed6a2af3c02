package io.psnode.transport;

import io.psnode.api.internal.Namespaces;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The answer to {@code status}, as the command prints it.
 *
 * @param version of the state that the answering node has, which may lag behind the coordinator's
 * @param timeMillis the answering node's clock, against which ages are to be told
 * @param waitingFor why the cluster is not ready; empty when it is
 * @param underReplicated shards with fewer in-sync copies than they should have
 * @param toleratesFailures how many members can die at once while training goes on
 * @param moving shards whose copies or primary are still on their way to another server
 * @param saveFailed whether the last save of some namespace failed. A warning says why
 * @param storeFault whether some server lacks the checkpoint store, does not share it, or cannot
 *     write to it. A warning says which
 * @param quorum whether the node that answers reaches enough voters to decide. If not, all else is
 *     the last that it knew
 * @param awaited the addresses of the members without which the cluster, or a shard, cannot go on
 * @param unreadableShards those whose every in-sync copy has damaged files
 * @param partial whether the tables' figures miss some shard, or count one twice
 * @param losses how often acknowledged writes may have been lost
 * @param namespace whose tables, groups, last checkpoint and digest these are. If absent, they are
 *     the tables and groups of all, and the default one's checkpoint
 * @param namespaces all that are in use
 * @param replicas those that have lately reported to the cluster, in any namespace
 * @param fromReplica whether a replica answers. It then tells only of itself and its tables
 */
public record Status(
    String clusterName,
    String clusterId,
    long version,
    long timeMillis,
    boolean ready,
    String waitingFor,
    String coordinator,
    int copies,
    int underReplicated,
    int moving,
    int toleratesFailures,
    List<Integer> lostShards,
    List<String> warnings,
    List<Member> servers,
    List<Member> schedulers,
    List<Shard> shards,
    List<Table> tables,
    List<Group> groups,
    List<Event> events,
    @Nullable Checkpoint lastCheckpoint,
    boolean saveFailed,
    boolean storeFault,
    @Nullable String digest,
    boolean quorum,
    List<String> awaited,
    List<Integer> unreadableShards,
    boolean partial,
    int losses,
    @Nullable Event lastLoss,
    @Nullable String namespace,
    List<Namespace> namespaces,
    List<Replica> replicas,
    boolean fromReplica) {

  public Status {
    namespaces = Objects.requireNonNullElse(namespaces, List.of());
    replicas = Objects.requireNonNullElse(replicas, List.of());
  }

  /**
   * A replica.
   *
   * @param loadedFrom its {@code --load}; absent if it follows a cluster
   * @param state "loading", "ready", or "silent" once the cluster no longer hears from it
   * @param lagMillis it has every write that is older than this. Absent until it has first caught
   *     up, and with {@code --load}
   * @param problem why it falls behind, worded to follow its name; empty if nothing is wrong
   */
  public record Replica(
      String address,
      String name,
      String namespace,
      @Nullable String loadedFrom,
      String dtype,
      String state,
      @Nullable Long lagMillis,
      int tables,
      long rows,
      long memoryUsed,
      long memoryBudget,
      String problem) {
    private static final long WARNING_LAG_MILLIS = 10_000;

    /** What an operator should attend to. */
    public List<String> warnings() {
      String who = "replica " + (name.isEmpty() ? address : name + " (" + address + ")");
      if (state.equals("silent")) {
        return List.of(who + " has stopped reporting. It is down, or cut off and serving old rows");
      } else if (!problem.isEmpty()) {
        return List.of(who + " " + problem);
      } else if (lagMillis != null && lagMillis > WARNING_LAG_MILLIS) {
        return List.of(who + " is " + lagMillis / 1_000 + " s behind its cluster");
      }
      return memoryUsed > 0.9 * memoryBudget
          ? List.of(who + " has used over 90% of its --memory")
          : List.of();
    }
  }

  /** What one namespace holds. {@code bytes} is the memory of one copy of its tables. */
  public record Namespace(
      String name,
      int tables,
      long rows,
      long bytes,
      int groups,
      @Nullable Checkpoint lastCheckpoint) {}

  /**
   * One node.
   *
   * @param state "up", "unreachable" or "leaving"
   * @param rows in the shards that it is primary of
   * @param requests frames of rows since it started
   * @param rowsMoved keys in those frames
   * @param latencyMicros the time that those frames took, in all
   * @param uptimeMillis the time over which those three were counted; 0 if it gave no figures
   * @param absent it is no member now, having stopped or been removed. Its state is "unreachable"
   * @param replaced it is unreachable, and a new node has answered on its address
   * @param dataFolder absent if it is ephemeral, or gave no figures
   * @param diskFault why its disk takes no writes; empty if it does
   */
  public record Member(
      String address,
      String name,
      String label,
      String state,
      long rows,
      int primaries,
      int backups,
      long memoryUsed,
      long memoryBudget,
      int sessions,
      long requests,
      long rowsMoved,
      long latencyMicros,
      long uptimeMillis,
      boolean absent,
      boolean replaced,
      boolean ephemeral,
      @Nullable Folder dataFolder,
      String diskFault) {}

  /**
   * A node's data folder.
   *
   * @param logLimitBytes the length of the log at which writes wait for snapshots
   * @param unsyncedBytes what a power cut could take from this node now
   * @param waitedMillis for how long writes have waited for the disk since the node started
   * @param slow whether they did in three of the last ten seconds
   * @param damagedCopies those whose files the node has found damaged since it started
   */
  public record Folder(
      String path,
      long logBytes,
      long logLimitBytes,
      long snapshotBytes,
      long freeBytes,
      long unsyncedBytes,
      long waitedMillis,
      boolean slow,
      int damagedCopies) {}

  /**
   * Copies by address. {@code primary} is absent when every copy is lost.
   *
   * @param served false while calls that need it wait or fail, whatever copies it has
   * @param keysPerSecond over five recent seconds; absent unless one primary served all of them
   * @param away copies that were in sync, and are kept to catch up from
   * @param loading copies that are replaying their log, whatever their role
   * @param unreadable in-sync copies whose files are damaged
   */
  public record Shard(
      int shard,
      int epoch,
      boolean served,
      @Nullable Double keysPerSecond,
      @Nullable String primary,
      List<String> backups,
      List<String> building,
      List<String> away,
      List<String> loading,
      List<String> unreadable) {}

  /**
   * One table, counted over primaries.
   *
   * @param hotKeys those that requests have lately named most often, hottest first
   * @param skipped keys whose update was left out: for want of memory, or to keep a row finite
   * @param step the highest of its shards' steps, each the highest step number that was pushed to
   *     the shard, or the count of pushes that had none
   * @param syncGroup the id of the sync group that last pushed to the shard with that step, or 0
   * @param syncStep the group's step in which it did
   * @param changes grows with every write and eviction, and starts anew at a restore
   * @param fingerprint 16 hexadecimal digits that change with every write by a client. A restore
   *     brings back those of its checkpoint, in any cluster
   */
  public record Table(
      String name,
      int dim,
      List<Long> shape,
      String optimizer,
      List<HotKey> hotKeys,
      long rows,
      long bytes,
      long skipped,
      long evicted,
      long step,
      int syncGroup,
      long syncStep,
      long changes,
      String fingerprint,
      String namespace) {
    public Table {
      hotKeys = Objects.requireNonNullElse(hotKeys, List.of());
      namespace = Namespaces.orDefault(namespace);
    }
  }

  /** {@code key} is in decimal, as a string: many JSON readers round a number of 64 bits. */
  public record HotKey(String key, int shard, double perSecond) {}

  /** It is {@code partial} while no coordinator tells how far its ranks have come. */
  public record Group(
      String name,
      String mode,
      int size,
      boolean partial,
      List<Trainer> trainers,
      String namespace) {
    public Group {
      namespace = Namespaces.orDefault(namespace);
    }
  }

  /**
   * One rank.
   *
   * @param state "expected", "active", "finished" or "dropped"
   * @param lag steps behind the fastest active rank
   * @param discarded pushes that were too stale to apply
   * @param waitingShare of the last five to ten seconds, in which it waited for other ranks
   * @param awaitedShare of that time, in which the other ranks, on average, waited for it
   * @param slow whether it holds the others up
   */
  public record Trainer(
      int rank,
      String state,
      long step,
      long lag,
      long discarded,
      double waitingShare,
      double awaitedShare,
      boolean slow) {}

  /**
   * Something that happened to the cluster.
   *
   * @param alarming whether it was a loss or a fault
   */
  public record Event(long timeMillis, String text, boolean alarming) {}

  public record Checkpoint(String name, long timeMillis) {}
}
