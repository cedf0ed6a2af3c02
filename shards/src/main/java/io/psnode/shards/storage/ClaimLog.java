package io.psnode.shards.storage;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a {@link StorageClaim}'s renewals have shown. It has its own lock, since a store that hangs
 * keeps the claim's. Times are monotonic.
 */
final class ClaimLog {
  /** A store may fail a renewal or two and still take the next save. */
  private static final long TROUBLE_MILLIS = 15_000;

  private @Nullable Long heldSinceMillis;
  private long listedMillis;
  private List<Long> holders = List.of();
  private @Nullable Long tryingSinceMillis;
  private String fault = "";

  synchronized void trying(long nowMillis) {
    if (tryingSinceMillis == null) {
      tryingSinceMillis = nowMillis;
      fault = "it does not answer";
    }
  }

  /** A listing that began at that time has shown this server's file, and those of {@code seen}. */
  synchronized void held(long listedAtMillis, List<Long> seen) {
    heldSinceMillis = heldSinceMillis == null ? listedAtMillis : heldSinceMillis;
    listedMillis = listedAtMillis;
    holders = seen;
    tryingSinceMillis = null;
  }

  synchronized void released() {
    heldSinceMillis = null;
  }

  synchronized void failed(String why) {
    released();
    fault = why;
  }

  synchronized ClaimReport report(String place, long nowMillis) {
    boolean lasting = tryingSinceMillis != null && nowMillis - tryingSinceMillis > TROUBLE_MILLIS;
    return heldSinceMillis == null
        ? new ClaimReport(place, 0, 0, List.of(), lasting ? fault : "")
        : new ClaimReport(
            place,
            nowMillis - heldSinceMillis,
            nowMillis - listedMillis,
            holders,
            lasting ? fault : "");
  }
}
