package io.psnode.shards.table;

import io.psnode.shards.index.Entry;
import io.psnode.shards.index.IndexWalk;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.rows.RowMap;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** A table's background work, in small slices: finding expired rows, and giving memory back. */
public final class Sweeper {
  private @Nullable IndexWalk expiry;
  private @Nullable IndexWalk compaction;

  /** No row is older than these, if {@code boundsKnown}; a sweep before then would find nothing. */
  private int oldestStep;

  private int oldestSecond;
  private boolean boundsKnown;

  /** What {@code oldestStep} was when a sweep last ended; null before the first has. */
  private @Nullable Integer sweptUpToStep;

  /**
   * Call it after rows were loaded, since they keep their old ages and may be older than the
   * bounds.
   */
  public void reset() {
    boundsKnown = false;
    sweptUpToStep = null;
    expiry = null;
  }

  public boolean mayHaveExpired(Table table, int second) {
    return table.layout.expires()
        && table.rows.size() > 0
        && (expiry != null || !boundsKnown || isExpired(table, oldestStep, oldestSecond, second));
  }

  /** Whether some row may count as absent for its age in steps, and not have been removed yet. */
  public boolean mayHoldStaleRows(Table table) {
    long steps = table.def.lifeCycle().expireAfterSteps();
    return steps > 0
        && table.rows.size() > 0
        && (sweptUpToStep == null || table.stepsSince(sweptUpToStep) > steps);
  }

  private static boolean isExpired(Table table, int rowStep, int rowSecond, int second) {
    long steps = table.def.lifeCycle().expireAfterSteps();
    long seconds = table.def.lifeCycle().expireAfterSeconds();
    return (steps > 0 && table.stepsSince(rowStep) > steps)
        || (seconds > 0 && second - rowSecond > seconds);
  }

  /** Looks at the next rows, and returns the hashes of those that have expired. */
  public long[] findExpired(Table table, int second, int maxRows) {
    if (expiry == null) {
      expiry = new IndexWalk(table.rows.index, table.rows.index.firstHash());
      oldestStep = (int) table.step;
      oldestSecond = second;
      boundsKnown = true;
    }
    LongStream.Builder expired = LongStream.builder();
    for (int seen = 0; seen < maxRows && !expiry.ended(); seen += Scratch.STAGE_KEYS) {
      for (int i = 0, count = expiry.next(); i < count; i++) {
        long row = table.rows.address(expiry.entries[i]);
        int rowStep = Memory.getInt(row + table.layout.stepAt());
        int rowSecond = Memory.getInt(row + table.layout.secondAt());
        if (isExpired(table, rowStep, rowSecond, second)) {
          expired.add(Entry.hash(expiry.entries[i]));
        } else {
          oldestStep = rowStep - oldestStep < 0 ? rowStep : oldestStep;
          oldestSecond = rowSecond - oldestSecond < 0 ? rowSecond : oldestSecond;
        }
      }
    }
    if (expiry.ended()) {
      expiry = null;
      sweptUpToStep = oldestStep;
    }
    return expired.build().toArray();
  }

  public boolean wantsCompaction(RowMap rows) {
    return compaction != null || rows.pages.isSparse() || (rows.size() == 0 && rows.bytes() > 0);
  }

  /** Moves the next rows to lower pages. This changes no row, so each copy does it by itself. */
  public void compact(RowMap rows, int maxRows) {
    if (rows.size() == 0) {
      rows.index.clear();
    }
    if (compaction == null) {
      compaction = new IndexWalk(rows.index, rows.index.firstHash());
    }
    for (int seen = 0; seen < maxRows && !compaction.ended(); seen += Scratch.STAGE_KEYS) {
      for (int i = 0, count = compaction.next(); i < count; i++) {
        long entry = compaction.entries[i];
        Entry.setRow(entry, rows.pages.lower(Entry.row(entry)));
      }
    }
    rows.pages.releaseEmptyPages();
    if (!rows.index.shrinkSome() && compaction.ended()) {
      compaction = null;
    }
  }
}
