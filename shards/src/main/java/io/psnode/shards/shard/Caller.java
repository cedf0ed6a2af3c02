package io.psnode.shards.shard;

/**
 * Who sent a frame.
 *
 * @param floor the client waits for no write numbered below this
 * @param ageMillis 0 for a first attempt, and otherwise the time since that
 * @param group 0 for none
 * @param waitMillis how long a part may be held for a sync step
 */
public record Caller(
    long client, long floor, long ageMillis, int group, int rank, long member, long waitMillis) {}
