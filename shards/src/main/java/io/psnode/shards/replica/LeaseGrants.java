package io.psnode.shards.replica;

/** The {@link ReadLease}s that a copy has granted, which it waits out before it serves. */
final class LeaseGrants {
  /** Allows for this node's clock running up to a tenth faster than the primary's. */
  private static final int MILLIS = ReadLease.MILLIS * 11 / 10;

  private final ReplicaHost host;
  private int epoch;
  private long endMillis = Long.MIN_VALUE;
  private long earlierEpochsEndMillis = Long.MIN_VALUE;

  /** A node that has {@code restarted} may have granted a lease just before it died. */
  LeaseGrants(ReplicaHost host, boolean restarted) {
    this.host = host;
    if (restarted) {
      earlierEpochsEndMillis = host.monotonicMillis() + MILLIS;
    }
  }

  void grant(int toEpoch) {
    if (toEpoch != epoch) {
      earlierEpochsEndMillis = Math.max(earlierEpochsEndMillis, endMillis);
      epoch = toEpoch;
    }
    endMillis = host.monotonicMillis() + MILLIS;
  }

  /** The primary of that epoch has resigned, so a hand-over in good order need not wait. */
  void release(int ofEpoch) {
    if (ofEpoch == epoch) {
      endMillis = Long.MIN_VALUE;
    }
  }

  /** 0 once no earlier primary can answer a read. */
  long remainingMillis() {
    long nowMillis = host.monotonicMillis();
    return Math.max(nowMillis, Math.max(endMillis, earlierEpochsEndMillis)) - nowMillis;
  }
}
