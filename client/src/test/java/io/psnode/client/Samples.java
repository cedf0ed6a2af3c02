package io.psnode.client;

import java.util.Arrays;
import java.util.stream.LongStream;

/** Arrays for tests. */
final class Samples {
  private Samples() {}

  static long[] keys(int count) {
    return LongStream.range(0, count).toArray();
  }

  static float[] filled(int count, float value) {
    float[] values = new float[count];
    Arrays.fill(values, value);
    return values;
  }

  static float[] counting(int count) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = i;
    }
    return values;
  }
}
