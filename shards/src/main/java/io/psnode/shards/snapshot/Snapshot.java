package io.psnode.shards.snapshot;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A shard as it was at one instant, handed out in chunks while writes go on. Every row comes once:
 * from {@link #next} if nothing has touched it, else from {@link #drainPreserved}. Use it only
 * where its {@code RowStore} may be used.
 */
public interface Snapshot extends AutoCloseable {
  /** About 256 KiB of untouched rows, or null at the end. */
  byte @Nullable [] next();

  /**
   * At first, the tables and their counters. Later, the old values of rows that were overwritten or
   * deleted since the last call and had not been handed out.
   */
  List<byte[]> drainPreserved();

  /** Takes back a chunk that nothing will read again, so that a move can reuse its array. */
  default void recycle(byte[] chunk) {}

  @Override
  void close();
}
