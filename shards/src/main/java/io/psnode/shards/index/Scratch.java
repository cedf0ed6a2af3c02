package io.psnode.shards.index;

import io.psnode.api.internal.Limits;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.RowBatch;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** The working arrays of one thread, shared by all the shards that it runs. */
public final class Scratch {
  /** How many keys go through each stage together: enough to overlap misses, within the cache. */
  public static final int STAGE_KEYS = RowBatch.MAX_ROWS;

  /** A search ends in rounds of few keys, which overlap few misses, so it takes more at once. */
  public static final int SEARCH_KEYS = 4 * STAGE_KEYS;

  /** A stage's arrays should fit the first-level cache together. */
  private static final int STAGE_FLOATS = 2_048;

  private static final int LINE = Memory.LINE_BYTES;
  private static final int KEPT_KEYS = 1 << 15;
  private static final ThreadLocal<Scratch> OF_THREAD = ThreadLocal.withInitial(Scratch::new);

  public final RowBatch batch = new RowBatch();

  /** Values of one stage as they travel in 16 bits. */
  public final short[] halves = new short[Limits.MAX_DIM];

  /** Gradients of one stage at a fixed address, for those that did not arrive so. */
  public final ByteBuffer nativeGradients = ByteBuffer.allocateDirect(Float.BYTES * Limits.MAX_DIM);

  /** The addresses of the rows of one stage or search; 0 for an absent row. */
  public final long[] rows = new long[SEARCH_KEYS];

  /** For each key of a write, or of one search of a read: its hash, and its entry or 0. */
  public long[] hashes = new long[SEARCH_KEYS];

  public long[] entries = new long[SEARCH_KEYS];

  /** The positions of the keys of one search whose entries are not found yet. */
  final int[] unresolved = new int[SEARCH_KEYS];

  /** Receives the sum of loads that exist only to fetch cache lines, so that they are kept. */
  long sink;

  /** An open-addressed set of positions in {@link #hashes}, plus one. */
  private int[] seen = new int[4 * STAGE_KEYS];

  private int seenMask;

  public static Scratch get() {
    return OF_THREAD.get();
  }

  /** How many rows of this many floats go through the {@link #batch} together. */
  public static int stageRows(int width) {
    return Math.max(1, Math.min(STAGE_KEYS, STAGE_FLOATS / width));
  }

  public void reserveKeys(int count) {
    if (count > hashes.length) {
      hashes = Arrays.copyOf(hashes, Math.max(count, 2 * hashes.length));
      entries = new long[hashes.length];
    }
  }

  /** Lets go of arrays that only an unusually large write needed. */
  public void shrink() {
    if (hashes.length > KEPT_KEYS) {
      hashes = new long[KEPT_KEYS];
      entries = new long[KEPT_KEYS];
      seen = new int[4 * STAGE_KEYS];
    }
  }

  /** Makes a set of these hashes. Returns the position of one that repeats, or -1. */
  public int collect(int from, int to) {
    int count = to - from;
    // A nearly empty set has few collisions to mispredict; a large one must fit the cache.
    int size = Integer.highestOneBit(count | 1) * (count < 2_048 ? 16 : 4);
    if (size > seen.length) {
      seen = new int[size];
    }
    int[] set = seen;
    int mask = size - 1;
    seenMask = mask;
    Arrays.fill(set, 0, size, 0);
    for (int i = from; i < to; i++) {
      int slot = (int) hashes[i] & mask;
      for (; set[slot] != 0; slot = (slot + 1) & mask) {
        if (hashes[set[slot] - 1] == hashes[i]) {
          return i;
        }
      }
      set[slot] = i + 1;
    }
    return -1;
  }

  /** Whether the last {@link #collect} saw this hash. */
  public boolean collected(long hash) {
    for (int slot = (int) hash & seenMask; seen[slot] != 0; slot = (slot + 1) & seenMask) {
      if (hashes[seen[slot] - 1] == hash) {
        return true;
      }
    }
    return false;
  }

  /**
   * Fetches the first {@code bytes} of each row; the processor follows long rows by itself. The
   * shorter a loop's body, the more misses are in flight, so no loop fetches over four lines.
   */
  public void touchRows(int count, int bytes) {
    int last = Math.min(bytes, 8 * LINE) - Integer.BYTES;
    if (last < 2 * LINE) {
      sink = touchTwo(rows, count, last);
    } else if (last < 4 * LINE) {
      sink = touchFour(rows, count, 0, last);
    } else {
      sink = touchFour(rows, count, 0, 3 * LINE);
      sink += touchFour(rows, count, last - 3 * LINE, 3 * LINE);
    }
  }

  private static int touchTwo(long[] rows, int count, int last) {
    int sum = 0;
    for (int i = 0; i < count; i++) {
      long row = rows[i];
      if (row != 0) {
        sum += Memory.getInt(row) + Memory.getInt(row + last);
      }
    }
    return sum;
  }

  private static int touchFour(long[] rows, int count, int skip, int last) {
    int sum = 0;
    for (int i = 0; i < count; i++) {
      long row = rows[i];
      if (row != 0) {
        long first = row + skip;
        sum +=
            Memory.getInt(first)
                + Memory.getInt(first + LINE)
                + Memory.getInt(first + 2 * LINE)
                + Memory.getInt(first + last);
      }
    }
    return sum;
  }
}
