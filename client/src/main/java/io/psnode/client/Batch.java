package io.psnode.client;

import io.psnode.client.internal.Client;
import java.util.concurrent.CompletableFuture;

/**
 * Operations on any tables of one client, sent in one round trip to each server. Not thread-safe.
 *
 * <pre>{@code
 * Batch.create()
 *     .push(users, userIds, userGradients)
 *     .push(items, itemIds, itemGradients)
 *     .pull(users, nextUserIds, userRows)
 *     .run();
 * }</pre>
 *
 * <p>Writes come first and apply in their order. Pulls follow, and see those writes. Pushes to one
 * table at one rate and step count as one push, so a key takes one optimizer step however many
 * features hold it.
 *
 * <p>A batch keeps the arrays that it is given and reads them when it runs, so it can run again.
 * Leave them alone from then until the call ends: a resend reads them once more.
 */
public interface Batch {
  static Batch create() {
    return Client.newBatch();
  }

  /** Sets the learning rate of the pushes that follow, in place of their tables' own. */
  Batch lr(double lr);

  /** Sets the step number, from 1, of the pushes that follow, in place of each row's count. */
  Batch step(long step);

  Batch push(SparseTable table, long[] keys, float[] gradients);

  Batch push(DenseTensor tensor, float[] gradient);

  Batch assign(SparseTable table, long[] keys, float[] values);

  Batch assign(DenseTensor tensor, float[] values);

  Batch add(SparseTable table, long[] keys, float[] deltas);

  Batch add(DenseTensor tensor, float[] deltas);

  Batch delete(SparseTable table, long[] keys);

  Batch pull(SparseTable table, long[] keys, float[] into);

  Batch pull(SparseTable table, long[] keys, float[] into, Missing missing);

  /** Also sets {@code found[i]} to whether {@code keys[i]} has a row. */
  Batch pull(SparseTable table, long[] keys, float[] into, Missing missing, boolean[] found);

  Batch pull(DenseTensor tensor, float[] into);

  /** Returns once every copy has the writes and the pulls have filled their arrays. */
  void run();

  /**
   * Starts the batch. Bad input throws here, and other failures complete the future. This blocks
   * while the client has 1,024 asynchronous calls or 64 MiB of them open. Calls that are open at
   * the same time apply in any order, and cancelling a future does not stop its call.
   */
  CompletableFuture<Void> runAsync();
}
