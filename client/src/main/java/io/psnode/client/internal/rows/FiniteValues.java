package io.psnode.client.internal.rows;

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
    if (boundOf(values, count) < limit) {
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
  private static double boundOf(float[] values, int count) {
    if (count < 4 * SHARE_FLOATS) {
      return boundOf(values, 0, count);
    }
    return IntStream.rangeClosed(0, count / SHARE_FLOATS)
        .parallel()
        .map(share -> share * SHARE_FLOATS)
        .mapToDouble(from -> boundOf(values, from, from + Math.min(SHARE_FLOATS, count - from)))
        .reduce(0, Math::max);
  }

  /**
   * At least the largest magnitude, or NaN if there is one. The JIT makes vector instructions of a
   * maximum, but they are slow, so each serves the sum of four values.
   */
  private static float boundOf(float[] values, int from, int to) {
    int quarter = (to - from) / 4;
    float bound = 0;
    for (int i = from; i < from + quarter; i++) {
      float low = Math.abs(values[i]) + Math.abs(values[i + quarter]);
      float high = Math.abs(values[i + 2 * quarter]) + Math.abs(values[i + 3 * quarter]);
      bound = Math.max(bound, low + high);
    }
    for (int i = from + 4 * quarter; i < to; i++) {
      bound = Math.max(bound, Math.abs(values[i]));
    }
    return bound;
  }
}
