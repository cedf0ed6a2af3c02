package io.psnode.shards.table;

/**
 * One table in one copy of a shard.
 *
 * @param skipped updates that were dropped: they would have left a value that is not finite, or
 *     their key was new and memory was full
 * @param evicted rows that expired or made room
 */
public record TableStats(int tableId, long rows, long bytes, long skipped, long evicted) {}
