package io.psnode.client.internal.table;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.client.Rows;
import io.psnode.client.internal.connection.Deadline;
import io.psnode.client.internal.rows.RowClient;
import io.psnode.client.internal.rows.RowTransfer;
import io.psnode.client.internal.rows.TableOperation;
import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.jspecify.annotations.Nullable;

/** Walks a table shard by shard. Each page is a call of its own, and no page is empty. */
final class TableScan implements Iterator<Rows> {
  private static final int PAGE_BYTES = 512 << 10;

  private final SparseHandle table;
  private final RowClient calls;
  private final long[] keys;
  private final float[] values;
  private int tableId;
  private int shard;
  private long cursor;
  private boolean begun;
  private @Nullable Rows page;

  TableScan(SparseHandle table) {
    this.table = table;
    this.calls = table.calls();
    this.keys = new long[PAGE_BYTES / (8 + 4 * table.dim())];
    this.values = new float[keys.length * table.dim()];
  }

  @Override
  public boolean hasNext() {
    while (page == null && shard < calls.shardCount(calls.deadline())) {
      RowTransfer fetched = fetch(calls.deadline());
      int rows = fetched.scannedRows;
      if (rows > 0) {
        page = new Rows(Arrays.copyOf(keys, rows), Arrays.copyOf(values, rows * table.dim()));
      }
      cursor = fetched.scanEnded ? 0 : fetched.nextCursor;
      shard += fetched.scanEnded ? 1 : 0;
    }
    return page != null;
  }

  private RowTransfer fetch(Deadline deadline) {
    TableOperation operation =
        new TableOperation(table, Section.SCAN, 0, keys, values, null, 0, cursor);
    RowTransfer fetched;
    try {
      fetched = calls.scan(operation, shard, deadline);
    } catch (PsException.RolledBack restored) {
      table.reopen(deadline);
      fetched = calls.scan(operation, shard, deadline);
    }
    if (begun && fetched.table.id() != tableId) {
      throw ErrorCode.ROLLED_BACK.exception(
          "table '" + table.name() + "' was restored during the scan; start it again");
    }
    begun = true;
    tableId = fetched.table.id();
    return fetched;
  }

  @Override
  public Rows next() {
    Rows next = hasNext() ? page : null;
    if (next == null) {
      throw new NoSuchElementException("the scan has ended");
    }
    page = null;
    return next;
  }
}
