package io.psnode.shards.log;

/**
 * What a server's log is opened with.
 *
 * @param salt goes into every checksum, so that no file of another node's folder passes for ours
 * @param boot differs after each restart of the machine
 * @param fsyncMillis how much a power cut may lose; 0 syncs before every acknowledgement
 * @param minBytes the length that the log may reach however small the model is
 */
public record LogSettings(int shards, long salt, long boot, long fsyncMillis, long minBytes) {
  /** About three seconds of replay, and as much history for a copy that was away. */
  public static final long DEFAULT_MIN_BYTES = 1L << 30;

  /** The unit in which entries are buffered, written and read. */
  int blockBytes() {
    return (int) Math.max(1 << 10, Math.min(1 << 20, minBytes / 64));
  }

  /** All shards may replay at once. */
  int readAheadBytes() {
    return Math.max(1 << 10, blockBytes() / Math.max(1, shards / 32));
  }

  /** How many bytes may wait for the disk before new writes do. */
  long queueBytes() {
    return 32L * blockBytes();
  }
}
