package io.psnode.shards.checkpoint;

import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import java.util.List;
import java.util.Set;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * One server's own copies of a checkpoint's files. A restore that frees the old tables first loads
 * from these, so that it can finish whatever becomes of the shared store. Every method may block,
 * and fails with a refusal.
 */
public interface RestoreStaging {
  /** A finished copy, which has the files of these saved shards only. */
  record Staged(Chain chain, Set<Integer> savedShards) {}

  /** Starts a copy, or refuses with FULL unless the disk can take so many more bytes. */
  void create(long id, long bytes);

  SectionWriter write(long id, Manifest link, int savedShard);

  /** Returns once the copy would survive a power cut. */
  void finish(long id, List<Manifest> links, Set<Integer> savedShards);

  /** Null unless that copy was finished. */
  @Nullable Staged find(long id);

  void discard(LongPredicate ids);
}
