package io.psnode.client.internal;

import io.psnode.api.internal.Section;
import org.jspecify.annotations.Nullable;

/**
 * One operation on one table, as the caller gave it.
 *
 * @param op one of the operations of {@link Section}
 * @param keys for a dense tensor, the numbers of its blocks; for a scan, room for a page
 * @param values what to send, or where to put what comes back; empty for a delete
 * @param step the step number of a push, or the cursor of a scan
 */
record Operation(
    Handle table,
    int op,
    int flags,
    long[] keys,
    float[] values,
    boolean @Nullable [] found,
    double rate,
    long step) {

  boolean isRead() {
    return Section.isRead(op);
  }

  Operation with(long[] newKeys, float[] newValues) {
    return new Operation(table, op, flags, newKeys, newValues, found, rate, step);
  }
}
