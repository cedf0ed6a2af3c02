package io.psnode.bench.checkpoint;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.local.ServerProcess;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.LongStream;

/**
 * Times saves and clones, in turns, on one server process that holds rows of dim 16 with Adagrad.
 * {@code bench/clone} runs it as a source file.
 */
final class CloneFigures {
  private static final int DIM = 16;
  private static final int BATCH_KEYS = 8_192;
  private static final int ROUNDS = 5;

  private CloneFigures() {}

  public static void main(String[] args) {
    int rows = Integer.parseInt(args[0]);
    Limits.checkRange("ROWS", rows, BATCH_KEYS, Integer.MAX_VALUE);
    Path folder = Path.of(args[1]);
    System.out.printf("%-12s%10s%10s%16s%n", "server", "save_s", "clone_s", "clone_to_save");
    measure("data_folder", "--data-dir=" + folder.resolve("data"), rows, folder);
    measure("ephemeral", "--ephemeral", rows, folder);
  }

  private static void measure(String label, String storageFlag, int rows, Path folder) {
    String memory = "--memory=" + (256 + 400L * rows / 1_000_000) + "m";
    String checkpoints = "--checkpoint-dir=" + folder.resolve(label);
    try (ServerProcess server = ServerProcess.start(memory, storageFlag, checkpoints);
        PsClient ps = PsClient.connect(server.address())) {
      SparseTable table = ps.table(TableSpec.sparse("t", DIM).optimizer(Optimizer.adagrad(0.01)));
      fill(table, rows);
      long[] sample = new SplittableRandom(2).longs(BATCH_KEYS, 0, rows).map(Keys::hash).toArray();
      double[] save = new double[ROUNDS];
      double[] clone = new double[ROUNDS];
      for (int round = 0; round < ROUNDS; round++) {
        save[round] = seconds(() -> ps.checkpoints().save("saved"));
        ps.checkpoints().delete("saved");
        clone[round] = seconds(() -> ps.clone("t", "copy"));
        if (!Arrays.equals(table.pull(sample), ps.table("copy").pull(sample))) {
          throw new IllegalStateException("the clone's rows are not the table's");
        }
        ps.drop("copy");
      }
      System.out.printf(
          Locale.ROOT,
          "%-12s%10.2f%10.2f%16.2f%n",
          label,
          median(save),
          median(clone),
          median(clone) / median(save));
    }
  }

  private static void fill(SparseTable table, int rows) {
    SplittableRandom random = new SplittableRandom(1);
    float[] gradients = new float[BATCH_KEYS * DIM];
    for (int i = 0; i < gradients.length; i++) {
      gradients[i] = random.nextFloat() - 0.5f;
    }
    for (long first = 0; first < rows; first += BATCH_KEYS) {
      long[] keys =
          LongStream.range(first, Math.min(rows, first + BATCH_KEYS)).map(Keys::hash).toArray();
      table.push(keys, Arrays.copyOf(gradients, keys.length * DIM));
    }
  }

  private static double seconds(Runnable work) {
    long start = System.nanoTime();
    work.run();
    return (System.nanoTime() - start) / 1e9;
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }
}
