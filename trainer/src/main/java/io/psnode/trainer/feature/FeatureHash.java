package io.psnode.trainer.feature;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * The key of a feature: 64-bit FNV-1a of {@code column=value} in UTF-8. Stored models depend on
 * every bit of it. A column's prefix is hashed once, and each value continues from there.
 */
public final class FeatureHash {
  private static final long BASIS = 0xCBF29CE484222325L;
  private static final long PRIME = 0x100000001B3L;

  private FeatureHash() {}

  public static long prefix(String column) {
    return extend(BASIS, column + "=");
  }

  /** The key of libffm's {@code field:index}. */
  public static long ofField(long field, long index) {
    return extendByDigits(extend(extendByDigits(BASIS, field), '='), index);
  }

  private static long extendByDigits(long hash, long number) {
    return extend(
        number < 10 ? hash : extendByDigits(hash, number / 10), '0' + (int) (number % 10));
  }

  public static long extend(long hash, String text) {
    for (byte next : text.getBytes(UTF_8)) {
      hash = extend(hash, next & 0xFF);
    }
    return hash;
  }

  public static long extend(long hash, int unsignedByte) {
    return (hash ^ unsignedByte) * PRIME;
  }
}
