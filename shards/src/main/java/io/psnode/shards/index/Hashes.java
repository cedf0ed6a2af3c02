package io.psnode.shards.index;

import io.psnode.api.internal.Keys;

/**
 * Arithmetic on key hashes. A row is stored under its key's hash, which is a bijection, and a shard
 * is a range of hashes.
 */
public final class Hashes {
  private Hashes() {}

  /** The inverse of {@link Keys#hash}. */
  public static long keyOf(long hash) {
    long z = hash ^ (hash >>> 31) ^ (hash >>> 62);
    z *= 0x319642B2D24D8EC3L;
    z ^= (z >>> 27) ^ (z >>> 54);
    z *= 0x96DE1B173F119089L;
    z ^= (z >>> 30) ^ (z >>> 60);
    return z - 0x9E3779B97F4A7C15L;
  }

  /** The lowest hash of a shard, unsigned. Past the last shard it wraps to 0. */
  public static long firstOf(int shard, int shardCount) {
    return ((((long) shard << 32) + shardCount - 1) / shardCount) << 32;
  }
}
