package io.psnode.shards.replica;

import io.psnode.shards.snapshot.Snapshot;

/** The state that a replica keeps identical on every copy. */
public interface Replicated {
  /** Repeats what the primary did. Throws, having changed nothing, if it cannot. */
  void apply(byte[] operation);

  Snapshot snapshot();

  /** Takes a chunk of another copy's snapshot. Operations may come between chunks. */
  void install(byte[] chunk);

  /** Forgets everything, and frees its memory. */
  void clear();

  /** Whether this server has no room for new rows. */
  boolean full();
}
