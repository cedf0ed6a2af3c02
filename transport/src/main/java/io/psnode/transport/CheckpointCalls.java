package io.psnode.transport;

import io.psnode.api.internal.TableDef;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The methods of CALL frames about checkpoints, with their JSON. Blobs are Base64. */
public final class CheckpointCalls {
  /** {@link Save} to {@link Progress}. */
  public static final String SAVE = "checkpoint.save";

  /** {@link Restore} to {@link Progress}. */
  public static final String RESTORE = "checkpoint.restore";

  /**
   * {@link RestoreAs} to {@link Progress}. It is a method of its own, since a server that ignored
   * the new names would replace the live tables.
   */
  public static final String RESTORE_AS = "checkpoint.restore_as";

  /** {@link Calls.None} to {@link Listing}. */
  public static final String LIST = "checkpoint.list";

  /** {@link Name} to {@link Info}. */
  public static final String DESCRIBE = "checkpoint.describe";

  /** {@link Name} to {@link Calls.None}. */
  public static final String DELETE = "checkpoint.delete";

  /** {@link TableRequest} to {@link SavedTable}. */
  public static final String TABLE = "checkpoint.table";

  /** {@link KeysRequest} to {@link KeysPage}. */
  public static final String KEYS = "checkpoint.keys";

  public static final int MAX_BLOB_BYTES = 64 << 10;

  private CheckpointCalls() {}

  /**
   * Asks for a save, and again for its progress.
   *
   * @param requestId random and not 0; a repeat with the same id is the same job
   * @param tables absent or empty for all
   */
  public record Save(
      long requestId,
      @Nullable String name,
      @Nullable List<String> tables,
      boolean incremental,
      @Nullable String blob) {}

  /** Like {@link Save}. Without a name, it takes the latest checkpoint. */
  public record Restore(long requestId, @Nullable String name, @Nullable List<String> tables) {}

  /** Restores {@code tables} or, without any, those in {@code rename}, which gives new names. */
  public record RestoreAs(
      long requestId,
      @Nullable String name,
      @Nullable List<String> tables,
      Map<String, String> rename) {}

  /**
   * How far a job has come.
   *
   * @param checkpoint absent until a save or a restore is done
   */
  public record Progress(
      long version, long bytes, String awaited, @Nullable Info checkpoint, boolean done) {}

  /** Without a name, the latest checkpoint. */
  public record Name(@Nullable String name) {}

  /**
   * A published checkpoint.
   *
   * @param base the checkpoint that an incremental one builds on
   * @param groupSteps for each sync group, the step that comes next
   */
  public record Info(
      String name,
      long createdMillis,
      @Nullable String base,
      List<String> tables,
      long rows,
      long bytes,
      String blob,
      Map<String, Long> groupSteps) {}

  /** Oldest first, and without blobs. */
  public record Listing(List<Info> checkpoints) {}

  public record TableRequest(String name, String table) {}

  /**
   * Where a table stood in a checkpoint.
   *
   * @param clusterId of the cluster that saved it; empty if the checkpoint does not say
   * @param ticks how many changes each of the checkpoint's shards had made
   * @param fingerprint what {@code status} shows after a restore; absent if it does not say
   */
  public record SavedTable(
      String clusterId, TableDef table, List<Long> ticks, @Nullable String fingerprint) {}

  /**
   * Asks what one shard of a table held in a checkpoint.
   *
   * @param shard counted as in the checkpoint
   * @param cursor empty at first
   */
  public record KeysRequest(String name, String table, int shard, String cursor) {}

  /**
   * Changes to make to a map that starts empty: first the removals, then the additions.
   *
   * @param removed little-endian keys
   * @param added little-endian pairs of a key and a fingerprint of its weights
   * @param cursor empty at the end
   */
  public record KeysPage(int shards, int dim, String removed, String added, String cursor) {}
}
