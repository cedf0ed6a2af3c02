package io.psnode.shards.simulator;

/** A node's monotonic clock. It has its own origin and rate, and stops while it is suspended. */
final class NodeClock {
  private final Timeline timeline;
  private final int percent;
  private long originMillis;

  NodeClock(Timeline timeline) {
    this.timeline = timeline;
    this.percent = timeline.between(95, 105);
    this.originMillis = timeline.between(-1_000_000, 1_000_000);
  }

  long nowMillis() {
    return originMillis + timeline.nowMillis() * percent / 100;
  }

  /** How long it truly takes for this clock to advance so far. */
  long trueMillis(long millis) {
    return millis * 100 / percent + 1;
  }

  /** Sets the clock back to what it showed when its machine was suspended. */
  void resumeAt(long shownMillis) {
    originMillis -= nowMillis() - shownMillis;
  }
}
