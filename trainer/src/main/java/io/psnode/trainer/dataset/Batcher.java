package io.psnode.trainer.dataset;

import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.source.BadInput;
import java.util.Arrays;

/** Gathers rows into batches and numbers their distinct keys. Not thread-safe. */
public final class Batcher {
  private static final long GOLDEN_RATIO = 0x9E3779B97F4A7C15L;
  private static final int MAX_ENTRIES = 1 << 26;

  /** Open addressing: 0 is free, anything else is a slot plus one. */
  private int[] index = new int[0];

  private long[] distinct = new long[0];

  /** The batch of rows {@code order[from]} to {@code order[to - 1]}. */
  public MiniBatch gather(ParsedRows rows, int[] order, int from, int to) {
    int[] starts = new int[to - from + 1];
    float[] labels = new float[to - from];
    float[] weights = new float[to - from];
    for (int i = 0; i < labels.length; i++) {
      int row = order[from + i];
      starts[i + 1] = starts[i] + rows.end(row) - rows.start(row);
      labels[i] = rows.label(row);
      weights[i] = rows.weight(row);
    }
    int entries = starts[labels.length];
    int bits = resetIndex(entries);
    int mask = (1 << bits) - 1;
    int[] slots = new int[entries];
    float[] values = new float[entries];
    int keys = 0;
    int entry = 0;
    for (int i = from; i < to; i++) {
      for (int at = rows.start(order[i]), end = rows.end(order[i]); at < end; at++) {
        long key = rows.key(at);
        int place = (int) ((key * GOLDEN_RATIO) >>> (Long.SIZE - bits));
        while (index[place] != 0 && distinct[index[place] - 1] != key) {
          place = (place + 1) & mask;
        }
        if (index[place] == 0) {
          distinct[keys++] = key;
          index[place] = keys;
        }
        slots[entry] = index[place] - 1;
        values[entry++] = rows.value(at);
      }
    }
    return new MiniBatch(Arrays.copyOf(distinct, keys), starts, slots, values, labels, weights);
  }

  private int resetIndex(int entries) {
    if (entries > MAX_ENTRIES) {
      throw BadInput.of("a batch holds more than " + MAX_ENTRIES + " features; lower --batch");
    }
    int bits = Integer.SIZE - Integer.numberOfLeadingZeros(entries) + 1;
    if (index.length < 1 << bits) {
      index = new int[1 << bits];
      distinct = new long[index.length / 2];
    }
    Arrays.fill(index, 0, 1 << bits, 0);
    return bits;
  }
}
