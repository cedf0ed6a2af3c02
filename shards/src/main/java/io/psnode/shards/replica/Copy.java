package io.psnode.shards.replica;

/**
 * One stay of a shard on one run of a node.
 *
 * @param ticket never reused, so a copy that was dropped is not taken for its successor
 */
public record Copy(long node, int ticket) {}
