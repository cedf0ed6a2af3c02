package io.psnode.launcher.bench;

import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions.WireType;
import io.psnode.client.DenseTensor;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntToDoubleFunction;
import java.util.stream.LongStream;

/** Makes, checks and fills a run's tables, under names of its own, and drops them afterwards. */
final class ScratchTables implements AutoCloseable {
  private static final double RATE = 0.01;
  private static final double ADAGRAD_EPS = 1e-10;
  private static final double MAX_WARM_UP_SECONDS = 2;

  private final PsClient ps;
  private final Output output;
  private final double tolerance;
  private final String prefix = "bench-" + UUID.randomUUID().toString().substring(0, 8) + "-";
  private final List<String> names = new CopyOnWriteArrayList<>();

  ScratchTables(PsClient ps, WireType wireType, Output output) {
    this.ps = ps;
    this.output = output;
    this.tolerance = wireType == WireType.FLOAT32 ? 1e-6 : 1e-3;
    Runtime.getRuntime().addShutdownHook(new Thread(this::dropAll));
  }

  SparseTable sparse(int dim) {
    String name = prefix + names.size();
    SparseTable table = ps.table(TableSpec.sparse(name, dim).optimizer(Optimizer.adagrad(RATE)));
    names.add(name);
    return table;
  }

  /** A tensor that has taken this gradient once, with the right result. */
  String dense(float[] gradient) {
    String name = prefix + names.size();
    TableSpec spec = TableSpec.dense(name, gradient.length).optimizer(Optimizer.sgd(RATE));
    DenseTensor tensor = ps.tensor(spec);
    names.add(name);
    float[] before = tensor.pull();
    tensor.push(gradient);
    check(tensor.pull(), i -> before[i] - RATE * gradient[i]);
    return name;
  }

  /**
   * A table of {@code rows} rows. Another one is filled first, so that the slowest call shows what
   * growing costs, and not the first run of the code.
   */
  String filled(int dim, int rows, double seconds, Measurements figures) {
    SparseTable warmUp = sparse(dim);
    checkAdagrad(warmUp);
    long end = System.nanoTime() + (long) (Math.min(seconds, MAX_WARM_UP_SECONDS) * 1e9);
    while (System.nanoTime() - end < 0) {
      fill(warmUp, Math.min(rows, 32 * SparseWorkload.BATCH_KEYS));
    }
    SparseTable table = sparse(dim);
    output.note("Filling a table with " + rows + " rows");
    long start = System.nanoTime();
    long slowestNanos = fill(table, rows);
    figures.put("rows", rows);
    figures.put("dim", dim);
    figures.put("fill_rows_per_s", rows * 1e9 / (System.nanoTime() - start));
    figures.put("fill_slowest_call_ms", slowestNanos / 1e6);
    return table.name();
  }

  /** Creates rows as training does, by pushing to them. Returns the longest call's nanoseconds. */
  static long fill(SparseTable table, int rows) {
    long[] keys = {};
    float[] gradients = {};
    long slowestNanos = 0;
    for (long first = 0; first < rows; first += keys.length) {
      int count = (int) Math.min(SparseWorkload.BATCH_KEYS, rows - first);
      if (keys.length != count) {
        keys = new long[count];
        gradients = BenchData.gradients(count * table.dim());
      }
      for (int i = 0; i < count; i++) {
        keys[i] = BenchData.keyOf(first + i);
      }
      long start = System.nanoTime();
      table.push(keys, gradients);
      slowestNanos = Math.max(slowestNanos, System.nanoTime() - start);
    }
    return slowestNanos;
  }

  /** Takes two steps on new rows, since the first one alone shows only a gradient's sign. */
  void checkAdagrad(SparseTable table) {
    long[] keys = LongStream.range(0, 256).map(BenchData::keyOf).toArray();
    float[] first = BenchData.gradients(keys.length * table.dim());
    float[] second = new float[first.length];
    for (int i = 0; i < first.length; i++) {
      first[i] += 1;
      second[i] = 2 - first[i];
    }
    float[] before = table.pull(keys);
    table.push(keys, first);
    table.push(keys, second);
    check(
        table.pull(keys),
        i ->
            before[i]
                - RATE * first[i] / (first[i] + ADAGRAD_EPS)
                - RATE * second[i] / (Math.hypot(first[i], second[i]) + ADAGRAD_EPS));
  }

  private void check(float[] actual, IntToDoubleFunction expected) {
    for (int i = 0; i < actual.length; i++) {
      if (!(Math.abs(actual[i] - expected.applyAsDouble(i)) <= tolerance)) {
        throw CommandFailure.failed(
            "an update is wrong: the server has %s at index %d, and a local computation %s"
                .formatted(actual[i], i, expected.applyAsDouble(i)));
      }
    }
  }

  private synchronized void dropAll() {
    try {
      while (!names.isEmpty()) {
        ps.drop(names.remove(0));
      }
    } catch (PsException e) {
      output.note("Could not drop the tables " + prefix + "*: " + e.getMessage());
      names.clear();
    }
  }

  @Override
  public void close() {
    dropAll();
  }
}
