package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.format.Chain;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What the leader asks of one server. It repeats an order to hear how far the work is.
 *
 * @param namespace whose checkpoints and sync groups the order is about
 * @param attempt the token of the attempt; the order counts only while that is the current one
 * @param sequence numbers the orders of an attempt; a later one ends the work of an earlier
 * @param run of the worker that took the earlier orders, which a restart changes; 0 in the first
 * @param version of the cluster's state, which the server must have caught up with
 * @param shards of this server, that the order is about
 */
public record WorkOrder(
    Kind kind,
    String namespace,
    long attempt,
    int sequence,
    long run,
    long version,
    List<Integer> shards,
    @Nullable Save save,
    @Nullable Restore restore,
    @Nullable Clone cloning) {

  /** The first seven go to primaries, and the next four to all servers with a copy. */
  public enum Kind {
    /** Wait until the shards serve, and all their copies have the catalog of {@code version}. */
    PREPARE,
    /** Stop sync groups, and report their steps. */
    STOP_STEPS,
    /** Cut the shards at the agreed steps, and write their files. */
    WRITE,
    /** Read the checkpoint into the staged tables. */
    LOAD,
    /** Report what each shard's copy of a clone will take. */
    SIZE,
    /** Hold back the async writes of the table that is to be cloned, until each shard is cut. */
    HOLD_WRITES,
    /** Cut the shards at the agreed steps, and copy one table's rows into the staged table. */
    CLONE,
    /** Report the memory in use. */
    MEASURE,
    /** Set memory aside for the staged tables, and report as for {@link #MEASURE}. */
    RESERVE,
    /** Verify the checkpoint's files, and copy them into the data folder. */
    COPY,
    /** Sync the log, so that no power cut can take loaded rows away. */
    SYNC,
    /** Give up, and answer once the files are closed. */
    CANCEL
  }

  /**
   * The subject of a save.
   *
   * @param base the checkpoint that an increment builds on
   * @param steps the step to cut each sync group at, by its id
   * @param lastChance whether a group that cannot reach its step is saved as it is
   */
  public record Save(
      List<Integer> tableIds,
      @Nullable String base,
      Map<Integer, Long> steps,
      boolean lastChance) {}

  /**
   * The subject of a restore.
   *
   * @param savedIds of the wanted tables, in the checkpoint
   * @param stagedIds of the same tables in the cluster, once they are staged
   * @param replacedIds of the live tables that have their names
   * @param shardBytes what a copy of each shard needs for the wanted tables
   * @param inPlace whether the replaced tables are freed before the load
   */
  public record Restore(
      Source source,
      List<Integer> savedIds,
      List<Integer> stagedIds,
      List<Integer> replacedIds,
      List<Long> shardBytes,
      boolean inPlace) {}

  /**
   * The subject of a clone.
   *
   * @param target has the id of the staged table, once there is one
   * @param freshState whether the rows get a new optimizer's first state, in place of their own
   * @param shardBytes what a copy of each shard needs for the clone, once that is known
   * @param steps the step to cut each sync group at, by its id
   */
  public record Clone(
      TableDef source,
      TableDef target,
      boolean freshState,
      List<Long> shardBytes,
      Map<Integer, Long> steps) {}

  /**
   * The checkpoint that a restore reads.
   *
   * @param stagingId of the copies in the servers' data folders, if there are any
   */
  public record Source(String name, long checkpointId, long stagingId) {
    /** Refuses if the name now belongs to another checkpoint. It blocks. */
    public Chain in(CheckpointStore store) {
      Chain chain = store.chain(name);
      if (chain.last().id() != checkpointId) {
        throw ErrorCode.CONFLICT.refusal("checkpoint " + name + " was replaced during its restore");
      }
      return chain;
    }
  }
}
