package io.psnode.client.internal.rows;

import java.util.ArrayDeque;
import java.util.Iterator;

/**
 * Keeps the {@link KeyPlan}s of ended calls, so that later calls reuse their arrays, up to a fixed
 * size. Thread-safe.
 */
final class KeyPlanPool {
  private static final long MAX_BYTES = 32 << 20;
  private static final int MAX_LOOKS = 128;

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

  /** For a write: the plan that a recent pull made of these keys, or else any. */
  synchronized KeyPlan takeFor(long[] keys) {
    Iterator<KeyPlan> newestFirst = spare.iterator();
    for (int looked = 0; looked < MAX_LOOKS && newestFirst.hasNext(); looked++) {
      KeyPlan plan = newestFirst.next();
      if (plan.resembles(keys)) {
        newestFirst.remove();
        bytes -= plan.footprintBytes();
        return plan;
      }
    }
    return take();
  }

  synchronized void give(KeyPlan plan) {
    if (bytes + plan.footprintBytes() <= MAX_BYTES) {
      bytes += plan.footprintBytes();
      spare.push(plan);
    }
  }
}
