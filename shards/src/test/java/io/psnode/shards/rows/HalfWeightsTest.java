package io.psnode.shards.rows;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import java.util.SplittableRandom;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HalfWeightsTest {
  private static final int DRAWS = 1 << 16;

  private static float rounded(int element, float value, int draw) {
    return HalfFloats.widen(
        element,
        element == Section.BFLOAT16
            ? HalfWeights.toBfloat16(value, draw)
            : HalfWeights.toFloat16(value, draw));
  }

  @ParameterizedTest
  @ValueSource(ints = {Section.BFLOAT16, Section.FLOAT16})
  void aValueGoesToOneOfItsTwoNeighborsAndIsRightOnAverage(int element) {
    SplittableRandom random = new SplittableRandom(element);
    for (int exponent = -30; exponent <= 15; exponent++) {
      float value = Math.scalb(random.nextFloat(-1.9f, 1.9f), exponent);
      float near = rounded(element, value, 0);
      float far = rounded(element, value, DRAWS - 1);
      assertThat(HalfFloats.narrow(element, far) - HalfFloats.narrow(element, near))
          .isBetween(0, 1);
      double sum = 0;
      for (int draw = 0; draw < DRAWS; draw++) {
        sum += rounded(element, value, draw);
      }
      assertThat(sum / DRAWS).isCloseTo(value, within((double) Math.abs(far - near) / DRAWS));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {Section.BFLOAT16, Section.FLOAT16})
  void noDrawChangesAValueThatFits(int element) {
    for (int bits = 0; bits < 1 << 16; bits++) {
      float value = HalfFloats.widen(element, (short) bits);
      if (Float.isFinite(value)) {
        assertThat(rounded(element, value, 0)).isEqualTo(value);
        assertThat(rounded(element, value, DRAWS - 1)).isEqualTo(value);
      }
    }
    assertThat(rounded(element, -Float.MAX_VALUE, DRAWS - 1)).isEqualTo(Float.NEGATIVE_INFINITY);
  }
}
