package io.psnode.shards.replica;

/**
 * A primary's request to change its in-sync set, or a damaged copy's to be replaced. It repeats
 * until the placement shows the change.
 *
 * @param trouble why the copy should be dropped; empty when it has caught up and should be added
 */
public record CopyReport(int shard, int epoch, Copy copy, String trouble) {}
