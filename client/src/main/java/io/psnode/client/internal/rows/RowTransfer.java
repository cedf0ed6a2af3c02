package io.psnode.client.internal.rows;

import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.api.internal.changes.ChangePage;
import io.psnode.api.internal.changes.PageRequest;
import io.psnode.client.internal.connection.FrameViews;
import io.psnode.transport.MalformedFrameException;
import org.jspecify.annotations.Nullable;

/**
 * Encodes one operation as the sections of a request, and decodes their replies into the caller's
 * arrays. A key that repeats travels only once.
 */
public final class RowTransfer {
  final TableOperation operation;
  public final TableDef table;
  final KeyPlan plan;
  final int element;
  final int width;

  /** What the last scan returned. */
  public int scannedRows;

  public long nextCursor;
  public boolean scanEnded;

  /** For a page of a change stream or an export: its request, and the last answer. */
  private @Nullable PageRequest pageRequest;

  @Nullable ChangePage page;

  RowTransfer(TableRef any, PageRequest request, KeyPlan noKeys) {
    this.operation =
        new TableOperation(any, request.op(), 0, new long[0], new float[0], null, 0, 0);
    this.table = request.table();
    this.plan = noKeys;
    this.width = table.dim();
    this.element = Section.FLOAT32;
    this.pageRequest = request;
  }

  /** Throws if a value cannot be sent. */
  RowTransfer(TableOperation operation, KeyPlan plan, int shards, int wireElement) {
    this.operation = operation;
    this.table = operation.table().definition();
    this.plan = plan;
    this.width = table.dim();
    int op = operation.op();
    this.element = op == Section.PULL || op == Section.PUSH ? wireElement : Section.FLOAT32;
    if (op != Section.SCAN) {
      plan.sort(operation.keys(), shards);
    }
    if (!operation.isRead()) {
      prepareValues();
    }
  }

  private void prepareValues() {
    float[] values = operation.values();
    int bad = FiniteValues.firstUnfit(values, values.length, element);
    if (bad >= 0) {
      String key = table.dense() ? "" : " (key " + operation.keys()[bad / width] + ")";
      throw unfit("the value at index " + bad + key, values[bad]);
    }
    if (operation.op() == Section.ASSIGN) {
      plan.keepLastRepeats();
    } else if (operation.op() != Section.DELETE) {
      int floats = plan.sumRepeats(values, width);
      bad = FiniteValues.firstUnfit(plan.sums, floats, element);
      if (bad >= 0) {
        throw unfit("the sum of the values of key " + plan.keyOfSum(bad / width), plan.sums[bad]);
      }
    }
  }

  private PsException unfit(String what, float value) {
    String rule = Float.isFinite(value) ? "too large for 16 bits" : "values must be finite";
    return ErrorCode.INVALID.exception(
        "table '" + table.name() + "': " + what + " is " + value + "; " + rule);
  }

  int requestBytes(int count) {
    return (int) Section.requestBytes(operation.op(), element, count, width);
  }

  int replyBytes(int count) {
    return (int) Section.replyBytes(operation.op(), element, operation.flags(), count, width);
  }

  /** At least what one more key adds to a request and its reply together. */
  int bytesPerKey() {
    return operation.op() == Section.DELETE ? 8 : 9 + rowBytes();
  }

  int rowBytes() {
    return width * (element == Section.FLOAT32 ? 4 : 2);
  }

  /** Writes the section for the positions from {@code from} up to {@code to}. */
  void pack(int from, int to, FrameViews out, int at, RowCopier copier) {
    if (pageRequest != null) {
      pageRequest.writeTo(out.bytes(), at);
      return;
    }
    int op = operation.op();
    int count = to - from;
    Section.putHeader(
        out.bytes(),
        at,
        table.id(),
        op,
        element,
        operation.flags(),
        count,
        width,
        operation.rate(),
        operation.step());
    if (op == Section.SCAN) {
      return;
    }
    int keysAt = at + Section.HEADER_BYTES;
    out.longs().put(keysAt / 8, plan.keys, from, count);
    if (op == Section.PULL || op == Section.DELETE) {
      return;
    }
    out.bytes().putLong(at + requestBytes(count) - 8, 0); // the padding, if there is any
    copier.pack(this, from, to, out, keysAt + Long.BYTES * count);
  }

  /** Reads the answer to what {@link #pack} wrote. */
  void unpack(int from, int to, FrameViews in, int at, RowCopier copier) {
    if (pageRequest != null) {
      page = ChangePage.read(pageRequest, in.bytes(), at);
      if (page == null) {
        throw new MalformedFrameException("it answered with more changes than were asked for");
      }
      return;
    }
    if (operation.op() == Section.SCAN) {
      unpackScan(to - from, in, at);
      return;
    }
    copier.unpack(this, from, to, in, at);
    boolean[] found = operation.found();
    if (found != null) {
      int foundAt = at + (int) Section.valueBytes(element, to - from, width);
      for (int position = from; position < to; position++) {
        found[plan.rows[position]] = in.bytes().get(foundAt + position - from) != 0;
      }
    }
  }

  private void unpackScan(int room, FrameViews in, int at) {
    nextCursor = in.bytes().getLong(at);
    scannedRows = in.bytes().getInt(at + 8);
    scanEnded = in.bytes().getInt(at + 12) != 0;
    if (scannedRows < 0 || scannedRows > room) {
      throw new MalformedFrameException("it answered a scan with more rows than were asked for");
    }
    int keysAt = at + Section.SCAN_HEADER_BYTES;
    in.longs().get(keysAt / 8, operation.keys(), 0, scannedRows);
    in.floats().get(keysAt / 4 + 2 * room, operation.values(), 0, scannedRows * width);
  }

  /** Ends a pull, which fetched each key once. */
  void fillRepeats() {
    if (operation.op() == Section.PULL) {
      plan.copyToRepeats(operation.values(), width);
      boolean[] found = operation.found();
      if (found != null) {
        plan.copyToRepeats(found, 1);
      }
    }
  }
}
