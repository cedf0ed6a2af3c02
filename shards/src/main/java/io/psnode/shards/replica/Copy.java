package io.psnode.shards.replica;

/**
 * A node's copy of a shard, for as long as it follows the primary without a break.
 *
 * @param node the node's lasting id
 * @param ticket never reused, so that messages meant for an earlier stay are not taken for this one
 */
public record Copy(long node, int ticket) {}
