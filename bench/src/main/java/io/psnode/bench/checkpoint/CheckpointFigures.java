package io.psnode.bench.checkpoint;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.bench.Footprint;
import io.psnode.launcher.local.ServerProcess;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Measures one server process that holds rows of dim 16 with Adagrad. {@code bench/checkpoints}
 * runs it as a source file. Reads start from the disk, with the page cache emptied of their files.
 */
final class CheckpointFigures {
  private static final int DIM = 16;
  private static final int BATCH_KEYS = 8_192;
  private static final int BATCHES = 512;
  private static final int BLOCK_BYTES = 1 << 20;
  private static final long SPARSE_NANOS = 4_000_000_000L;

  /** Long enough for the JVM to give back what its compiler took. */
  private static final int IDLE_SECONDS = 8;

  /** A new process has also yet to touch all of its heap, which even an idle one comes to do. */
  private static final int FIRST_IDLE_SECONDS = 30;

  /** A model is measured up to five times, the more the smaller, and the medians printed. */
  private static final int ROWS_IN_ALL_ROUNDS = 120_000_000;

  private interface Work {
    void run() throws IOException;
  }

  private final PsClient ps;
  private final int rows;
  private final Path folder;
  private final float[] gradients = new float[BATCH_KEYS * DIM];
  private final long[][] batches = new long[BATCHES][];
  private int step;

