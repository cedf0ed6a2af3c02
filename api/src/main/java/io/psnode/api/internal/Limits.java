package io.psnode.api.internal;

import io.psnode.api.rules.SpecRules;
import java.util.List;

/** The limits that clients and servers both check. */
public final class Limits {
  public static final int MAX_DIM = SpecRules.MAX_DIM;
  public static final int MAX_TABLES = 2_048;
  public static final int MAX_SHARDS = 1_024;
  public static final int MAX_COPIES = 5;
  public static final int MAX_ADMIT_AFTER = SpecRules.MAX_ADMIT_AFTER;
  public static final long MAX_DENSE_FLOATS = SpecRules.MAX_DENSE_FLOATS;
  public static final int DENSE_BLOCK_FLOATS = SpecRules.DENSE_BLOCK_FLOATS;

  /** How far a write's sequence number may run ahead of the oldest that its client still awaits. */
  public static final int MAX_OPEN_WRITES = 4_096;

  public static final int MAX_GROUPS = 64;
  public static final int MAX_GROUP_SIZE = 4_096;

  /**
   * How long a save, a clone or an export waits for a sync step that has reached only some shards.
   * It outlasts the default lease, after which the step goes on without a dead rank.
   */
  public static final int STEP_PATIENCE_MILLIS = (int) GroupDef.DEFAULT_LEASE_MILLIS + 2_000;

  private Limits() {}

  public static String checkName(String what, String name) {
    SpecRules.nameFault(what, name).ifPresent(Limits::refuse);
    return name;
  }

  public static void checkRange(String what, long value, long min, long max) {
    SpecRules.rangeFault(what, value, min, max).ifPresent(Limits::refuse);
  }

  /** The number of floats in a dense tensor of this shape, which must be within the limits. */
  public static long denseFloats(List<Long> shape) {
    SpecRules.shapeFault(shape).ifPresent(Limits::refuse);
    return SpecRules.floats(shape);
  }

  /** The width of the blocks that a dense tensor of this shape is stored as. */
  public static int blockFloats(List<Long> shape) {
    SpecRules.shapeFault(shape).ifPresent(Limits::refuse);
    return SpecRules.blockFloats(shape);
  }

  private static void refuse(String fault) {
    throw ErrorCode.INVALID.exception(fault);
  }
}
