package io.psnode.api.internal;

import io.psnode.api.rules.SpecRules;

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

  /** The hash of a text, which is also the default seed of a table of that name. */
  public static long seedOf(String name) {
    return SpecRules.defaultSeed(name);
  }
}
