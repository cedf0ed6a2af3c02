package io.psnode.shards.kernel;

import com.sun.management.ThreadMXBean;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.PlainRule;
import io.psnode.shards.optimizer.RowBatch;
import io.psnode.shards.optimizer.TableOptimizer;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;

/** Warms up {@link InPlaceOptimizers} on dummy rows, and checks their results. */
final class KernelTrial {
  private static final int MAX_ROWS = 8;
  private static final int MAX_DIM = 8 * VectorApi.LANES;

  /** In floats. Each row has room for its weights and one vector of state. */
  private static final int GRADIENTS_AT = 2 * MAX_DIM * MAX_ROWS;

  private final ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
  private final ByteBuffer memory =
      ByteBuffer.allocateDirect(Float.BYTES * (GRADIENTS_AT + MAX_DIM * MAX_ROWS));
  private final List<TableOptimizer> optimizers = List.of(plain("sgd"), plain("adagrad"));
  private final long[] rows = new long[MAX_ROWS];
  private final InPlaceOptimizers kernels;

  KernelTrial(InPlaceOptimizers kernels) {
    this.kernels = kernels;
    Arrays.setAll(rows, row -> Memory.offset(memory) + 2L * Float.BYTES * MAX_DIM * row);
  }

  private static TableOptimizer plain(String kind) {
    return new TableOptimizer(new TableDef.Rule(kind, Map.of()));
  }

  /**
   * Whether the kernels run without allocating, which shows that the JIT has compiled them. The
   * shapes vary, so that it specializes for none.
   */
  boolean runsWithoutGarbage() {
    long before = threads.getCurrentThreadAllocatedBytes();
    for (int i = 0; i < optimizers.size(); i++) {
      for (int dim = VectorApi.LANES; dim <= MAX_DIM; dim *= 2) {
        for (int count = 1; count <= MAX_ROWS; count++) {
          run(optimizers.get(i), count, dim);
        }
      }
    }
    return before > 0 && threads.getCurrentThreadAllocatedBytes() == before;
  }

  /**
   * The kernels rest on the JDK's internals, and one wrong bit would make a shard's copies diverge.
   */
  boolean agreesWithOptimizers() {
    return optimizers.stream().allMatch(this::agreesWith);
  }

  private boolean agreesWith(TableOptimizer optimizer) {
    Random random = new Random(1);
    RowBatch batch = new RowBatch();
    batch.rows = 1;
    batch.dim = MAX_DIM;
    batch.rate = optimizer.rate();
    for (int i = 0; i < MAX_DIM; i++) {
      int exponent = i % 2 == 0 ? 0 : -2 * i; // down to subnormal results
      batch.weights[i] = Math.scalb(random.nextFloat() - 0.5f, exponent);
      batch.gradients[i] = Math.scalb(random.nextFloat() - 0.5f, exponent);
      batch.vectors[0][i] = Math.scalb(random.nextFloat(), 2 * exponent);
    }
    FloatBuffer floats = memory.order(ByteOrder.nativeOrder()).asFloatBuffer();
    floats.put(0, batch.weights, 0, MAX_DIM);
    floats.put(MAX_DIM, batch.vectors[0], 0, MAX_DIM);
    floats.put(GRADIENTS_AT, batch.gradients, 0, MAX_DIM);
    run(optimizer, 1, MAX_DIM);
    optimizer.step(batch);
    float[] row = new float[2 * MAX_DIM];
    floats.get(0, row);
    return Arrays.equals(row, 0, MAX_DIM, batch.weights, 0, MAX_DIM)
        && Arrays.equals(row, MAX_DIM, 2 * MAX_DIM, batch.vectors[0], 0, MAX_DIM);
  }

  private void run(TableOptimizer optimizer, int count, int dim) {
    PlainRule rule = Objects.requireNonNull(optimizer.plain());
    long gradients = Memory.offset(memory) + (long) Float.BYTES * GRADIENTS_AT;
    try {
      kernels.apply(rule, rows, count, Float.BYTES * dim, gradients, (float) optimizer.rate());
    } finally {
      Reference.reachabilityFence(memory);
    }
  }
}
