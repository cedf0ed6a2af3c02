package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Judges whether the store takes a save's bytes fast enough. A shard holds its writes back while
 * its buffer of overwritten rows waits for the store, so a save that is too slow must fail. Only
 * time spent in the store counts, which a busy processor therefore cannot bring about.
 */
final class WritePace {
  /** While a shard holds writes back, the store must take this much in {@link #HOLD_MILLIS}. */
  private static final long MIN_BYTES = 16 << 20;

  /** No shard's writes wait for the store for longer, however much it takes of the others. */
  private static final long HOLD_MILLIS = 2_000;

  private static final long SILENCE_MILLIS = 45_000;

  /** A longer gap between two looks says that the whole process was paused. */
  private static final long MAX_STEP_MILLIS = 250;

  private final AtomicInteger inStore = new AtomicInteger();
  private final Map<Object, Long> millisOfHolds = new HashMap<>();
  private long lastMillis;
  private long lastBytes;
  private long silentMillis;
  private long heldMillis;
  private long bytesBeforeHold;

  WritePace(long nowMillis) {
    this.lastMillis = nowMillis;
  }

  /** Runs on a file thread. */
  <T> T timing(Supplier<T> storeWork) {
    inStore.incrementAndGet();
    try {
      return storeWork.get();
    } finally {
      inStore.decrementAndGet();
    }
  }

  /**
   * Called a few times a second, with all the bytes so far, and an object for each wait of writes
   * that has had no break. Returns why the save must fail.
   */
  @Nullable Refusal look(long nowMillis, long bytes, Set<Object> holds) {
    long step = inStore.get() > 0 ? Math.min(MAX_STEP_MILLIS, nowMillis - lastMillis) : 0;
    silentMillis = bytes == lastBytes ? silentMillis + step : 0;
    lastMillis = nowMillis;
    lastBytes = bytes;
    millisOfHolds.keySet().retainAll(holds);
    holds.forEach(hold -> millisOfHolds.merge(hold, step, Long::sum));
    if (holds.isEmpty() || bytes - bytesBeforeHold >= MIN_BYTES) {
      heldMillis = 0;
      bytesBeforeHold = bytes;
    } else {
      heldMillis += step;
    }
    if (heldMillis >= HOLD_MILLIS) {
      return ErrorCode.FAILED.refusal(
          "--checkpoint-dir hangs or is too slow: it took %d KiB in %d s, and training would have to wait for it"
              .formatted((bytes - bytesBeforeHold) >> 10, HOLD_MILLIS / 1_000));
    }
    if (millisOfHolds.values().stream().anyMatch(millis -> millis >= HOLD_MILLIS)) {
      return ErrorCode.FAILED.refusal(
          "--checkpoint-dir is too slow: a shard's writes have waited %d s for it"
              .formatted(HOLD_MILLIS / 1_000));
    }
    return silentMillis < SILENCE_MILLIS
        ? null
        : ErrorCode.FAILED.refusal(
            "--checkpoint-dir hangs: it has taken nothing for " + SILENCE_MILLIS / 1_000 + " s");
  }
}
