package io.psnode.shards.checkpoint;

import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import java.util.List;

/**
 * Where checkpoints are kept, for all servers to see. Every method may block, may be called from
 * several threads, and fails with a refusal. A save is an <em>attempt</em>, of which nothing shows
 * until it is published.
 */
public interface CheckpointStore {
  CheckpointListing list();

  /** Whether the name is taken, by a checkpoint or by anything else. */
  boolean exists(String name);

  /** Whether there is a checkpoint of this name, sound or damaged. */
  default boolean has(String name) {
    return exists(name);
  }

  Manifest read(String name);

  /** Follows a checkpoint back to a full one, and checks that every file is there in full. */
  Chain chain(String name);

  /** Removes what earlier attempts left, so that none of them can be published any more. */
  void discardAttempts();

  /** Begins an attempt at the checkpoint of this name. */
  void create(long attempt, String name);

  SectionWriter write(long attempt, int shard);

  /** Gathers what each shard's writer left for the manifest. */
  List<Manifest.Part> collectParts(long attempt, int shardCount);

  /** Makes a finished checkpoint visible, in one step that survives a power cut. */
  void publish(long attempt, Manifest manifest);

  /** Removes a checkpoint, even if an increment builds on it. */
  void remove(String name);

  /** Removes every checkpoint, sound or not, and what attempts have left. */
  void clear();

  /** Removes what it can of an attempt; the next save tries again. */
  void discard(long attempt);

  /**
   * Removes automatic checkpoints but for the newest {@code keep}, the newest that holds each
   * table, and their bases. Those of picked tables, or of none, cannot push out one of a whole
   * model. Those with the {@code damaged} ids are neither counted nor removed, now or by a later
   * cluster.
   */
  void prune(int keep, List<Long> damaged);
}
