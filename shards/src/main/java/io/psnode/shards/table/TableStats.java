package io.psnode.shards.table;

/**
 * One table in one copy of a shard.
 *
 * @param skipped updates that were dropped: they would have left a value that is not finite, or
 *     their key was new and memory was full
 * @param evicted rows that expired or made room
 * @param step the highest step number pushed, or the count of pushes that had none
 * @param changes counts writes and evictions since the table was created or restored
 * @param lastWrite see {@link Table#lastWrite}
 */
public record TableStats(
    int tableId,
    long rows,
    long bytes,
    long skipped,
    long evicted,
    long step,
    long changes,
    long lastWrite,
    SyncStep lastSyncStep) {}
