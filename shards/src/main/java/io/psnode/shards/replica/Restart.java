package io.psnode.shards.replica;

/**
 * What the coordinator knows of an in-sync copy whose process has restarted.
 *
 * @param index the last operation that it found on its disk; or {@link #LOADING} or {@link
 *     #UNREADABLE}
 */
public record Restart(long node, Trust trust, long index) {
  public static final long LOADING = -1;
  public static final long UNREADABLE = -2;

  /** From the most to the least. */
  public enum Trust {
    /** It holds every acknowledged write. */
    INTACT,
    /** Its machine went down, or its log is cut short, so it may lack the last writes. */
    UNSYNCED,
    /** It is all that is left, and may be of any age. */
    STALE
  }

  public boolean loaded() {
    return index >= 0;
  }
}
