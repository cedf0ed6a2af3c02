package io.psnode.client;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import java.io.Serializable;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.function.Consumer;

/**
 * Describes a group of trainers. Every member gives the same description. Immutable: each setter
 * returns a changed copy.
 *
 * <pre>{@code
 * GroupSpec.sync("job").size(4).strict()
 * }</pre>
 */
public final class GroupSpec implements Serializable {
  private static final long serialVersionUID = 1;

  /** How the members keep pace. */
  public enum Mode {
    /** Pushes apply as they arrive, and nobody waits. */
    ASYNC,
    /** Bounded staleness: pushes apply as they arrive, and a member that leads too far waits. */
    SSP,
    /** The pushes of a step are merged in rank order and applied once. */
    SYNC
  }

  private final String name;
  private final Mode mode;
  private final int staleness;
  private int size;
  private boolean sum;
  private boolean strict;
  private int maxLag = -1;
  private Duration lease = Duration.ofMillis(GroupDef.DEFAULT_LEASE_MILLIS);
  private long firstStep;

  private GroupSpec(String name, Mode mode, int staleness) {
    this.name = Limits.checkName("group", name);
    this.mode = mode;
    this.staleness = staleness;
  }

  public static GroupSpec async(String name) {
    return new GroupSpec(name, Mode.ASYNC, 0);
  }

  /** A group in which no member starts a step more than {@code staleness} ahead of the slowest. */
  public static GroupSpec ssp(String name, int staleness) {
    Limits.checkRange("staleness", staleness, 0, Integer.MAX_VALUE);
    return new GroupSpec(name, Mode.SSP, staleness);
  }

  public static GroupSpec sync(String name) {
    return new GroupSpec(name, Mode.SYNC, 0);
  }

  /**
   * The number of ranks to wait for. Unless it is set, a sync group has the cluster's default size,
   * and any other takes whoever comes.
   */
  public GroupSpec size(int ranks) {
    Limits.checkRange("size", ranks, 1, Limits.MAX_GROUP_SIZE);
    return changed(copy -> copy.size = ranks);
  }

  /** The number of ranks, or 0 if it is not set. */
  public int size() {
    return size;
  }

  /** Makes a sync step add its members' gradients instead of averaging them. */
  public GroupSpec sum() {
    requireMode("sum", Mode.SYNC);
    return changed(copy -> copy.sum = true);
  }

  public boolean isSum() {
    return sum;
  }

  /** Makes the others wait for a dropped rank's replacement instead of going on without it. */
  public GroupSpec strict() {
    return changed(copy -> copy.strict = true);
  }

  public boolean isStrict() {
    return strict;
  }

  /**
   * Makes a shard discard an async member's push when others have pushed to it more than {@code
   * pushes} times since that member last pulled from it.
   */
  public GroupSpec maxLag(int pushes) {
    requireMode("maxLag", Mode.ASYNC);
    Limits.checkRange("maxLag", pushes, 0, Integer.MAX_VALUE);
    return changed(copy -> copy.maxLag = pushes);
  }

  public OptionalInt maxLag() {
    return maxLag < 0 ? OptionalInt.empty() : OptionalInt.of(maxLag);
  }

  /** How long a member may be silent before it is dropped. The default is 10 s. */
  public GroupSpec lease(Duration lease) {
    if (lease.compareTo(Duration.ofMillis(500)) < 0 || lease.compareTo(Duration.ofHours(1)) > 0) {
      throw ErrorCode.INVALID.exception(
          "lease is " + lease + "; it must be from half a second to an hour");
    }
    return changed(copy -> copy.lease = lease);
  }

  public Duration lease() {
    return lease;
  }

  /** The number of a new group's first step, for a job that resumes. The default is 0. */
  public GroupSpec firstStep(long step) {
    Limits.checkRange("firstStep", step, 0, Long.MAX_VALUE / 2);
    return changed(copy -> copy.firstStep = step);
  }

  public long firstStep() {
    return firstStep;
  }

  public String name() {
    return name;
  }

  public Mode mode() {
    return mode;
  }

  public int staleness() {
    return staleness;
  }

  private void requireMode(String setting, Mode needed) {
    if (mode != needed) {
      throw ErrorCode.INVALID.exception(
          setting + " is for " + needed + " groups; '" + name + "' is " + mode);
    }
  }

  private GroupSpec changed(Consumer<GroupSpec> change) {
    GroupSpec copy = new GroupSpec(name, mode, staleness);
    copy.size = size;
    copy.sum = sum;
    copy.strict = strict;
    copy.maxLag = maxLag;
    copy.lease = lease;
    copy.firstStep = firstStep;
    change.accept(copy);
    return copy;
  }

  @Override
  public String toString() {
    return name + " (" + mode + (size == 0 ? "" : ", " + size + " ranks") + ")";
  }
}
