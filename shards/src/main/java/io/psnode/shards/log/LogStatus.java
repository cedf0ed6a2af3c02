package io.psnode.shards.log;

/**
 * The state of a server's log and disk.
 *
 * @param limitBytes the length of the log at which writes wait for snapshots
 * @param unsyncedBytes what a power cut could lose now
 * @param snapshots how many this run has finished
 * @param congested whether writes wait for the disk now
 * @param congestedMillis for how long they have done so in this run
 * @param fault why the disk takes no writes; empty if it does
 */
public record LogStatus(
    long logBytes,
    long limitBytes,
    long snapshotBytes,
    long freeBytes,
    long unsyncedBytes,
    long appendedBytes,
    long snapshots,
    boolean congested,
    long congestedMillis,
    String fault) {}
