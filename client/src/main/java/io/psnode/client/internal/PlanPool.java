package io.psnode.client.internal;

import java.util.ArrayDeque;

/** Keeps the arrays of ended calls for the next ones, up to a fixed size. Thread-safe. */
final class PlanPool {
  private static final long MAX_BYTES = 32 << 20;

  private final ArrayDeque<KeyPlan> spare = new ArrayDeque<>();
  private long bytes;

  synchronized KeyPlan take() {
    KeyPlan plan = spare.poll();
    if (plan == null) {
      return new KeyPlan();
    }
    bytes -= plan.footprintBytes();
    return plan;
  }

  synchronized void give(KeyPlan plan) {
    if (bytes + plan.footprintBytes() <= MAX_BYTES) {
      bytes += plan.footprintBytes();
      spare.push(plan);
    }
  }
}
