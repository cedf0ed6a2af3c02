package io.psnode.launcher.bench;

import io.psnode.client.Batch;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.function.IntConsumer;

/** Pulls distinct uniform keys, and pushes their gradients. */
final class SparseWorkload implements TimedWorkload {
  static final int BATCH_KEYS = 8_192;
  private static final int BATCHES = 512;

  private final String name;
  private final long[][] batches;
  private final boolean combined;

  SparseWorkload(String name, int rows, boolean combined) {
    this.name = name;
    this.batches = BenchData.uniformBatches(BATCHES, BATCH_KEYS, rows);
    this.combined = combined;
  }

  @Override
  public int rowsPerStep() {
    return BATCH_KEYS;
  }

  @Override
  public IntConsumer stepOf(PsClient ps) {
    SparseTable table = ps.table(name);
    float[] gradients = BenchData.gradients(BATCH_KEYS * table.dim());
    float[] rows = new float[gradients.length];
    return step -> {
      long[] keys = batches[step % BATCHES];
      if (combined) {
        long[] next = batches[(step + 1) % BATCHES];
        Batch.create().push(table, keys, gradients).pull(table, next, rows).run();
      } else {
        table.pull(keys, rows);
        table.push(keys, gradients);
      }
    };
  }
}
