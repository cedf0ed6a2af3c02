package io.psnode.client.internal;

import io.psnode.api.internal.Keys;
import java.util.Arrays;

/**
 * The distinct keys of one operation, sorted by shard, and where each came from. Its arrays are
 * reused from call to call, so they may be longer than their contents.
 */
final class KeyPlan {
  /** Shard s has the positions from {@code starts[s]} up to {@code starts[s + 1]}. */
  int[] starts = new int[0];

  /** By position: the key. */
  long[] keys = new long[0];

  /** By position: the index of the key's first row, or {@code ~n} for row n of {@link #sums}. */
  int[] rows = new int[0];

  /** The summed values of keys that repeat. */
  float[] sums = new float[0];

  private int sumCount;

  /** Pairs, in input order: the index of a repeated key, and that of its first appearance. */
  private int[] repeats = new int[0];

  private int repeatCount;

  /** By index: the key's shard, later its position; -1 for a repeat. */
  private int[] places = new int[0];

  /** The last input. Its count is -1 once a write has changed {@link #rows}. */
  private long[] sorted = new long[0];

  private int sortedCount = -1;

  /** A hash set of indexes plus one. */
  private int[] seen = new int[0];

  /** Hashes each key once, to find both its shard and an earlier appearance. */
  void sort(long[] input, int shards) {
    if (isPlanOf(input, shards)) {
      return;
    }
    sortedCount = -1;
    int slots = reset(input.length, shards);
    int[] seen = this.seen;
    int[] places = this.places;
    int[] starts = this.starts;
    for (int i = 0; i < input.length; i++) {
      long key = input[i];
      long hash = Keys.hash(key);
      int slot = (int) hash & (slots - 1);
      int earlier = seen[slot];
      while (earlier != 0 && input[earlier - 1] != key) {
        slot = (slot + 1) & (slots - 1);
        earlier = seen[slot];
      }
      if (earlier == 0) {
        seen[slot] = i + 1;
        int shard = Keys.shardOfHash(hash, shards);
        places[i] = shard;
        starts[shard + 2]++;
      } else {
        places[i] = -1;
        addRepeat(i, earlier - 1);
      }
    }
    scatter(input, shards);
    System.arraycopy(input, 0, sorted, 0, input.length);
    sortedCount = input.length;
  }

  /** A push mostly names the keys of the pull before it, and then its plan is ready. */
  private boolean isPlanOf(long[] input, int shards) {
    return sortedCount == input.length
        && starts.length == shards + 2
        && Arrays.equals(input, 0, sortedCount, sorted, 0, sortedCount);
  }

  /** A counting sort. Counts sit two places up, so that the cursors end as the starts. */
  private void scatter(long[] input, int shards) {
    int[] starts = this.starts;
    for (int shard = 0; shard < shards; shard++) {
      starts[shard + 2] += starts[shard + 1];
    }
    for (int i = 0; i < input.length; i++) {
      int shard = places[i];
      if (shard >= 0) {
        int position = starts[shard + 1]++;
        keys[position] = input[i];
        rows[position] = i;
        places[i] = position;
      }
    }
  }

  private int reset(int count, int shards) {
    // A sparse set mispredicts few branches, as long as it fits the cache.
    int slots = Integer.highestOneBit(Math.max(1, count - 1)) * (count <= 1 << 14 ? 8 : 4);
    if (seen.length < slots) {
      seen = new int[slots];
    } else {
      Arrays.fill(seen, 0, slots, 0);
    }
    if (keys.length < count) {
      int room = count + count / 8;
      keys = new long[room];
      sorted = new long[room];
      rows = new int[room];
      places = new int[room];
    }
    if (starts.length == shards + 2) {
      Arrays.fill(starts, 0);
    } else {
      starts = new int[shards + 2];
    }
    repeatCount = 0;
    sumCount = 0;
    return slots;
  }

  private void addRepeat(int index, int first) {
    if (2 * repeatCount == repeats.length) {
      repeats = Arrays.copyOf(repeats, Math.max(64, 2 * repeats.length));
    }
    repeats[2 * repeatCount] = index;
    repeats[2 * repeatCount + 1] = first;
    repeatCount++;
  }

  /** Sums the rows of repeated keys in input order, and returns how many floats of sums it used. */
  int sumRepeats(float[] values, int width) {
    for (int r = 0; r < repeatCount; r++) {
      int first = repeats[2 * r + 1];
      int position = places[first];
      if (rows[position] >= 0) {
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
      rows[places[repeats[2 * r + 1]]] = repeats[2 * r];
      sortedCount = -1;
    }
  }

  /** Copies what a pull wrote for each key's first appearance to its others. */
  void copyToRepeats(Object array, int width) {
    for (int r = 0; r < repeatCount; r++) {
      System.arraycopy(array, repeats[2 * r + 1] * width, array, repeats[2 * r] * width, width);
    }
  }

  long footprintBytes() {
    return 24L * keys.length
        + 4L * ((long) seen.length + repeats.length + sums.length + starts.length);
  }
}
