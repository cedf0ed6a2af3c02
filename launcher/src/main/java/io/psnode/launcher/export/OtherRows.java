package io.psnode.launcher.export;

import io.psnode.api.internal.Keys;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.Predicate;
import org.agrona.collections.LongHashSet;

/**
 * Finds the rows of a table that an export lacks. If the export's keys do not fit the heap, it goes
 * through them in several passes, each with a scan of the table.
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

  boolean exist() throws IOException {
    return !visit(keys -> false);
  }

  /** Returns how many there were. */
  long delete() throws IOException {
    long[] count = {0};
    visit(
        keys -> {
          table.delete(keys);
          count[0] += keys.length;
          return true;
        });
    return count[0];
  }

  /** Hands over their keys in batches until the visitor returns false, and then returns false. */
  private boolean visit(Predicate<long[]> visitor) throws IOException {
    if (!table.scan().iterator().hasNext()) {
      return true;
    }
    for (int pass = 0; pass < passes; pass++) {
      if (!visit(pass, visitor)) {
        return false;
      }
    }
    return true;
  }

  private boolean visit(int pass, Predicate<long[]> visitor) throws IOException {
    LongHashSet exported = new LongHashSet();
    export.readKeys(
        key -> {
          if (Keys.shardOf(key, passes) == pass) {
            exported.add(key);
          }
        });
    for (Rows page : table.scan()) {
      long[] others =
          Arrays.stream(page.keys())
              .filter(key -> Keys.shardOf(key, passes) == pass && !exported.contains(key))
              .toArray();
      if (others.length > 0 && !visitor.test(others)) {
        return false;
      }
    }
    return true;
  }
}
