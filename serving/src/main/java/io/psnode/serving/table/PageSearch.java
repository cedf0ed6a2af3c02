package io.psnode.serving.table;

import io.psnode.shards.kernel.DotProducts;
import io.psnode.shards.kernel.VectorApi;
import io.psnode.shards.memory.Memory;

/**
 * One thread's share of a search. It estimates every score in float32, on vector instructions, and
 * computes it in float64 only where the estimate, with all its possible error, could be among the
 * best. So the result is exact, and the same whichever instructions a replica has.
 */
final class PageSearch implements AutoCloseable {
  final TopRows best;

  private final WeightTable table;
  private final WeightPages pages;
  private final NearestQuery query;
  private final RowCodec codec;
  private final int queryBytes;

  /** The query at length 1, padded with zeros to whole vectors; then room for a widened page. */
  private final long scratch;

  private final float[] row;
  private final float[] estimates;
  private final float[] lengths;

  PageSearch(WeightTable table, NearestQuery query) {
    this.table = table;
    this.pages = table.pages;
    this.query = query;
    this.best = new TopRows(query.k);
    this.codec = new RowCodec(table.type, table.dim);
    this.row = new float[table.dim];
    this.estimates = new float[pages.rowsPerPage];
    this.lengths = new float[pages.rowsPerPage];
    this.queryBytes = (4 * table.dim + VectorApi.BYTES - 1) & -VectorApi.BYTES;
    int pageBytes = table.type == WeightType.FLOAT32 ? 0 : 4 * table.dim * pages.rowsPerPage;
    int bytes = queryBytes + pageBytes + VectorApi.BYTES;
    this.scratch = Memory.allocate(bytes);
    Memory.zero(null, scratch, bytes);
    for (int i = 0; i < table.dim && query.length > 0; i++) {
      Memory.putFloat(scratch + 4L * i, (float) (query.vector[i] / query.length));
    }
  }

  /** Returns false if the table has no such page. */
  boolean search(int page) {
    table.reading.lock();
    try {
      long first = (long) page * pages.rowsPerPage;
      int count = (int) Math.min(pages.rowsPerPage, pages.rowsUsed() - first);
      if (count > 0) {
        estimate((int) first, count);
        offerCandidates((int) first, count);
      }
      return count > 0;
    } finally {
      table.reading.unlock();
    }
  }

  private void estimate(int first, int count) {
    int rowBytes = 4 * table.dim;
    long rows = pages.weights(first);
    if (table.type != WeightType.FLOAT32) {
      rows = scratch + queryBytes;
      for (int i = 0; i < count; i++) {
        decode(first + i);
        Memory.copy(row, Memory.FLOATS, null, rows + (long) i * rowBytes, rowBytes);
      }
    }
    DotProducts.compute(rows, count, rowBytes, scratch, queryBytes, estimates);
    pages.lengths(first, count, lengths);
  }

  private void offerCandidates(int first, int count) {
    // Each product and each sum errs by at most 2^-24 of the row's length, or underflows.
    double relativeError = (table.dim + 8) * 0x1p-23;
    double absoluteError = (double) table.dim * Float.MIN_NORMAL;
    for (int i = 0; i < count; i++) {
      double length = lengths[i];
      double atMost = estimates[i] + relativeError * length + absoluteError;
      double needed = query.cosine ? best.bar() * length : best.bar() / query.length;
      // A comparison with NaN is false, so an estimate that has overflowed rules nothing out.
      boolean ruledOut = atMost < needed && estimates[i] != Float.NEGATIVE_INFINITY;
      if (!ruledOut && length >= 0) {
        decode(first + i);
        best.offer(pages.key(first + i), query.score(row));
      }
    }
  }

  private void decode(int number) {
    codec.decode(pages.weights(number), pages.scale(number), row, 0);
  }

  @Override
  public void close() {
    Memory.free(scratch);
  }
}
