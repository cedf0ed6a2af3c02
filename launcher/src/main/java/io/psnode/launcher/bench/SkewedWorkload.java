package io.psnode.launcher.bench;

import io.psnode.client.Batch;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntConsumer;

/** A click model's step: one key of each example in each of 26 tables, and many of them alike. */
final class SkewedWorkload implements TimedWorkload {
  private static final int TABLES = 26;
  private static final int EXAMPLES = 1_024;
  private static final int BATCHES = 128;
  private static final double ZIPF_EXPONENT = 1.05;

  private final List<String> names = new ArrayList<>();
  private final long[][][] keys = new long[BATCHES][TABLES][];
  private final int dim;
  private final boolean combined;

  SkewedWorkload(ScratchTables tables, int dim, int rows, boolean combined, Measurements figures) {
    this.dim = dim;
    this.combined = combined;
    for (int i = 0; i < TABLES; i++) {
      SparseTable table = tables.sparse(dim);
      tables.checkAdagrad(table);
      ScratchTables.fill(table, rows / TABLES);
      names.add(table.name());
    }
    double[] cumulative = new double[rows / TABLES];
    Arrays.setAll(cumulative, row -> Math.pow(row + 1, -ZIPF_EXPONENT));
    Arrays.parallelPrefix(cumulative, Double::sum);
    SplittableRandom random = new SplittableRandom(1);
    long distinct = 0;
    for (long[][] batch : keys) {
      for (int table = 0; table < TABLES; table++) {
        batch[table] = draw(random, cumulative);
        distinct += Arrays.stream(batch[table]).distinct().count();
      }
    }
    figures.put("rows", rows);
    figures.put("dim", dim);
    figures.put("distinct_share", (double) distinct / BATCHES / rowsPerStep());
  }

  private static long[] draw(SplittableRandom random, double[] cumulative) {
    return random
        .doubles(EXAMPLES, 0, cumulative[cumulative.length - 1])
        .mapToInt(mass -> Arrays.binarySearch(cumulative, mass))
        .mapToLong(place -> BenchData.keyOf(place < 0 ? ~place : place))
        .toArray();
  }

  @Override
  public int rowsPerStep() {
    return TABLES * EXAMPLES;
  }

  @Override
  public IntConsumer stepOf(PsClient ps) {
    List<SparseTable> tables = names.stream().map(ps::table).toList();
    float[] gradients = BenchData.gradients(EXAMPLES * dim);
    float[][] rows = new float[TABLES][gradients.length];
    return step -> {
      Batch pushes = Batch.create();
      Batch pulls = combined ? pushes : Batch.create();
      for (int i = 0; i < TABLES; i++) {
        pushes.push(tables.get(i), keys[step % BATCHES][i], gradients);
      }
      for (int i = 0; i < TABLES; i++) {
        pulls.pull(tables.get(i), keys[(step + 1) % BATCHES][i], rows[i]);
      }
      pushes.run();
      if (!combined) {
        pulls.run();
      }
    };
  }
}
