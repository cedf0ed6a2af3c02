package io.psnode.launcher.bench;

import io.psnode.api.internal.Keys;
import java.util.SplittableRandom;

/** Seeded keys and gradients. */
final class BenchData {
  private BenchData() {}

  /** Keys look like hashed ids, as they do in real tables. */
  static long keyOf(long row) {
    return Keys.hash(~row);
  }

  /** Batches of distinct keys, each drawn uniformly from a filled table. */
  static long[][] uniformBatches(int batches, int keys, int rows) {
    SplittableRandom random = new SplittableRandom(1);
    long[][] all = new long[batches][];
    for (int i = 0; i < batches; i++) {
      all[i] = random.ints(0, rows).distinct().limit(keys).mapToLong(BenchData::keyOf).toArray();
    }
    return all;
  }

  static float[] gradients(int floats) {
    SplittableRandom random = new SplittableRandom(2);
    float[] values = new float[floats];
    for (int i = 0; i < floats; i++) {
      values[i] = random.nextFloat() - 0.5f;
    }
    return values;
  }
}
