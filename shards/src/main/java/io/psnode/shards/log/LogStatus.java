package io.psnode.shards.log;

/**
 * The state of a server's log and disk.
 *
 * @param limitBytes the length of the log at which writes wait for snapshots
 * @param unsyncedBytes what a power cut could lose now
 * @param snapshots how many this run has finished
 * @param slow whether writes have waited for the disk in three of the last ten seconds
 * @param waitedMillis for how long they have waited in this run, counted in ticks
 * @param damagedCopies those whose files this run could not read, whether or not they are mended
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
    boolean slow,
    long waitedMillis,
    int damagedCopies,
    String fault) {}
