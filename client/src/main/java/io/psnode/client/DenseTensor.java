package io.psnode.client;

import io.psnode.api.TableSpec;
import java.io.Serializable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A tensor that is pulled and pushed whole, flattened in row-major order. Thread-safe, and
 * serializable like a {@link SparseTable}. It is spread over all shards, so a pull that overlaps a
 * write can see that write in some blocks and not in others.
 */
public interface DenseTensor extends Serializable {
  /** The tensor as it was stored when this handle was opened. */
  TableSpec spec();

  String name();

  /** The number of floats, which is the length of every array here. */
  int size();

  default float[] pull() {
    float[] values = new float[size()];
    pull(values);
    return values;
  }

  default void pull(float[] into) {
    Batch.create().pull(this, into).run();
  }

  default CompletableFuture<float[]> pullAsync() {
    float[] values = new float[size()];
    return Batch.create().pull(this, values).runAsync().thenApply(done -> values);
  }

  /** Takes one optimizer step. */
  default void push(float[] gradient) {
    Batch.create().push(this, gradient).run();
  }

  /** Pushes at the learning rate {@code lr} in place of the tensor's. */
  default void push(float[] gradient, double lr) {
    Batch.create().lr(lr).push(this, gradient).run();
  }

  /** Also gives the step number, from 1, in place of the tensor's own count. */
  default void push(float[] gradient, double lr, long step) {
    Batch.create().lr(lr).step(step).push(this, gradient).run();
  }

  default CompletableFuture<Void> pushAsync(float[] gradient) {
    return Batch.create().push(this, gradient).runAsync();
  }

  default void assign(float[] values) {
    Batch.create().assign(this, values).run();
  }

  /** Adds to the values, past the optimizer. */
  default void add(float[] deltas) {
    Batch.create().add(this, deltas).run();
  }

  /**
   * What has changed since a {@link Change#cursor}, as current blocks. With null, or a cursor that
   * is too old or from before a restore, it starts from a snapshot. The changes are fetched as the
   * caller iterates, and end with one that has caught up; ask again from its cursor to follow.
   */
  Iterable<Change> changes(@Nullable String since);
}
