package io.psnode.bench.export;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.client.Change;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.Main;
import io.psnode.launcher.local.ServerProcess;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Times {@code export} whole and with 1% of the rows changed, and takes a server's processor time
 * with and without a reader of its changes. {@code bench/changes} runs it as a source file. The
 * commands run in this JVM, whose start is in neither figure.
 */
final class ChangeFigures {
  private static final int BATCH_KEYS = 8_192;
  private static final int ROUNDS = 5;
  private static final int ROWS_PER_SECOND = 500_000;
  private static final int BATCHES_IN_A_POLL = 6;

  private final ServerProcess server;
  private final PsClient ps;
  private final SparseTable table;
  private final int rows;
  private final float[] gradients;
  private final SplittableRandom random = new SplittableRandom(1);
  private @Nullable String cursor;

  private ChangeFigures(ServerProcess server, PsClient ps, int rows, int dim) {
    this.server = server;
    this.ps = ps;
    this.rows = rows;
    this.table = ps.table(TableSpec.sparse("t", dim).optimizer(Optimizer.adagrad(0.01)));
    this.gradients = new float[BATCH_KEYS * dim];
    Arrays.fill(gradients, 0.1f);
  }

  public static void main(String[] args) throws IOException {
    Path folder = Path.of(args[0]);
    int rows = Integer.parseInt(args[1]);
    int dim = Integer.parseInt(args[2]);
    int seconds = Integer.parseInt(args[3]);
    Limits.checkRange("ROWS", rows, 2 * BATCH_KEYS, Integer.MAX_VALUE);
    String memory = "--memory=" + (256 + (64L + 9L * dim) * rows / 1_000_000) + "m";
    try (ServerProcess server =
            ServerProcess.start(memory, "--checkpoint-dir=" + folder.resolve("saves"));
        PsClient ps = PsClient.connect(server.address())) {
      ChangeFigures figures = new ChangeFigures(server, ps, rows, dim);
      figures.push(LongStream.range(0, rows));
      figures.exports(folder);
      figures.stream(seconds);
    }
  }

  private void push(LongStream numbers) {
    long[] keys = numbers.map(Keys::hash).toArray();
    for (int first = 0; first < keys.length; first += BATCH_KEYS) {
      long[] batch = Arrays.copyOfRange(keys, first, Math.min(keys.length, first + BATCH_KEYS));
      table.push(batch, Arrays.copyOf(gradients, batch.length * table.dim()));
    }
  }

  private void exports(Path folder) throws IOException {
    ps.checkpoints().save("base");
    push(random.longs(0, rows).distinct().limit(rows / 100));
    double[] whole = new double[ROUNDS];
    double[] changes = new double[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
      whole[round] = export(folder.resolve("whole"));
      changes[round] = export(folder.resolve("changes"), "--since=base");
    }
    print("whole_export_ms", median(whole), "changed_1%_export_ms", median(changes));
  }

  private double export(Path output, String... more) throws IOException {
    String[] command =
        Stream.concat(
                Stream.of(
                    "export", "--table=t", "--output=" + output, "--seeds=" + server.address()),
                Stream.of(more))
            .toArray(String[]::new);
    long start = System.nanoTime();
    if (Main.run(
            new PrintWriter(Writer.nullWriter()),
            new PrintWriter(System.err, true, StandardCharsets.UTF_8),
            command)
        != 0) {
      throw new IOException("the export failed");
    }
    double millis = (System.nanoTime() - start) / 1e6;
    try (Stream<Path> files = Files.list(output)) {
      for (Path file : files.toList()) {
        Files.delete(file);
      }
    }
    return millis;
  }

  /** The first round of each kind only warms up. */
  private void stream(int seconds) {
    double[] alone = new double[ROUNDS];
    double[] followed = new double[ROUNDS];
    train(seconds, false);
    // A table that was followed keeps its journal for a minute, so the two cannot take turns.
    Arrays.setAll(alone, round -> train(seconds, false));
    follow();
    train(seconds, true);
    Arrays.setAll(followed, round -> train(seconds, true));
    print("server_ns_a_row", median(alone), "with_a_reader", median(followed));
  }

  /** Pulls and pushes at a steady rate, and returns the server's processor time for a row. */
  private double train(int seconds, boolean follows) {
    int batches = seconds * ROWS_PER_SECOND / BATCH_KEYS;
    long before = serverNanos();
    long start = System.nanoTime();
    for (int batch = 1; batch <= batches; batch++) {
      long[] keys = random.longs(BATCH_KEYS, 0, rows).map(Keys::hash).toArray();
      table.pull(keys);
      table.push(keys, gradients);
      if (follows && batch % BATCHES_IN_A_POLL == 0) {
        follow();
      }
      LockSupport.parkNanos(
          start + 1_000_000_000L * batch * BATCH_KEYS / ROWS_PER_SECOND - System.nanoTime());
    }
    return (double) (serverNanos() - before) / batches / BATCH_KEYS;
  }

  private void follow() {
    for (Change change : table.changes(cursor)) {
      cursor = change.cursor();
    }
  }

  private long serverNanos() {
    return ProcessHandle.of(server.pid())
        .orElseThrow()
        .info()
        .totalCpuDuration()
        .orElseThrow()
        .toNanos();
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }

  private static void print(String baseName, double base, String name, double value) {
    System.out.printf(
        Locale.ROOT,
        "%-24s%,12.1f%n%-24s%,12.1f  (%.3f of that)%n",
        baseName,
        base,
        name,
        value,
        value / base);
  }
}
