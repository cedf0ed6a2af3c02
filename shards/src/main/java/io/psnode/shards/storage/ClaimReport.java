package io.psnode.shards.storage;

import java.util.List;

/**
 * What one server sees of its cluster's leases in the checkpoint store. Paths cannot tell whether
 * two servers share a place, and each other's files can. Times are ages, so no clocks are compared.
 *
 * @param heldMillis for how long its own file has been there without a break; 0 if it is not
 * @param listedAgoMillis the age of its last listing
 * @param holders the ids of the servers whose files that listing had
 * @param fault why it has for some time been unable to keep its file there; empty if it can
 */
public record ClaimReport(
    String place, long heldMillis, long listedAgoMillis, List<Long> holders, String fault) {
  /** Covers the time between two servers' reports, and a store whose listings lag. */
  private static final long VISIBLE_AFTER_MILLIS = 8_000;

  /** Whether this server's last listing lacks a file that {@code other} had made well before. */
  public boolean misses(long otherId, ClaimReport other) {
    return heldMillis > 0
        && other.heldMillis >= listedAgoMillis + VISIBLE_AFTER_MILLIS
        // A file that was not renewed for longer may have been deleted as dead.
        && other.listedAgoMillis < StorageClaim.EXPIRY_MILLIS
        && !holders.contains(otherId);
  }
}
