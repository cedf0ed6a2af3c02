package io.psnode.api.internal;

/** The 16-bit element types of the wire. Narrowing rounds to the nearest, ties to even. */
public final class HalfFloats {
  private HalfFloats() {}

  public static short narrow(int element, float value) {
    return element == Section.BFLOAT16 ? toBfloat16(value) : toFloat16(value);
  }

  public static float widen(int element, short bits) {
    return element == Section.BFLOAT16 ? Float.intBitsToFloat(bits << 16) : fromFloat16(bits);
  }

  private static short toBfloat16(float value) {
    int bits = Float.floatToIntBits(value);
    return (short) ((bits + 0x7FFF + ((bits >>> 16) & 1)) >>> 16);
  }

  private static short toFloat16(float value) {
    int sign = (Float.floatToRawIntBits(value) >>> 16) & 0x8000;
    float size = Math.abs(value);
    if (!(size < 65_520f)) {
      return (short) (sign | (Float.isNaN(value) ? 0x7E00 : 0x7C00));
    }
    if (size < 0x1p-14f) {
      return (short) (sign | (int) Math.rint(size * 0x1p24f));
    }
    int rebiased = Float.floatToRawIntBits(size) - (112 << 23);
    return (short) (sign | ((rebiased + 0xFFF + ((rebiased >>> 13) & 1)) >>> 13));
  }

  private static float fromFloat16(short bits) {
    int size = bits & 0x7FFF;
    float value;
    if (size < 0x400) {
      value = size * 0x1p-24f;
    } else {
      value = Float.intBitsToFloat((size << 13) + (size < 0x7C00 ? 112 << 23 : 224 << 23));
    }
    // Signs are random, so a branch on them would be mispredicted half the time.
    return Float.intBitsToFloat(Float.floatToRawIntBits(value) | (bits & Integer.MIN_VALUE));
  }
}
