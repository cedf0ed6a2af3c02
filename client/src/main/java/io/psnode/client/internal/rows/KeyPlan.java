package io.psnode.client.internal.rows;

import io.psnode.api.internal.Keys;
import java.util.Arrays;

/**
 * The distinct keys of one operation, sorted by shard, and where each came from. Its arrays are
 * reused from call to call, so they may be longer than their contents.
 */
final class KeyPlan {
  /** The top bits of a key times this are a hash that costs one multiplication. */
  private static final long FIBONACCI = 0x9E3779B97F4A7C15L;

  /** Shard s has the positions from {@code starts[s]} up to {@code starts[s + 1]}. */
  int[] starts = new int[0];

  /** By position: the key. */
  long[] keys = new long[0];

  /** By position: the index of the key's first row, or {@code ~n} for row n of {@link #sums}. */
  int[] rows = new int[0];

  /** The summed values of keys that repeat. */
  float[] sums = new float[0];

  private int sumCount;

  /** Pairs: the index of a repeated key, and that key's position. In input order for each key. */
  private int[] repeats = new int[0];

  private int repeatCount;

  /** By index: the key's shard. */
  private short[] shardOf = new short[0];

  /** The last input. Its count is -1 once a write has changed {@link #rows}. */
  private long[] sorted = new long[0];

  private int sortedCount = -1;

  /** A hash set of positions plus one. Those of earlier shards count as free slots. */
  private int[] seen = new int[0];

  /** Repeats are looked for shard by shard, so that the set of keys fits the first-level cache. */
  void sort(long[] input, int shards) {
    if (isPlanOf(input, shards)) {
      return;
    }
    sortedCount = -1;
    reset(input.length, shards);
    System.arraycopy(input, 0, sorted, 0, input.length);
    count(input, shards);
    int longest = 0;
    for (int shard = 0; shard < shards; shard++) {
      longest = Math.max(longest, starts[shard + 2]);
      starts[shard + 2] += starts[shard + 1];
    }
    scatter(input);
    int mask = clearSeen(longest) - 1;
    for (int shard = 0, from = 0; shard < shards; shard++) {
      int to = starts[shard + 1];
      starts[shard + 1] = dropRepeats(from, to, starts[shard], mask);
      from = to;
    }
    sortedCount = input.length;
  }

  /** A quick guess at whether this is the plan of these keys. */
  boolean resembles(long[] input) {
    int last = input.length - 1;
    return sortedCount == input.length
        && last >= 0
        && sorted[0] == input[0]
        && sorted[last] == input[last];
  }

  /** A push mostly names the keys of the pull before it, and then its plan is ready. */
  private boolean isPlanOf(long[] input, int shards) {
    return sortedCount == input.length
        && starts.length == shards + 2
        && Arrays.equals(input, 0, sortedCount, sorted, 0, sortedCount);
  }

  /**
   * The first pass of a counting sort. Shard s is counted in {@code starts[s + 2]}. After the
   * prefix sum, {@link #scatter} advances {@code starts[s + 1]} to the start of the next shard.
   */
  private void count(long[] input, int shards) {
    short[] shardOf = this.shardOf;
    int[] starts = this.starts;
    for (int i = 0; i < input.length; i++) {
      int shard = Keys.shardOf(input[i], shards);
      shardOf[i] = (short) shard;
      starts[shard + 2]++;
    }
  }

  private void scatter(long[] input) {
    short[] shardOf = this.shardOf;
    int[] starts = this.starts;
    long[] keys = this.keys;
    int[] rows = this.rows;
    for (int i = 0; i < input.length; i++) {
      int position = starts[shardOf[i] + 1]++;
      keys[position] = input[i];
      rows[position] = i;
    }
  }

  /** Moves one shard's distinct keys down to {@code start}, and returns where they end. */
  private int dropRepeats(int from, int to, int start, int mask) {
    int[] seen = this.seen;
    long[] keys = this.keys;
    int[] rows = this.rows;
    int shift = Long.numberOfLeadingZeros(mask);
    int end = start;
    for (int position = from; position < to; position++) {
      long key = keys[position];
      int slot = (int) ((key * FIBONACCI) >>> shift);
      int earlier = seen[slot];
      while (earlier > start && keys[earlier - 1] != key) {
        slot = (slot + 1) & mask;
        earlier = seen[slot];
      }
      if (earlier > start) {
        addRepeat(rows[position], earlier - 1);
      } else {
        if (end < position) {
          keys[end] = key;
          rows[end] = rows[position];
        }
        seen[slot] = ++end;
      }
    }
    return end;
  }

  /**
   * Empties the hash set, and returns its size. A mostly empty set has few collisions, and so few
   * mispredicted branches. For many keys it is filled more, to stay in the cache.
   */
  private int clearSeen(int keyCount) {
    int slots = Integer.highestOneBit(keyCount | 1) * (keyCount < 1 << 10 ? 16 : 4);
    if (seen.length < slots) {
      seen = new int[slots];
    } else {
      Arrays.fill(seen, 0, slots, 0);
    }
    return slots;
  }

  private void reset(int count, int shards) {
    if (keys.length < count) {
      int room = count + count / 8;
      keys = new long[room];
      sorted = new long[room];
      rows = new int[room];
      shardOf = new short[room];
    }
    if (starts.length == shards + 2) {
      Arrays.fill(starts, 0);
    } else {
      starts = new int[shards + 2];
    }
    repeatCount = 0;
    sumCount = 0;
  }

  private void addRepeat(int index, int position) {
    if (2 * repeatCount == repeats.length) {
      repeats = Arrays.copyOf(repeats, Math.max(64, 2 * repeats.length));
    }
    repeats[2 * repeatCount] = index;
    repeats[2 * repeatCount + 1] = position;
    repeatCount++;
  }

  /** Sums the rows of repeated keys in input order, and returns how many floats of sums it used. */
  int sumRepeats(float[] values, int width) {
    for (int r = 0; r < repeatCount; r++) {
      int position = repeats[2 * r + 1];
      int first = rows[position];
      if (first >= 0) {
        if (sums.length < (sumCount + 1) * width) {
          sums = Arrays.copyOf(sums, (int) Math.min(values.length, 2L * (sumCount + 1) * width));
        }
        System.arraycopy(values, first * width, sums, sumCount * width, width);
        rows[position] = ~sumCount++;
        sortedCount = -1;
      }
      int to = ~rows[position] * width;
      int from = repeats[2 * r] * width;
      for (int column = 0; column < width; column++) {
        sums[to + column] += values[from + column];
      }
    }
    return sumCount * width;
  }

  /** The key whose values were summed into row {@code n} of the sums. */
  long keyOfSum(int n) {
    int position = 0;
    while (rows[position] != ~n) {
      position++;
    }
    return keys[position];
  }

  void keepLastRepeats() {
    for (int r = 0; r < repeatCount; r++) {
      rows[repeats[2 * r + 1]] = repeats[2 * r];
      sortedCount = -1;
    }
  }

  /** Copies what a pull wrote for each key's first appearance to its others. */
  void copyToRepeats(Object array, int width) {
    for (int r = 0; r < repeatCount; r++) {
      System.arraycopy(
          array, rows[repeats[2 * r + 1]] * width, array, repeats[2 * r] * width, width);
    }
  }

  long footprintBytes() {
    return 22L * keys.length
        + 4L * ((long) seen.length + repeats.length + sums.length + starts.length);
  }
}
