package io.psnode.shards.consensus;

import org.jspecify.annotations.Nullable;

/**
 * Thins out work that is only repeated in case something was missed: from every tick to every
 * fifth, once nothing has changed for ten seconds. That work would be most of what an idle node
 * does.
 */
public final class IdlePace {
  static final int IDLE_PERIOD_TICKS = 5;
  private static final int BUSY_TICKS = 10_000 / Coordinator.TICK_MILLIS;

  private @Nullable Object last;
  private long unchangedTicks;

  /** Call it at every tick, with all that the work depends on. */
  public boolean isDue(Object circumstances) {
    unchangedTicks = circumstances.equals(last) ? unchangedTicks + 1 : 0;
    last = circumstances;
    return unchangedTicks < BUSY_TICKS || unchangedTicks % IDLE_PERIOD_TICKS == 0;
  }
}
