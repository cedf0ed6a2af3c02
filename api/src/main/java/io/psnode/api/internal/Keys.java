package io.psnode.api.internal;

import java.nio.charset.StandardCharsets;

/** Version 1 of the key hash. Clients and stored models depend on every bit of it. */
public final class Keys {
  public static final int HASH_VERSION = 1;

  private Keys() {}

  /**
   * SplitMix64's output function: a bijection in which every input bit reaches every output bit.
   */
  public static long hash(long key) {
    long z = key + 0x9E3779B97F4A7C15L;
    z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
    z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
    return z ^ (z >>> 31);
  }

  /** Uses the high half of the hash, which leaves the low half to a shard's index. */
  public static int shardOfHash(long hash, int shards) {
    return (int) (((hash >>> 32) * shards) >>> 32);
  }

  public static int shardOf(long key, int shards) {
    return shardOfHash(hash(key), shards);
  }

  /** A table's default seed: 64-bit FNV-1a of its name in UTF-8. */
  public static long seedOf(String name) {
    long hash = 0xCBF29CE484222325L;
    for (byte next : name.getBytes(StandardCharsets.UTF_8)) {
      hash = (hash ^ (next & 0xFF)) * 0x100000001B3L;
    }
    return hash;
  }
}
