package io.psnode.shards.store;

import io.psnode.shards.rows.Records;
import io.psnode.shards.table.Table;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Encodes the evictions, quotas and compactions that a primary chose. They depend on its memory and
 * clock and not only on the writes, so backups replay them instead of choosing their own.
 */
final class MemoryDecisions {
  static final byte[] NONE = {};

  private static final int HEADER_BYTES = 1 + 2 * Integer.BYTES;

  enum Kind {
    /** Rows of table {@code subject} that were evicted before the write. */
    EVICT_BEFORE,
    /** Section {@code subject} found memory for only so many of its new keys. */
    QUOTA,
    /** Rows of table {@code subject} that were evicted after the write, or in maintenance. */
    EVICT_AFTER,
    /** Table {@code subject} has memory to give back. */
    COMPACT,
    /** Table {@code subject} has reached its {@code max_rows} (1), or has fallen below (0). */
    AT_MAX_ROWS
  }

  record Decision(Kind kind, int subject, long[] values) {}

  private MemoryDecisions() {}

  /** Notes whether a table has reached its {@code max_rows}, if that has changed. */
  static void reviewLimit(Table table, List<Decision> decisions) {
    boolean reached = table.limit.isReachedBy(table.rows.size());
    if (reached != table.limit.reached()) {
      table.limit.reached(reached);
      decisions.add(new Decision(Kind.AT_MAX_ROWS, table.def.id(), new long[] {reached ? 1 : 0}));
    }
  }

  @SuppressWarnings("EnumOrdinal")
  static byte[] encode(List<Decision> decisions) {
    if (decisions.isEmpty()) {
      return NONE;
    }
    int size = 0;
    for (Decision decision : decisions) {
      size += HEADER_BYTES + Long.BYTES * decision.values().length;
    }
    ByteBuffer bytes = Records.wrap(new byte[size]);
    for (Decision decision : decisions) {
      bytes.put((byte) decision.kind().ordinal());
      bytes.putInt(decision.subject()).putInt(decision.values().length);
      for (long value : decision.values()) {
        bytes.putLong(value);
      }
    }
    return Records.unwrap(bytes);
  }

  @SuppressWarnings("EnumOrdinal")
  static List<Decision> decode(byte[] encoded) {
    if (encoded.length == 0) {
      return List.of();
    }
    List<Decision> decisions = new ArrayList<>();
    for (ByteBuffer bytes = Records.wrap(encoded); bytes.hasRemaining(); ) {
      Kind kind = Kind.values()[bytes.get()];
      int subject = bytes.getInt();
      long[] values = new long[bytes.getInt()];
      for (int i = 0; i < values.length; i++) {
        values[i] = bytes.getLong();
      }
      decisions.add(new Decision(kind, subject, values));
    }
    return decisions;
  }
}
