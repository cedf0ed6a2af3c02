package io.psnode.launcher.bench;

import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;

/** Times the sparse workload on a server and a client whose code the JIT has not compiled yet. */
final class FirstSeconds {
  private static final int TIMED_SECOND = 4;

  private FirstSeconds() {}

  /** Fills a table, which counts as part of those seconds, and returns the workload on it. */
  static TimedWorkload measure(PsClient ps, SparseTable table, int rows, Measurements figures) {
    SparseWorkload workload = new SparseWorkload(table.name(), rows, false);
    IntConsumer step = workload.stepOf(ps);
    long start = System.nanoTime();
    ScratchTables.fill(table, rows);
    long stepsInTime = 0;
    for (int number = 0, second = 1; second <= TIMED_SECOND; number++) {
      step.accept(number);
      second = 1 + (int) TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - start);
      stepsInTime += second == TIMED_SECOND ? 1 : 0;
    }
    figures.put("fourth_second_rows_per_s", stepsInTime * workload.rowsPerStep());
    return workload;
  }
}
