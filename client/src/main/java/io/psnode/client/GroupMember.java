package io.psnode.client;

import io.psnode.api.PsException;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * One trainer's place in a group, for use by one thread at a time. A client can hold many.
 *
 * <pre>{@code
 * try (GroupMember me = ps.join(GroupSpec.sync("job").size(4), rank)) {
 *   while (me.step() < steps) {
 *     me.pull(Batch.create().pull(table, ids, rows));
 *     me.endStep(Batch.create().push(table, ids, gradientsOf(rows)));
 *   }
 *   me.finish();
 * }
 * }</pre>
 *
 * <p>The client renews the member's lease in the background, however long it computes. If the lease
 * does run out, calls throw {@link PsException.Dropped}, and the trainer may join again.
 */
public interface GroupMember extends AutoCloseable {
  int rank();

  /** The group's number of ranks, or 0 if it takes whoever comes. */
  int size();

  /** The number of the current step. A member that joins a running group starts where it is. */
  long step();

  /** Runs a batch of pulls for the current step, as soon as the group's mode lets it start. */
  void pull(Batch pulls);

  /**
   * Sends this step's pushes, if any, and moves to the next step. Pulls in the batch are for that
   * next step. In a sync group this returns once every rank's pushes are applied, and after a
   * timeout it may be called again with the same batch.
   */
  void endStep(Batch batch);

  /**
   * Starts {@link #endStep} and moves to the next step at once. In a sync or ssp group, the
   * member's next call first waits for this one.
   */
  CompletableFuture<Void> endStepAsync(Batch batch);

  /** Waits until every rank that has not finished has called this with the same name. */
  void barrier(String name);

  /**
   * Opens the group's queue that hands out splits {@code 0} to {@code splits - 1} in each epoch.
   *
   * @param source describes the data, so that members who disagree about it are refused
   */
  DataQueue queue(String name, String source, int splits, int epochs);

  /** How many of this member's pushes were discarded, wholly or in part, as too stale. */
  long discarded();

  /** The ranks that had been dropped, and not replaced, when this member last heard. */
  List<Integer> droppedRanks();

  /** Leaves the group with all work done. The others no longer wait for this rank. */
  void finish();

  /**
   * Leaves the group, unless it has finished, as if it had been dropped: its split goes to another
   * member, and a strict group waits for a replacement. Closing again does nothing.
   */
  @Override
  void close();
}
