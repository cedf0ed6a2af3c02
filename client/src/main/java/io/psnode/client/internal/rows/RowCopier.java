package io.psnode.client.internal.rows;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.client.internal.connection.FrameViews;
import java.nio.FloatBuffer;
import java.util.Arrays;

/**
 * Moves rows between their places in the caller's array and consecutive places in a frame. Short
 * rows pass through a small array, as one call into a buffer for each costs more than that copy.
 * Guarded by the event loop's lock.
 */
final class RowCopier {
  /** The floats of the staging array to use at a time, so that they stay in the L1 cache. */
  private static final int STAGE_FLOATS = 2_048;

  private static final int LINE_FLOATS = 16;
  private static final int MEDIUM_ROW_FLOATS = 4 * LINE_FLOATS;
  private static final int LONG_ROW_FLOATS = 256;
  private static final int LONG_GROUP_ROWS = 4;
  private static final int PAGE_FLOATS = 1_024;

  private final float[] stage = new float[Limits.MAX_DIM];
  private final short[] halves = new short[Limits.MAX_DIM];

  /** Receives loads that exist only to fetch cache lines, so that they are kept. */
  float sink;

  /** Writes the rows at the positions from {@code from} up to {@code to} of the plan. */
  void pack(RowTransfer transfer, int from, int to, FrameViews out, int at) {
    int width = transfer.width;
    int groupRows = groupRows(transfer);
    for (int first = from; first < to; first += groupRows) {
      int count = Math.min(groupRows, to - first);
      int firstAt = at + (first - from) * transfer.rowBytes();
      fetch(transfer, first, count);
      if (isCopiedDirectly(transfer)) {
        putEach(transfer, first, count, out.floats(), firstAt / Float.BYTES);
        continue;
      }
      gather(transfer, first, count);
      if (transfer.element == Section.FLOAT32) {
        out.floats().put(firstAt / Float.BYTES, stage, 0, count * width);
      } else {
        HalfFloats.narrowAll(transfer.element, stage, halves, count * width);
        out.shorts().put(firstAt / Short.BYTES, halves, 0, count * width);
      }
    }
  }

  /** The reverse of {@link #pack}. */
  void unpack(RowTransfer transfer, int from, int to, FrameViews in, int at) {
    int width = transfer.width;
    int groupRows = groupRows(transfer);
    for (int first = from; first < to; first += groupRows) {
      int count = Math.min(groupRows, to - first);
      int firstAt = at + (first - from) * transfer.rowBytes();
      fetch(transfer, first, count);
      if (isCopiedDirectly(transfer)) {
        getEach(transfer, first, count, in.floats(), firstAt / Float.BYTES);
        continue;
      }
      if (transfer.element == Section.FLOAT32) {
        in.floats().get(firstAt / Float.BYTES, stage, 0, count * width);
      } else {
        in.shorts().get(firstAt / Short.BYTES, halves, 0, count * width);
        HalfFloats.widenAll(transfer.element, halves, stage, count * width);
      }
      scatter(transfer, first, count);
    }
  }

  /** How many rows are fetched together, and then copied. */
  private static int groupRows(RowTransfer transfer) {
    return isCopiedDirectly(transfer) && transfer.width >= LONG_ROW_FLOATS
        ? LONG_GROUP_ROWS
        : Math.max(1, STAGE_FLOATS / transfer.width);
  }

  private static boolean isCopiedDirectly(RowTransfer transfer) {
    return transfer.element == Section.FLOAT32 && transfer.width >= MEDIUM_ROW_FLOATS;
  }

  /** Only the last block of a dense tensor is short, and it is padded with zeros. */
  private void gather(RowTransfer transfer, int first, int count) {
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

  private void scatter(RowTransfer transfer, int first, int count) {
    int[] rows = transfer.plan.rows;
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int i = 0; i < count; i++) {
      int start = rows[first + i] * width;
      System.arraycopy(stage, i * width, values, start, Math.min(width, values.length - start));
    }
  }

  private void putEach(RowTransfer transfer, int first, int count, FloatBuffer out, int index) {
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int i = 0; i < count; i++) {
      int row = transfer.plan.rows[first + i];
      if (row >= 0 && values.length - row * width >= width) {
        out.put(index + i * width, values, row * width, width);
      } else {
        gather(transfer, first + i, 1);
        out.put(index + i * width, stage, 0, width);
      }
    }
  }

  private static void getEach(
      RowTransfer transfer, int first, int count, FloatBuffer in, int index) {
    float[] values = transfer.operation.values();
    int width = transfer.width;
    for (int i = 0; i < count; i++) {
      int start = transfer.plan.rows[first + i] * width;
      in.get(index + i * width, values, start, Math.min(width, values.length - start));
    }
  }

  /** Short rows gain only on their way out, and only if each fills a cache line. */
  private void fetch(RowTransfer transfer, int first, int count) {
    if (transfer.width >= LONG_ROW_FLOATS) {
      if (count == LONG_GROUP_ROWS) {
        fetchSideBySide(transfer, first);
      }
    } else if (transfer.width >= MEDIUM_ROW_FLOATS) {
      fetchFiveLines(transfer, first, count);
    } else if (transfer.width >= LINE_FLOATS && !transfer.operation.isRead()) {
      fetchEnds(transfer, first, count);
    }
  }

  private void fetchEnds(RowTransfer transfer, int first, int count) {
    float[] values = transfer.operation.values();
    int bits = 0;
    for (int i = first; i < first + count; i++) {
      int start = startOf(transfer, i);
      int last = Math.min(start + transfer.width, values.length) - 1;
      bits += Float.floatToRawIntBits(values[start]) ^ Float.floatToRawIntBits(values[last]);
    }
    sink = bits;
  }

  /** An array's rows are not aligned, so one that is four lines long lies in five. */
  private void fetchFiveLines(RowTransfer transfer, int first, int count) {
    float[] values = transfer.operation.values();
    float sum = 0;
    for (int i = first; i < first + count; i++) {
      int start = startOf(transfer, i);
      sum +=
          (values[start] + values[start + LINE_FLOATS])
              + (values[start + 2 * LINE_FLOATS] + values[start + 3 * LINE_FLOATS])
              + values[start + MEDIUM_ROW_FLOATS - 1];
    }
    sink = sum;
  }

  /** The processor follows a long row only after some misses, so four rows start together. */
  private void fetchSideBySide(RowTransfer transfer, int position) {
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
  private static int startOf(RowTransfer transfer, int position) {
    return Math.max(0, transfer.plan.rows[position]) * transfer.width;
  }
}
