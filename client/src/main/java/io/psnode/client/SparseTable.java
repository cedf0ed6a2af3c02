package io.psnode.client;

import io.psnode.api.TableSpec;
import java.io.Serializable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Rows of {@code dim} floats, keyed by any {@code long}. Thread-safe. Values are flat: the row of
 * {@code keys[i]} starts at {@code i * dim}, and an array of any other length is refused.
 *
 * <p>A write returns once every copy has applied it, exactly once. Each method is short for a
 * {@link Batch} of one operation, which states the rules for asynchronous calls.
 *
 * <p>A serialized table holds the cluster's address and no token. The tables that one JVM
 * deserializes share a connection, which opens at their first call.
 */
public interface SparseTable extends Serializable {
  /** The table as it was stored when this handle was opened. */
  TableSpec spec();

  String name();

  int dim();

  /** The rows of {@code keys}, in their order. Keys may repeat. */
  default float[] pull(long[] keys) {
    return pull(keys, Missing.INITIAL);
  }

  float[] pull(long[] keys, Missing missing);

  default void pull(long[] keys, float[] into) {
    Batch.create().pull(this, keys, into).run();
  }

  /** Also sets {@code found[i]} to whether {@code keys[i]} has a row. */
  default void pull(long[] keys, float[] into, Missing missing, boolean[] found) {
    Batch.create().pull(this, keys, into, missing, found).run();
  }

  CompletableFuture<float[]> pullAsync(long[] keys);

  /** Takes one optimizer step for each key, with the sum of its gradients in input order. */
  default void push(long[] keys, float[] gradients) {
    Batch.create().push(this, keys, gradients).run();
  }

  /** Pushes at the learning rate {@code lr} in place of the table's. */
  default void push(long[] keys, float[] gradients, double lr) {
    Batch.create().lr(lr).push(this, keys, gradients).run();
  }

  /** Also gives the step number, from 1, in place of each row's own count. */
  default void push(long[] keys, float[] gradients, double lr, long step) {
    Batch.create().lr(lr).step(step).push(this, keys, gradients).run();
  }

  default CompletableFuture<Void> pushAsync(long[] keys, float[] gradients) {
    return Batch.create().push(this, keys, gradients).runAsync();
  }

  /** Sets rows. Of a key that repeats, the last row counts. */
  default void assign(long[] keys, float[] values) {
    Batch.create().assign(this, keys, values).run();
  }

  /** Adds to rows, past the optimizer. */
  default void add(long[] keys, float[] deltas) {
    Batch.create().add(this, keys, deltas).run();
  }

  /** Removes rows with their optimizer state. */
  default void delete(long[] keys) {
    Batch.create().delete(this, keys).run();
  }

  /**
   * Every row, in no particular order, fetched page by page as the caller iterates. This is no
   * snapshot: rows that are created or deleted meanwhile may or may not appear.
   */
  Iterable<Rows> scan();

  /**
   * What has changed since a {@link Change#cursor}, as current rows and deletions. With null, or a
   * cursor that is too old or from before a restore, it starts from a snapshot. The changes are
   * fetched as the caller iterates, and end with one that has caught up; ask again from its cursor
   * to follow.
   */
  Iterable<Change> changes(@Nullable String since);

  /**
   * The {@code k} rows that score highest against {@code vector}, or all if there are fewer. The
   * search is exact. Only a replica does it: connect to one, and not to its cluster.
   *
   * @param k from 1 to 10,000
   */
  Neighbors nearest(float[] vector, int k, Metric metric);
}
