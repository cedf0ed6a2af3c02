package io.psnode.client.internal.connection;

import java.math.BigDecimal;
import java.time.Duration;

/** When a call began and how long it may take, however many requests it needs. */
public record Deadline(long startNanos, Duration timeout) {
  public static Deadline after(Duration timeout) {
    return new Deadline(System.nanoTime(), timeout);
  }

  public long remainingNanos(long nowNanos) {
    return timeout.toNanos() - (nowNanos - startNanos);
  }

  public String expired(String awaited) {
    String seconds = BigDecimal.valueOf(timeout.toMillis(), 3).stripTrailingZeros().toPlainString();
    return "timed out after " + seconds + " s waiting for " + awaited;
  }
}
