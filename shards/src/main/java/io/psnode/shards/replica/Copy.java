package io.psnode.shards.replica;

/**
 * Identifies one copy of a shard: the node that holds it, and a ticket that the coordinator issued
 * when it placed the copy there.
 *
 * @param ticket never reused, so a copy that was dropped is not taken for its successor
 */
public record Copy(long node, int ticket) {}
