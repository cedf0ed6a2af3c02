package io.psnode.client.internal;

import java.util.List;

/** All that one call moves, writes first, and the pool that its plans came from. */
record Transfers(List<Transfer> all, PlanPool pool) {
  boolean writes() {
    return !all.isEmpty() && !all.get(0).operation.isRead();
  }

  /** The size of the caller's arrays, and at least 1. */
  long weightBytes() {
    long bytes = 1;
    for (Transfer transfer : all) {
      bytes += 8L * transfer.operation.keys().length + 4L * transfer.operation.values().length;
    }
    return bytes;
  }

  /** Runs once every shard has answered. */
  void complete() {
    all.forEach(Transfer::fillRepeats);
  }

  void release() {
    for (int i = all.size() - 1; i >= 0; i--) {
      pool.give(all.get(i).plan);
    }
  }
}
