package io.psnode.client.internal;

import io.psnode.api.internal.Section;

/** Finds values that must not be sent: NaN, infinity, and what would round to infinity. */
final class FiniteValues {
  private static final float FLOAT16_OVERFLOW = 65_520f;
  private static final float BFLOAT16_OVERFLOW = 0x1.FFp127f;

  private FiniteValues() {}

  /** The index of the first value among the first {@code count} that does not fit, or -1. */
  static int firstUnfit(float[] values, int count, int element) {
    float limit =
        switch (element) {
          case Section.FLOAT16 -> FLOAT16_OVERFLOW;
          case Section.BFLOAT16 -> BFLOAT16_OVERFLOW;
          default -> Float.POSITIVE_INFINITY;
        };
    if (element == Section.FLOAT32 && sumIsFinite(values, count)) {
      return -1;
    }
    for (int i = 0; i < count; i++) {
      if (!(Math.abs(values[i]) < limit)) {
        return i;
      }
    }
    return -1;
  }

  /** One NaN or infinity spoils a sum, and independent sums run at the speed of memory. */
  private static boolean sumIsFinite(float[] values, int count) {
    float a = 0;
    float b = 0;
    float c = 0;
    float d = 0;
    int i = 0;
    for (; i < count - 7; i += 8) {
      a += values[i] + values[i + 1];
      b += values[i + 2] + values[i + 3];
      c += values[i + 4] + values[i + 5];
      d += values[i + 6] + values[i + 7];
    }
    for (; i < count; i++) {
      a += values[i];
    }
    return Float.isFinite(a + b + c + d);
  }
}
