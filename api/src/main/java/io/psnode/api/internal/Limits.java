package io.psnode.api.internal;

import java.nio.charset.StandardCharsets;
import java.util.List;

/** The limits that clients and servers both check. */
public final class Limits {
  public static final int MAX_NAME_BYTES = 255;
  public static final int MAX_DIM = 16_384;
  public static final int MAX_TABLES = 2_048;
  public static final int MAX_SHARDS = 1_024;
  public static final int MAX_COPIES = 5;
  public static final int MAX_ADMIT_AFTER = 255;
  public static final int MAX_AXES = 16;

  /** A tensor is pulled into one Java array. */
  public static final long MAX_DENSE_FLOATS = 2_000_000_000L;

  public static final int DENSE_BLOCK_FLOATS = 1_024;

  /** How far a write's sequence number may run ahead of its client's floor. */
  public static final int MAX_OPEN_WRITES = 4_096;

  public static final int MAX_GROUPS = 64;
  public static final int MAX_GROUP_SIZE = 4_096;

  private Limits() {}

  /** Names are free text, except for control characters, which would forge lines in a log. */
  public static String checkName(String what, String name) {
    int bytes = name.getBytes(StandardCharsets.UTF_8).length;
    if (bytes == 0 || bytes > MAX_NAME_BYTES) {
      throw ErrorCode.INVALID.exception(
          "a " + what + " name has 1 to " + MAX_NAME_BYTES + " bytes; this one has " + bytes);
    }
    if (name.chars().anyMatch(Character::isISOControl)) {
      throw ErrorCode.INVALID.exception("a " + what + " name may not hold control characters");
    }
    return name;
  }

  public static void checkRange(String what, long value, long min, long max) {
    if (value < min || value > max) {
      throw ErrorCode.INVALID.exception(
          what + " is " + value + "; it must be from " + min + " to " + max);
    }
  }

  /** The number of floats in a dense tensor of this shape, which must be within the limits. */
  public static long denseFloats(List<Long> shape) {
    Limits.checkRange("the number of axes", shape.size(), 1, MAX_AXES);
    long floats = 1;
    for (long size : shape) {
      if (size < 1 || size > MAX_DENSE_FLOATS / floats) {
        throw ErrorCode.INVALID.exception(
            "a dense tensor holds 1 to "
                + MAX_DENSE_FLOATS
                + " floats; shape "
                + shape
                + " does not fit. Split it, or use a sparse table keyed by row number");
      }
      floats *= size;
    }
    return floats;
  }

  /** The width of the blocks that a dense tensor of this shape is stored as. */
  public static int blockFloats(List<Long> shape) {
    return (int) Math.min(DENSE_BLOCK_FLOATS, denseFloats(shape));
  }
}
