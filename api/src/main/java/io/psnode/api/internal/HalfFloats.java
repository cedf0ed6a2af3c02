package io.psnode.api.internal;

/** The 16-bit element types of the wire. Narrowing rounds to the nearest, ties to even. */
public final class HalfFloats {
  private HalfFloats() {}

  /** Not for NaN, which is never sent. */
  public static short narrow(int element, float value) {
    return element == Section.BFLOAT16 ? toBfloat16(value) : toFloat16(value);
  }

  public static float widen(int element, short bits) {
    return element == Section.BFLOAT16
        ? Float.intBitsToFloat(bits << 16)
        : Float16Table.VALUES[bits & 0xFFFF];
  }

  public static void narrowAll(int element, float[] values, short[] halves, int count) {
    for (int i = 0; i < count; i++) {
      halves[i] = narrow(element, values[i]);
    }
  }

  public static void widenAll(int element, short[] halves, float[] values, int count) {
    for (int i = 0; i < count; i++) {
      values[i] = widen(element, halves[i]);
    }
  }

  private static short toBfloat16(float value) {
    int bits = Float.floatToRawIntBits(value);
    return (short) ((bits + 0x7FFF + ((bits >>> 16) & 1)) >>> 16);
  }

  /**
   * Rounds by adding a power of two that is so large that the sum's last bit equals the spacing of
   * float16 values at this magnitude. The addition itself then rounds to the nearest, ties to even.
   */
  private static short toFloat16(float value) {
    int bits = Float.floatToRawIntBits(value);
    int sign = (bits >>> 16) & 0x8000;
    float size = Math.abs(value);
    if (!(size < 65_520f)) {
      return (short) (sign | (Float.isNaN(value) ? 0x7E00 : 0x7C00));
    }
    // Below 2^-14 a float16 is subnormal, and its spacing shrinks no further.
    int exponent = Math.max(bits & 0x7F800000, 113 << 23);
    int steps = Float.floatToRawIntBits(size + Float.intBitsToFloat(exponent + (13 << 23))) & 0xFFF;
    return (short) (sign | ((exponent >>> 13) - (113 << 10) + steps));
  }

  private static float fromFloat16(int bits) {
    int size = bits & 0x7FFF;
    float value =
        size < 0x400
            ? size * 0x1p-24f
            : Float.intBitsToFloat((size << 13) + (size < 0x7C00 ? 112 << 23 : 224 << 23));
    return bits == size ? value : -value;
  }

  /** Built at its first use. Looking a value up is several times as fast as computing it. */
  private static final class Float16Table {
    static final float[] VALUES = new float[1 << 16];

    static {
      for (int bits = 0; bits < VALUES.length; bits++) {
        VALUES[bits] = fromFloat16(bits);
      }
    }
  }
}
