package io.psnode.launcher.export;

import io.psnode.api.internal.Keys;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import java.io.IOException;
import java.util.Arrays;
import org.agrona.collections.LongHashSet;

/**
 * Deletes the rows of a table that an export lacks. If the export's keys do not fit the heap, it
 * goes through them in several passes, each with a scan of the table.
 */
final class OtherRows {
  /** A hash set takes up to 48 bytes for a key while it grows, and may have half the heap. */
  private static final long HEAP_BYTES_PER_KEY = 96;

  private static final long MAX_PASS_KEYS = 1 << 28;

  private final ImportFolder export;
  private final SparseTable table;
  private final int passes;

  OtherRows(ImportFolder export, SparseTable table) {
    this(
        export,
        table,
        Math.min(MAX_PASS_KEYS, Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_KEY));
  }

  OtherRows(ImportFolder export, SparseTable table, long passKeys) {
    this.export = export;
    this.table = table;
    this.passes = Math.toIntExact(export.rows / passKeys + 1);
  }

  /** Returns how many there were. */
  long delete() throws IOException {
    long count = 0;
    for (int pass = 0; pass < passes; pass++) {
      count += delete(pass);
    }
    return count;
  }

  private long delete(int pass) throws IOException {
    LongHashSet exported = new LongHashSet();
    export.readKeys(
        key -> {
          if (Keys.shardOf(key, passes) == pass) {
            exported.add(key);
          }
        });
    long count = 0;
    for (Rows page : table.scan()) {
      long[] others =
          Arrays.stream(page.keys())
              .filter(key -> Keys.shardOf(key, passes) == pass && !exported.contains(key))
              .toArray();
      table.delete(others);
      count += others.length;
    }
    return count;
  }
}
