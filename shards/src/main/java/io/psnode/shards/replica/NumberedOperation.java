package io.psnode.shards.replica;

/**
 * An operation with its place in a shard's history. A primary gives out each index once in its
 * epoch, so two copies that hold the same index of the same epoch agree on everything up to it.
 *
 * @param epoch the epoch of the primary that first applied it
 * @param bytes empty if the primary had no follower to keep them for
 */
record NumberedOperation(int epoch, long index, byte[] bytes) {}
