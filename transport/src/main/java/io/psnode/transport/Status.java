package io.psnode.transport;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The answer to {@code status}, as the command prints it.
 *
 * @param waitingFor why the cluster is not ready; empty when it is
 * @param underReplicated shards with fewer in-sync copies than they should have
 * @param toleratesFailures how many members can die at once while training goes on
 * @param moving shards whose copies or primary are still on their way to another server
 */
public record Status(
    String clusterName,
    String clusterId,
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
    @Nullable String digest) {

  /**
   * One node.
   *
   * @param state "up", "unreachable" or "leaving"
   * @param rows in the shards that it is primary of
   * @param requests frames of rows since it started
   * @param rowsMoved keys in those frames
   * @param latencyMicros the time that those frames took, in all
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
      long latencyMicros) {}

  /** Copies by address. {@code primary} is absent when every copy is lost. */
  public record Shard(
      int shard,
      int epoch,
      @Nullable String primary,
      List<String> backups,
      List<String> building) {}

  /**
   * One table, counted over primaries.
   *
   * @param skipped keys whose update was left out: for want of memory, or to keep a row finite
   * @param step the highest of its shards' steps, each the highest step number that was pushed to
   *     the shard, or the count of pushes that had none
   * @param stepSum the sum of those steps, which a restore on as many shards keeps
   * @param changes grows with every write and eviction, and starts anew at a restore
   */
  public record Table(
      String name,
      int dim,
      List<Long> shape,
      String optimizer,
      long rows,
      long bytes,
      long skipped,
      long evicted,
      long step,
      long stepSum,
      long changes) {}

  public record Group(String name, String mode, int size, List<Trainer> trainers) {}

  /**
   * One rank.
   *
   * @param state "expected", "active", "finished" or "dropped"
   * @param lag steps behind the fastest active rank
   * @param discarded pushes that were too stale to apply
   */
  public record Trainer(int rank, String state, long step, long lag, long discarded) {}

  /**
   * Something that happened to the cluster.
   *
   * @param alarming whether it was a loss or a fault
   */
  public record Event(long timeMillis, String text, boolean alarming) {}

  public record Checkpoint(String name, long timeMillis) {}
}
