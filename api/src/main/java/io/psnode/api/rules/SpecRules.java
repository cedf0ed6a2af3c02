package io.psnode.api.rules;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Optional;

/**
 * The rules for a table's name, shape and default seed. A check returns what is wrong, if anything,
 * and its caller throws: the exception belongs to the public package, which depends on this one.
 */
public final class SpecRules {
  public static final int MAX_DIM = 16_384;
  public static final int MAX_ADMIT_AFTER = 255;

  /** A tensor is pulled into one Java array. */
  public static final long MAX_DENSE_FLOATS = 2_000_000_000L;

  public static final int DENSE_BLOCK_FLOATS = 1_024;

  private static final int MAX_NAME_BYTES = 255;
  private static final int MAX_AXES = 16;

  private SpecRules() {}

  /** Names are free text, except for control characters, which would forge lines in a log. */
  public static Optional<String> nameFault(String what, String name) {
    int bytes = name.getBytes(StandardCharsets.UTF_8).length;
    if (bytes == 0 || bytes > MAX_NAME_BYTES) {
      return Optional.of(
          "a " + what + " name has 1 to " + MAX_NAME_BYTES + " bytes; this one has " + bytes);
    }
    return name.chars().anyMatch(Character::isISOControl)
        ? Optional.of("a " + what + " name may not hold control characters")
        : Optional.empty();
  }

  public static Optional<String> rangeFault(String what, long value, long min, long max) {
    return value < min || value > max
        ? Optional.of(what + " is " + value + "; it must be from " + min + " to " + max)
        : Optional.empty();
  }

  public static Optional<String> shapeFault(List<Long> shape) {
    return rangeFault("the number of axes", shape.size(), 1, MAX_AXES).or(() -> sizeFault(shape));
  }

  private static Optional<String> sizeFault(List<Long> shape) {
    long floats = 1;
    for (long size : shape) {
      if (size < 1 || size > MAX_DENSE_FLOATS / floats) {
        return Optional.of(
            "a dense tensor holds 1 to "
                + MAX_DENSE_FLOATS
                + " floats; shape "
                + shape
                + " does not fit. Split it, or use a sparse table keyed by row number");
      }
      floats *= size;
    }
    return Optional.empty();
  }

  /** The number of floats in a dense tensor whose shape has no fault. */
  public static long floats(List<Long> shape) {
    return shape.stream().reduce(1L, Math::multiplyExact);
  }

  /** The width of the blocks that such a tensor is stored as. */
  public static int blockFloats(List<Long> shape) {
    return (int) Math.min(DENSE_BLOCK_FLOATS, floats(shape));
  }

  /** 64-bit FNV-1a of the name in UTF-8. Stored models depend on every bit of it. */
  public static long defaultSeed(String name) {
    long hash = 0xCBF29CE484222325L;
    for (byte next : name.getBytes(StandardCharsets.UTF_8)) {
      hash = (hash ^ (next & 0xFF)) * 0x100000001B3L;
    }
    return hash;
  }
}
