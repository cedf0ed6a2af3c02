package io.psnode.shards.index;

/** A pass over an index in hash order, a stage at a time. The index may change between stages. */
public final class IndexWalk {
  public final long[] entries = new long[Scratch.STAGE_KEYS];

  private final RowIndex index;
  private long nextHash;
  private boolean ended;

  public IndexWalk(RowIndex index, long firstHash) {
    this.index = index;
    this.nextHash = firstHash;
  }

  public int next() {
    return next(entries.length);
  }

  /** Puts up to {@code max} more entries in {@link #entries}; 0 means the end. */
  public int next(int max) {
    if (ended) {
      return 0;
    }
    int count = index.list(nextHash, entries, max);
    if (count > 0) {
      nextHash = Entry.hash(entries[count - 1]) + 1;
    }
    ended = count < max || !index.covers(nextHash) || nextHash == 0;
    return count;
  }

  public boolean ended() {
    return ended;
  }

  public long nextHash() {
    return nextHash;
  }

  public boolean hasPassed(long hash) {
    return ended || Long.compareUnsigned(hash, nextHash) < 0;
  }
}
