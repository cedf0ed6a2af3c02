package io.psnode.client.internal;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import java.util.Arrays;

/**
 * Moves rows between their places in the caller's array and consecutive places in a frame. Short
 * rows pass through a small array, as one call into a buffer for each costs more than that copy.
 * Guarded by the event loop's lock.
 */
final class RowCopier {
  /** A stage should stay in the first-level cache. */
  private static final int STAGE_FLOATS = 2_048;

  private static final int LINE_FLOATS = 16;
  private static final int LONG_ROW_FLOATS = 256;
  private static final int PAGE_FLOATS = 1_024;

  private final float[] stage = new float[Limits.MAX_DIM];
  private final short[] halves = new short[Limits.MAX_DIM];

  /** Receives loads that exist only to fetch cache lines, so that they are kept. */
  float sink;

  /** Writes the rows at the positions from {@code from} up to {@code to} of the plan. */
  void pack(Transfer transfer, int from, int to, Views out, int at) {
    int width = transfer.width;
    int rowBytes = transfer.rowBytes();
    if (isCopiedDirectly(transfer)) {
      packLong(transfer, from, to, out, at);
      return;
    }
    int stageRows = stageRows(width);
    for (int first = from; first < to; first += stageRows) {
      int count = Math.min(stageRows, to - first);
      if (width >= 4 * LINE_FLOATS && width < LONG_ROW_FLOATS) {
        fetchFourLines(transfer, first, count);
      }
      gather(transfer, first, count);
      int firstAt = at + (first - from) * rowBytes;
      if (transfer.element == Section.FLOAT32) {
        out.floats().put(firstAt / Float.BYTES, stage, 0, count * width);
      } else {
        HalfFloats.narrowAll(transfer.element, stage, halves, count * width);
        out.shorts().put(firstAt / Short.BYTES, halves, 0, count * width);
      }
    }
  }

  /** The reverse of {@link #pack}. */
  void unpack(Transfer transfer, int from, int to, Views in, int at) {
    int width = transfer.width;
    int rowBytes = transfer.rowBytes();
    if (isCopiedDirectly(transfer)) {
      unpackLong(transfer, from, to, in, at);
      return;
    }
    int stageRows = stageRows(width);
    for (int first = from; first < to; first += stageRows) {
      int count = Math.min(stageRows, to - first);
      int firstAt = at + (first - from) * rowBytes;
      if (transfer.element == Section.FLOAT32) {
        in.floats().get(firstAt / Float.BYTES, stage, 0, count * width);
      } else {
        in.shorts().get(firstAt / Short.BYTES, halves, 0, count * width);
        HalfFloats.widenAll(transfer.element, halves, stage, count * width);
      }
      scatter(transfer, first, count);
    }
  }

  private static int stageRows(int width) {
    return Math.max(1, STAGE_FLOATS / width);
  }

  private static boolean isCopiedDirectly(Transfer transfer) {
    return transfer.element == Section.FLOAT32 && transfer.width >= LONG_ROW_FLOATS;
  }

  /** Only the last block of a dense tensor is short, and it is padded with zeros. */
  private void gather(Transfer transfer, int first, int count) {
    int[] rows = transfer.plan.rows;
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int i = 0; i < count; i++) {
      int row = rows[first + i];
      float[] source = row < 0 ? transfer.plan.sums : values;
      int start = (row < 0 ? ~row : row) * width;
      int floats = Math.min(width, source.length - start);
      System.arraycopy(source, start, stage, i * width, floats);
      if (floats < width) {
        Arrays.fill(stage, i * width + floats, (i + 1) * width, 0);
      }
    }
  }

  private void scatter(Transfer transfer, int first, int count) {
    int[] rows = transfer.plan.rows;
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int i = 0; i < count; i++) {
      int start = rows[first + i] * width;
      System.arraycopy(stage, i * width, values, start, Math.min(width, values.length - start));
    }
  }

  private void packLong(Transfer transfer, int from, int to, Views out, int at) {
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int position = from; position < to; position++) {
      fetchAhead(transfer, from, position, to);
      int index = at / Float.BYTES + (position - from) * width;
      int row = transfer.plan.rows[position];
      if (row >= 0 && values.length - row * width >= width) {
        out.floats().put(index, values, row * width, width);
      } else {
        gather(transfer, position, 1);
        out.floats().put(index, stage, 0, width);
      }
    }
  }

  private void unpackLong(Transfer transfer, int from, int to, Views in, int at) {
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int position = from; position < to; position++) {
      fetchAhead(transfer, from, position, to);
      int index = at / Float.BYTES + (position - from) * width;
      int start = transfer.plan.rows[position] * width;
      in.floats().get(index, values, start, Math.min(width, values.length - start));
    }
  }

  /** The processor overlaps the misses of shorter rows by itself. */
  private void fetchFourLines(Transfer transfer, int first, int count) {
    float[] values = transfer.operation.values();
    float sum = 0;
    for (int i = first; i < first + count; i++) {
      int start = startOf(transfer, i);
      sum +=
          (values[start] + values[start + LINE_FLOATS])
              + (values[start + 2 * LINE_FLOATS] + values[start + 3 * LINE_FLOATS]);
    }
    sink = sum;
  }

  /** The processor follows a long row only after some misses, so four rows start side by side. */
  private void fetchAhead(Transfer transfer, int from, int position, int to) {
    if ((position - from) % 4 != 0 || to - position < 4) {
      return;
    }
    float[] values = transfer.operation.values();
    int first = startOf(transfer, position);
    int second = startOf(transfer, position + 1);
    int third = startOf(transfer, position + 2);
    int fourth = startOf(transfer, position + 3);
    int room = values.length - Math.max(Math.max(first, second), Math.max(third, fourth));
    int floats = Math.min(room, Math.min(transfer.width, PAGE_FLOATS));
    float sum = 0;
    for (int i = 0; i < floats; i += LINE_FLOATS) {
      sum += (values[first + i] + values[second + i]) + (values[third + i] + values[fourth + i]);
    }
    sink = sum;
  }

  /** A summed row is not in the caller's array, so the first row stands in for it. */
  private static int startOf(Transfer transfer, int position) {
    return Math.max(0, transfer.plan.rows[position]) * transfer.width;
  }
}
