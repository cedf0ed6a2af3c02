package io.psnode.shards.table;

/**
 * One shard's part in a table's {@code max_rows}. Shards do not tell each other their sizes, since
 * what is evicted must not depend on timing. Keys fall unevenly, so a shard above its equal share
 * does not yet show that the table is above its limit. The limit counts as reached only once a
 * shard is further above than chance explains. From then on it keeps exactly its share, until
 * deletions or expiry take it below.
 */
public final class RowLimit {
  /** Chance takes fewer than one shard in a million this many standard deviations above. */
  private static final int DEVIATIONS = 5;

  private final long share;
  private final long margin;
  private boolean reached;

  RowLimit(long maxRows, int shard, int shardCount) {
    if (maxRows == 0) {
      share = Long.MAX_VALUE;
      margin = 0;
    } else {
      share = maxRows / shardCount + (shard < maxRows % shardCount ? 1 : 0);
      double deviation = Math.sqrt(share * (1 - 1.0 / shardCount));
      margin = shardCount == 1 ? 0 : (long) (DEVIATIONS * (deviation + 1));
    }
  }

  /** A higher limit has yet to be reached. */
  void inherit(RowLimit before) {
    reached = before.reached && share <= before.share;
  }

  public boolean reached() {
    return reached;
  }

  /** The primary decides this, as a copy that is still being built does not know the size. */
  public void reached(boolean now) {
    reached = now;
  }

  /** What {@link #reached} should say of a shard with so many rows. */
  public boolean isReachedBy(long rows) {
    return reached ? rows >= share : rows - share > margin;
  }

  /** How many rows the shard may hold above its share before the limit counts as reached. */
  public long margin() {
    return margin;
  }

  long surplus(long rows) {
    return reached ? Math.max(0, rows - share) : 0;
  }
}
