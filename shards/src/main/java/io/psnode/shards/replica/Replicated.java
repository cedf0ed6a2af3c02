package io.psnode.shards.replica;

import io.psnode.shards.snapshot.Snapshot;

/** The state that a replica keeps identical on every copy. */
public interface Replicated {
  /** Repeats what the primary did. Throws a refusal, having changed nothing, if it has no room. */
  void apply(byte[] operation);

  Snapshot snapshot();

  /** Takes a chunk of another copy's snapshot. Operations may come between chunks. */
  void install(byte[] chunk);

  /**
   * Runs calls of {@link #apply} and {@link #install} that must not be refused for memory. Shards
   * replay their logs at different paces, so together they may briefly need more than they ever
   * did.
   */
  void beyondBudget(Runnable replay);

  /** Forgets everything, and frees its memory. */
  void clear();

  /** Whether this server has no room for new rows. */
  boolean full();
}
