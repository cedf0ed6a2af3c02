package io.psnode.client.internal;

import java.math.BigDecimal;
import java.time.Duration;

/** When a call began and how long it may take, however many requests it needs. */
record Deadline(long startNanos, Duration timeout) {
  static Deadline after(Duration timeout) {
    return new Deadline(System.nanoTime(), timeout);
  }

  long remainingNanos(long nowNanos) {
    return timeout.toNanos() - (nowNanos - startNanos);
  }

  String expired(String awaited) {
    String seconds = BigDecimal.valueOf(timeout.toMillis(), 3).stripTrailingZeros().toPlainString();
    return "timed out after " + seconds + " s waiting for " + awaited;
  }
}
