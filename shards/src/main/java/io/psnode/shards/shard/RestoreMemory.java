package io.psnode.shards.shard;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.replica.Replica;
import io.psnode.shards.state.Catalog;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.store.RowStore;
import java.util.Set;

/**
 * Keeps a restore and the tables that are being trained out of each other's way in one copy: the
 * restore's memory stays reserved, and a write that lacks room meanwhile waits for it to end rather
 * than evict, skip or be refused.
 */
final class RestoreMemory {
  /** Other shards and the backups free what a restore leaves a moment after this copy has. */
  private static final int GRACE_TICKS = 2_000 / Replica.TICK_MILLIS;

  private Set<Integer> staged = Set.of();
  private boolean freed;
  private int graceTicksLeft;

  void update(ClusterState cluster, int shard, boolean holdsCopy, RowStore rows) {
    Catalog catalog = cluster.catalog();
    Set<Integer> nowStaged = Set.copyOf(catalog.stagedIds());
    if (!catalog.freed().isEmpty() && holdsCopy) {
      rows.reserve(catalog.stagedIds(), catalog.freed(), catalog.reservedBytes().get(shard));
    } else if (freed || !nowStaged.equals(staged)) {
      rows.releaseReservation();
    }
    staged = nowStaged;
    freed = !catalog.freed().isEmpty();
    if (restoring()) {
      graceTicksLeft = GRACE_TICKS;
    }
    rows.restoring(graceTicksLeft > 0);
  }

  void tick(RowStore rows) {
    if (!restoring() && graceTicksLeft > 0) {
      graceTicksLeft--;
    }
    rows.restoring(graceTicksLeft > 0);
  }

  /** A section that comes late must not reach a table that clients can see. */
  void requireStaged(int tableId) {
    if (!staged.contains(tableId)) {
      throw ErrorCode.RETRY.refusal("the restore was called off");
    }
  }

  private boolean restoring() {
    return freed || !staged.isEmpty();
  }
}
