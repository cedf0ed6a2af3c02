package io.psnode.client.internal.rows;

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
public record TableOperation(
    TableRef table,
    int op,
    int flags,
    long[] keys,
    float[] values,
    boolean @Nullable [] found,
    double rate,
    long step) {

  /** Keeps the index of a {@link KeyPlan} within one array. */
  public static final int MAX_KEYS = 1 << 28;

  public boolean isRead() {
    return Section.isRead(op);
  }

  TableOperation with(long[] newKeys, float[] newValues) {
    return new TableOperation(table, op, flags, newKeys, newValues, found, rate, step);
  }
}
