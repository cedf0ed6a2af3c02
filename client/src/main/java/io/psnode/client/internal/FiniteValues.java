package io.psnode.client.internal;

import io.psnode.api.internal.Section;
import java.util.stream.IntStream;

/** Finds values that must not be sent: NaN, infinity, and what would round to infinity. */
final class FiniteValues {
  private static final float FLOAT16_OVERFLOW = 65_520f;
  private static final float BFLOAT16_OVERFLOW = 0x1.FFp127f;
  private static final int SHARE_FLOATS = 1 << 18;

  private FiniteValues() {}

  /** The index of the first value among the first {@code count} that does not fit, or -1. */
  static int firstUnfit(float[] values, int count, int element) {
    float limit =
        switch (element) {
          case Section.FLOAT16 -> FLOAT16_OVERFLOW;
          case Section.BFLOAT16 -> BFLOAT16_OVERFLOW;
          default -> Float.POSITIVE_INFINITY;
        };
    if (element == Section.FLOAT32 && sumsAreFinite(values, count)) {
      return -1;
    }
    for (int i = 0; i < count; i++) {
      if (!(Math.abs(values[i]) < limit)) {
        return i;
      }
    }
    return -1;
  }

  /** Nothing is sent before all is checked, so a long array is checked on several cores. */
  private static boolean sumsAreFinite(float[] values, int count) {
    if (count < 2 * SHARE_FLOATS) {
      return sumIsFinite(values, 0, count);
    }
    return IntStream.rangeClosed(0, count / SHARE_FLOATS)
        .parallel()
        .map(share -> share * SHARE_FLOATS)
        .allMatch(from -> sumIsFinite(values, from, from + Math.min(SHARE_FLOATS, count - from)));
  }

  /**
   * One NaN or infinity spoils a sum. Four sums far apart wait neither for each other nor for the
   * same page of memory.
   */
  private static boolean sumIsFinite(float[] values, int from, int to) {
    int quarter = (to - from) / 16 * 4;
    float a = 0;
    float b = 0;
    float c = 0;
    float d = 0;
    for (int i = from; i < from + quarter - 3; i += 4) {
      a += sumOfFour(values, i);
      b += sumOfFour(values, i + quarter);
      c += sumOfFour(values, i + 2 * quarter);
      d += sumOfFour(values, i + 3 * quarter);
    }
    for (int i = from + 4 * quarter; i < to; i++) {
      a += values[i];
    }
    return Float.isFinite(a + b + c + d);
  }

  private static float sumOfFour(float[] values, int from) {
    return (values[from] + values[from + 1]) + (values[from + 2] + values[from + 3]);
  }
}
