package io.psnode.actors.runtime;

/**
 * Notices when more clients on this machine move many rows at once than the node has threads. The
 * cores then have work enough, and frames that wait only push each other out of the caches.
 * Thread-safe.
 */
final class LocalDemand {
  /** A thread answers several large frames in this time. */
  private static final long PERIOD_NANOS = 2_000_000;

  /** The distinct clients of this period, up to one more than there are threads. */
  private final long[] clients;

  private int count;
  private long startNanos;

  LocalDemand(int threads) {
    this.clients = new long[threads + 1];
  }

  /** Counts a local client's large frame, and returns whether such clients outnumber threads. */
  synchronized boolean isBusyWith(long client, long nowNanos) {
    if (count == 0 || nowNanos - startNanos >= PERIOD_NANOS) {
      startNanos = nowNanos;
      count = 0;
    }
    int at = 0;
    while (at < count && clients[at] != client) {
      at++;
    }
    if (at == count && count < clients.length) {
      clients[count++] = client;
    }
    return count == clients.length;
  }
}
