package io.psnode.bench.load;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.stream.LongStream;

/**
 * The program behind {@code bench/steady}. Three servers with default settings take the {@code
 * sparse} workload beside some busy loops. Nothing is killed, so every failover is needless.
 */
public final class SteadyFigures {
  private static final int SERVERS = 3;
  private static final int ROWS = 4_000_000;
  private static final int DIM = 16;
  private static final int BATCH_KEYS = 8_192;
  private static final int REPORTS = 10;

  private final Path scratch;
  private final List<Process> processes = new ArrayList<>();
  private final float[] gradients = new float[BATCH_KEYS * DIM];

  private SteadyFigures(Path scratch) {
    this.scratch = scratch;
    Arrays.fill(gradients, 0.01f);
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    new SteadyFigures(Path.of(args[2])).run(Integer.parseInt(args[0]), Integer.parseInt(args[1]));
  }

  private void run(int seconds, int busyLoops) throws IOException, InterruptedException {
    try (PsClient ps = PsClient.connect(startServers())) {
      SparseTable table =
          ps.table(TableSpec.sparse("rows", DIM).optimizer(Optimizer.adagrad(0.01)));
      for (int loop = 0; loop < busyLoops; loop++) {
        // The loop ends with this program, however that ends.
        processes.add(new ProcessBuilder("sh", "-c", "while kill -0 $PPID; do :; done").start());
      }
      for (long first = 0; first < ROWS; first += BATCH_KEYS) {
        table.push(LongStream.range(first, first + BATCH_KEYS).toArray(), gradients);
      }
      for (int report = 1; report <= REPORTS; report++) {
        System.out.println(
            "up to " + seconds * report / REPORTS + " s: " + train(table, 1.0 * seconds / REPORTS));
      }
      List<String> failovers =
          Files.readAllLines(scratch.resolve("0.log")).stream()
              .filter(line -> line.matches(".*(is unreachable|is absent|set aside|steps aside).*"))
              .toList();
      failovers.forEach(System.out::println);
      System.out.println("no call failed; needless failovers: " + failovers.size());
    } finally {
      for (Process process : processes) {
        process.destroyForcibly().waitFor();
      }
    }
  }

  /** Returns their addresses. */
  private String startServers() throws IOException {
    List<String> seeds = new ArrayList<>();
    for (int server = 0; server < SERVERS; server++) {
      try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
        seeds.add("127.0.0.1:" + free.getLocalPort());
      }
    }
    for (int server = 0; server < SERVERS; server++) {
      String seed = seeds.get(server);
      processes.add(
          new ProcessBuilder(
                  ProcessHandle.current().info().command().orElseThrow(),
                  "-jar",
                  System.getProperty("java.class.path"),
                  "--exit-with-parent",
                  "--port=" + seed.substring(seed.indexOf(':') + 1),
                  "--cluster-port=0",
                  "--http-port=0",
                  "--seeds=" + String.join(",", seeds),
                  "--min-servers=" + SERVERS,
                  "--data-dir=" + scratch.resolve("data-" + server))
              .redirectErrorStream(true)
              .redirectOutput(scratch.resolve(server + ".log").toFile())
              .start());
    }
    return String.join(",", seeds);
  }

  private String train(SparseTable table, double seconds) {
    SplittableRandom random = new SplittableRandom();
    long[] keys = new long[BATCH_KEYS];
    float[] pulled = new float[gradients.length];
    long steps = 0;
    long longestNanos = 0;
    long mostBytes = 0;
    for (long endNanos = System.nanoTime() + (long) (seconds * 1e9);
        System.nanoTime() < endNanos;
        steps++) {
      Arrays.setAll(keys, i -> random.nextInt(ROWS));
      long startNanos = System.nanoTime();
      table.pull(keys, pulled);
      table.push(keys, gradients);
      longestNanos = Math.max(longestNanos, System.nanoTime() - startNanos);
      if (steps % 10 == 0) {
        mostBytes = Math.max(mostBytes, largestFolderBytes());
      }
    }
    return String.format(
        Locale.ROOT,
        "%.2f M rows/s, longest step %.2f s, at most %,d MB in a data folder",
        steps * BATCH_KEYS / seconds / 1e6,
        longestNanos / 1e9,
        mostBytes / 1_000_000);
  }

  private long largestFolderBytes() {
    long largest = 0;
    for (int server = 0; server < SERVERS; server++) {
      File[] files = Objects.requireNonNull(scratch.resolve("data-" + server).toFile().listFiles());
      largest = Math.max(largest, Arrays.stream(files).mapToLong(File::length).sum());
    }
    return largest;
  }
}
