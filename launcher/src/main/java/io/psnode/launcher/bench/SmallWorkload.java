package io.psnode.launcher.bench;

import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.function.IntConsumer;

/** Pulls a few keys, as serving does. */
final class SmallWorkload implements TimedWorkload {
  private static final int BATCH_KEYS = 64;
  private static final int BATCHES = 16_384;

  private final String name;
  private final long[][] batches;

  SmallWorkload(String name, int rows) {
    this.name = name;
    this.batches = BenchData.uniformBatches(BATCHES, BATCH_KEYS, rows);
  }

  @Override
  public int rowsPerStep() {
    return BATCH_KEYS;
  }

  @Override
  public int movesPerRow() {
    return 1;
  }

  @Override
  public IntConsumer stepOf(PsClient ps) {
    SparseTable table = ps.table(name);
    float[] rows = new float[BATCH_KEYS * table.dim()];
    return step -> table.pull(batches[step % BATCHES], rows);
  }
}
