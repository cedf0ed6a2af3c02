package io.psnode.bench.recovery;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;

/**
 * The program behind {@code bench/recovery}. One server with default settings takes the {@code
 * sparse} workload, is killed in the middle of it, and is started again at once.
 */
public final class RecoveryFigures {
  private static final int DIM = 16;
  private static final int BATCH_KEYS = 8_192;
  private static final int REPORTS = 10;

  /** Enough to put one into every shard. */
  private static final long[] COUNTER_KEYS = LongStream.range(0, 256).toArray();

  private final int rows;
  private final Path folder;
  private final int port;
  private final AtomicLong steps = new AtomicLong();
  private volatile boolean done;

  private RecoveryFigures(int rows, Path folder) throws IOException {
    this.rows = rows;
    this.folder = folder;
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    new RecoveryFigures(Integer.parseInt(args[0]), Path.of(args[2])).run(Integer.parseInt(args[1]));
  }

  private void run(int loadSeconds) throws IOException, InterruptedException {
    Process server = startServer();
    ConnectOptions patient = ConnectOptions.defaults().timeout(Duration.ofMinutes(15));
    try (PsClient ps = PsClient.connect("127.0.0.1:" + port, patient)) {
      SparseTable table =
          ps.table(TableSpec.sparse("rows", DIM).optimizer(Optimizer.adagrad(0.01)));
      SparseTable counters =
          ps.table(
              TableSpec.sparse("counters", 1)
                  .optimizer(Optimizer.sgd(1))
                  .init(Initializer.zeros()));
      fill(table);
      CompletableFuture<Void> load = CompletableFuture.runAsync(() -> train(table, counters));
      watchDisk(loadSeconds);

      server.destroyForcibly().waitFor();
      long killedNanos = System.nanoTime();
      long bytes = folderBytes();
      long stepsAtKill = steps.get();
      server = startServer();
      // The step that was open may have had its answer already.
      while (steps.get() < stepsAtKill + 2 && !load.isDone()) {
        Thread.sleep(5);
      }
      double seconds = (System.nanoTime() - killedNanos) / 1e9;
      done = true;
      load.join();
      requireExact(counters);
      print(
          "serving again %.1f s after kill -9, from %,d MB; all %,d steps counted once",
          seconds, bytes / 1_000_000, steps.get());
    } finally {
      done = true;
      server.destroyForcibly().waitFor();
    }
  }

  private Process startServer() throws IOException {
    String java = ProcessHandle.current().info().command().orElseThrow();
    return new ProcessBuilder(
            java,
            "-jar",
            System.getProperty("java.class.path"),
            "--exit-with-parent",
            "--log-level=warn",
            "--port=" + port,
            "--cluster-port=0",
            "--http-port=0",
            "--data-dir=" + folder)
        .redirectOutput(ProcessBuilder.Redirect.DISCARD)
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
  }

  private void fill(SparseTable table) {
    for (long first = 0; first < rows; first += BATCH_KEYS) {
      long[] keys = LongStream.range(first, Math.min(rows, first + BATCH_KEYS)).toArray();
      table.push(keys, filled(keys.length * DIM, 0.01f));
    }
  }

  private void train(SparseTable table, SparseTable counters) {
    SplittableRandom random = new SplittableRandom(1);
    long[] keys = new long[BATCH_KEYS];
    float[] pulled = new float[BATCH_KEYS * DIM];
    float[] gradients = filled(pulled.length, 0.01f);
    float[] ones = filled(COUNTER_KEYS.length, 1);
    while (!done) {
      Arrays.setAll(keys, i -> random.nextInt(rows));
      table.pull(keys, pulled);
      Batch.create().push(table, keys, gradients).push(counters, COUNTER_KEYS, ones).run();
      steps.incrementAndGet();
    }
  }

  private void watchDisk(int seconds) throws InterruptedException {
    long startNanos = System.nanoTime();
    for (int report = 1; report <= REPORTS; report++) {
      long stepsBefore = steps.get();
      long mostBytes = 0;
      while (System.nanoTime() - startNanos < 1e9 * seconds * report / REPORTS) {
        mostBytes = Math.max(mostBytes, folderBytes());
        Thread.sleep(200);
      }
      double rate = (double) (steps.get() - stepsBefore) * BATCH_KEYS * REPORTS / seconds;
      print(
          "up to %4d s: %.2f M rows/s, at most %,d MB on disk",
          seconds * report / REPORTS, rate / 1e6, mostBytes / 1_000_000);
    }
  }

  private void requireExact(SparseTable counters) {
    if (!Arrays.equals(
        counters.pull(COUNTER_KEYS), filled(COUNTER_KEYS.length, (float) -steps.get()))) {
      throw new IllegalStateException("a counter is not at " + steps.get() + " steps");
    }
  }

  private long folderBytes() {
    File[] files = Objects.requireNonNull(folder.toFile().listFiles());
    return Arrays.stream(files).mapToLong(File::length).sum();
  }

  private static float[] filled(int length, float value) {
    float[] values = new float[length];
    Arrays.fill(values, value);
    return values;
  }

  @SuppressWarnings("AnnotateFormatMethod")
  private static void print(String format, Object... values) {
    System.out.println(String.format(Locale.ROOT, format, values));
  }
}
