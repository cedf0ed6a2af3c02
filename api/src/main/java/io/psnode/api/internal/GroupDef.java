package io.psnode.api.internal;

import org.jspecify.annotations.Nullable;

/**
 * A group of trainers as the wire and the coordinator spell it.
 *
 * @param id given by the coordinator and never reused; 0 in a request
 * @param mode {@link #ASYNC}, {@link #SSP} or {@link #SYNC}
 * @param size the ranks to expect; 0 is the cluster's default if sync, and otherwise any number
 * @param sum whether a sync step adds its gradients instead of averaging them
 * @param strict whether the others wait for a dropped rank's replacement
 * @param staleness how many steps a member of an ssp group may lead the slowest by
 * @param maxLag pushes by others, since the member's last pull, past which its push is discarded;
 *     -1 is off
 * @param firstStep where a new group starts counting
 * @param owner see {@link #namespace}. The server sets it, from the member's connection
 */
public record GroupDef(
    int id,
    String name,
    String mode,
    int size,
    boolean sum,
    boolean strict,
    int staleness,
    int maxLag,
    long leaseMillis,
    long firstStep,
    @Nullable String owner) {
  public static final String ASYNC = "async";
  public static final String SSP = "ssp";
  public static final String SYNC = "sync";
  public static final long DEFAULT_LEASE_MILLIS = 10_000;

  public GroupDef {
    owner = Namespaces.unlessDefault(owner);
  }

  public GroupDef(
      int id,
      String name,
      String mode,
      int size,
      boolean sum,
      boolean strict,
      int staleness,
      int maxLag,
      long leaseMillis,
      long firstStep) {
    this(id, name, mode, size, sum, strict, staleness, maxLag, leaseMillis, firstStep, null);
  }

  public String namespace() {
    return Namespaces.orDefault(owner);
  }

  public GroupDef in(String namespace) {
    return new GroupDef(
        id, name, mode, size, sum, strict, staleness, maxLag, leaseMillis, firstStep, namespace);
  }

  /** Whether the two are runs of one group. */
  public boolean isNamedAs(GroupDef other) {
    return name.equals(other.name) && namespace().equals(other.namespace());
  }

  public boolean isSyncIn(String namespace) {
    return sync() && namespace().equals(namespace);
  }

  public boolean sync() {
    return mode.equals(SYNC);
  }
}
