package io.psnode.client.internal;

/** How many more bytes of requests and replies a connection may have open. */
final class Window {
  /** A large call then has one frame open, while small calls still follow each other. */
  private static final long BUSY_BYTES = Flow.STREAM.pullChunkBytes;

  /** It ends without a reply, so that a write that waits for a backup holds up no other call. */
  private static final long BUSY_NANOS = 20_000_000;

  private long openBytes;
  private long busyUntilNanos;

  Window(long nowNanos) {
    this.busyUntilNanos = nowNanos;
  }

  void opened(long bytes) {
    openBytes += bytes;
  }

  void answered(long bytes) {
    openBytes -= bytes;
  }

  void heardBusy(long nowNanos) {
    busyUntilNanos = nowNanos + BUSY_NANOS;
  }

  /** The first frame always fits. */
  long roomBytes(Flow flow, long nowNanos) {
    if (openBytes == 0) {
      return Long.MAX_VALUE;
    }
    boolean busy = nowNanos - busyUntilNanos < 0;
    return (busy ? Math.min(BUSY_BYTES, flow.windowBytes) : flow.windowBytes) - openBytes;
  }
}