  private CheckpointFigures(PsClient ps, int rows, Path folder) {
    this.ps = ps;
    this.rows = rows;
    this.folder = folder;
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < gradients.length; i++) {
      gradients[i] = random.nextFloat() - 0.5f;
    }
    Arrays.setAll(
        batches, i -> random.longs(0, rows).distinct().limit(BATCH_KEYS).map(Keys::hash).toArray());
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    int rows = Integer.parseInt(args[0]);
    Limits.checkRange("ROWS", rows, 2 * BATCH_KEYS, Integer.MAX_VALUE);
    String memory = "--memory=" + (256 + 200L * rows / 1_000_000) + "m";
    try (ServerProcess server = ServerProcess.start(memory, "--checkpoint-dir=" + args[1]);
        PsClient ps = PsClient.connect(server.address())) {
      new CheckpointFigures(ps, rows, Path.of(args[1])).measure(server.pid());
    }
  }

  private void measure(long pid) throws IOException, InterruptedException {
    SparseTable table = ps.table(TableSpec.sparse("t", DIM).optimizer(Optimizer.adagrad(0.01)));
    double newBytes = residentBytesAfter(IDLE_SECONDS, pid);
    double emptyBytes = residentBytesAfter(FIRST_IDLE_SECONDS - IDLE_SECONDS, pid);
    print("rows", rows);
    print("new_process_mb", newBytes / 1e6);
    print("empty_process_mb", emptyBytes / 1e6);
    print("fill_s", seconds(() -> fill(table)));
    sparseFor(table, SPARSE_NANOS);
    double usual = sparseFor(table, SPARSE_NANOS);
    printResident("resident_bytes_per_row", pid, emptyBytes);

    int rounds = Math.max(1, Math.min(5, ROWS_IN_ALL_ROUNDS / rows));
    double[] saving = new double[rounds];
    for (int round = 0; round < rounds; round++) {
      var save = CompletableFuture.supplyAsync(() -> ps.checkpoints().save("busy"));
      saving[round] = sparseUntil(table, save::isDone);
      ps.checkpoints().delete(save.join().name());
    }
    compare("sparse_during_save_rows_per_s", saving, "sparse_usual_rows_per_s", usual);
    saveAndRestore(rounds);
    printResident("the_same_after_restores", pid, emptyBytes);
  }

  private void printResident(String name, long pid, double emptyBytes) throws InterruptedException {
    double busy = (residentBytes(pid) - emptyBytes) / rows;
    double idle = (residentBytesAfter(IDLE_SECONDS, pid) - emptyBytes) / rows;
    System.out.printf(Locale.ROOT, "%-32s%,14.1f  (%.1f once idle)%n", name, busy, idle);
  }

  private void saveAndRestore(int rounds) throws IOException {
    double[] save = new double[rounds];
    double[] restore = new double[rounds];
    double[] write = new double[rounds];
    double[] read = new double[rounds];
    float[] before = ps.table("t").pull(batches[0]);
    Path plain = folder.resolve("plain");
    double megabytes = 0;
    for (int round = 0; round < rounds; round++) {
      double saveSeconds = seconds(() -> ps.checkpoints().save("idle"));
      long bytes = ps.checkpoints().get("idle").bytes();
      megabytes = bytes / 1e6;
      save[round] = megabytes / saveSeconds;
      ps.drop("t");
      List<Path> saved;
      try (Stream<Path> files = Files.list(folder.resolve("idle"))) {
        saved = files.sorted().toList();
      }
      evict(saved);
      write[round] = megabytes / seconds(() -> writePlain(plain, bytes));
      double oneFileSeconds = readFromDisk(List.of(plain));
      evict(List.of(plain));
      // Below the page cache, a disk or its host may also remember what it has handled last.
      read[round] = megabytes / Math.min(oneFileSeconds, readFromDisk(saved));
      evict(saved);
      restore[round] = megabytes / seconds(() -> ps.checkpoints().restore("idle"));
      // Not earlier: the disk would be discarding its blocks during the restore.
      Files.delete(plain);
      if (!Arrays.equals(before, ps.table("t").pull(batches[0]))) {
        throw new IllegalStateException("the restored rows are not the saved ones");
      }
      ps.checkpoints().delete("idle");
    }
    print("checkpoint_mb", megabytes);
    compare("save_mb_per_s", save, "plain_write_mb_per_s", median(write));
    compare("restore_mb_per_s", restore, "plain_read_mb_per_s", median(read));
    print("first_restore_mb_per_s", restore[0]);
  }

  private void fill(SparseTable table) {
    for (long first = 0; first < rows; first += BATCH_KEYS) {
      long[] keys =
          LongStream.range(first, Math.min(rows, first + BATCH_KEYS)).map(Keys::hash).toArray();
      table.push(keys, Arrays.copyOf(gradients, keys.length * DIM));
    }
  }

  private double sparseFor(SparseTable table, long nanos) {
    long start = System.nanoTime();
    return sparseUntil(table, () -> System.nanoTime() - start > nanos);
  }

  /** Pulls and pushes batches, and returns the rows a second. */
  private double sparseUntil(SparseTable table, BooleanSupplier done) {
    float[] pulled = new float[gradients.length];
    long start = System.nanoTime();
    int firstStep = step;
    do {
      long[] keys = batches[step++ % BATCHES];
      table.pull(keys, pulled);
      table.push(keys, gradients);
    } while (!done.getAsBoolean());
    return 1e9 * BATCH_KEYS * (step - firstStep) / (System.nanoTime() - start);
  }

  private static void writePlain(Path file, long bytes) throws IOException {
    byte[] noise = new byte[BLOCK_BYTES];
    new Random(1).nextBytes(noise);
    ByteBuffer block = ByteBuffer.allocateDirect(BLOCK_BYTES).put(noise);
    try (FileChannel channel = FileChannel.open(file, CREATE_NEW, WRITE)) {
      for (long left = bytes; left > 0; ) {
        left -= channel.write(block.clear().limit((int) Math.min(BLOCK_BYTES, left)));
      }
      channel.force(true);
    }
  }

  /** Returns the seconds that it takes to read these files, one after another. */
  private static double readFromDisk(List<Path> files) throws IOException {
    evict(files);
    ByteBuffer block = ByteBuffer.allocateDirect(BLOCK_BYTES);
    long start = System.nanoTime();
    for (Path file : files) {
      try (FileChannel channel = FileChannel.open(file)) {
        while (channel.read(block) >= 0) {
          block.clear();
        }
      }
    }
    return (System.nanoTime() - start) / 1e9;
  }

  /** GNU dd's way to drop a whole file from the page cache, which needs no privileges. */
  private static void evict(List<Path> files) throws IOException {
    for (Path file : files) {
      var dd = new ProcessBuilder("dd", "if=" + file, "iflag=nocache", "count=0", "status=none");
      if (dd.inheritIO().start().onExit().join().exitValue() != 0) {
        throw new IOException("dd could not drop " + file + " from the page cache");
      }
    }
  }

  private static double residentBytes(long pid) {
    return Footprint.of(pid).residentMib() * (1 << 20);
  }

  private static double residentBytesAfter(int idleSeconds, long pid) throws InterruptedException {
    TimeUnit.SECONDS.sleep(idleSeconds);
    return residentBytes(pid);
  }

  private static double seconds(Work work) throws IOException {
    long start = System.nanoTime();
    work.run();
    return (System.nanoTime() - start) / 1e9;
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }

  private static void compare(String name, double[] values, String baseName, double base) {
    print(baseName, base);
    System.out.printf(
        Locale.ROOT, "%-32s%,14.1f  (%.2f of that)%n", name, median(values), median(values) / base);
  }

  private static void print(String name, double value) {
    System.out.printf(Locale.ROOT, "%-32s%,14.1f%n", name, value);
  }
}
