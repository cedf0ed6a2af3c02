package io.psnode.shards.load;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The keys that a primary was asked for in the last whole window of time. Windows start at
 * multiples of their length, so that all shards report the same one.
 */
public final class ShardLoad {
  public static final int WINDOW_SECONDS = 5;

  /** The most keys in the samples of all shards together, at 12 bytes each. */
  private static final int CLUSTER_SAMPLE_KEYS = 1 << 18;

  private final int capacity;
  private long window = Long.MIN_VALUE;

  /** Null unless this copy has been the primary since the window began. */
  private @Nullable KeySample current;

  private @Nullable KeySample last;

  public ShardLoad(int shards) {
    capacity = CLUSTER_SAMPLE_KEYS / Math.max(1, shards);
  }

  public void add(ByteBuffer sections, int from, int to, long nowMillis) {
    advance(nowMillis);
    if (current != null) {
      current.add(sections, from, to);
    }
  }

  public void tick(boolean primary, long nowMillis) {
    advance(nowMillis);
    if (!primary) {
      current = null;
      last = null;
    }
  }

  /** Null until this copy has been the primary for a whole window. */
  public @Nullable KeySample lastWindow() {
    return last;
  }

  private void advance(long nowMillis) {
    long now = nowMillis / (1_000 * WINDOW_SECONDS);
    if (now != window) {
      // After a pause or a jump of the clock, neither window was watched from end to end.
      boolean follows = now == window + 1;
      last = follows ? current : null;
      current = follows ? new KeySample(capacity, now) : null;
      window = now;
    }
  }
}
