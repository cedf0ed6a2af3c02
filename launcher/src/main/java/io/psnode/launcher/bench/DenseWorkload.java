package io.psnode.launcher.bench;

import io.psnode.api.internal.Limits;
import io.psnode.client.Batch;
import io.psnode.client.DenseTensor;
import io.psnode.client.PsClient;
import java.util.function.IntConsumer;

/** Pushes one large gradient, and pulls the weights. Its rows are the tensor's blocks. */
final class DenseWorkload implements TimedWorkload {
  private static final int FLOATS = 4_194_304;

  private final float[] gradient = BenchData.gradients(FLOATS);
  private final String name;
  private final boolean combined;

  DenseWorkload(ScratchTables tables, boolean combined) {
    this.name = tables.dense(gradient);
    this.combined = combined;
  }

  @Override
  public int rowsPerStep() {
    return FLOATS / Limits.DENSE_BLOCK_FLOATS;
  }

  @Override
  public IntConsumer stepOf(PsClient ps) {
    DenseTensor tensor = ps.tensor(name);
    float[] weights = new float[FLOATS];
    return step -> {
      if (combined) {
        Batch.create().push(tensor, gradient).pull(tensor, weights).run();
      } else {
        tensor.push(gradient);
        tensor.pull(weights);
      }
    };
  }
}
