package io.psnode.launcher.bench;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.ConnectOptions;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.transport.Json;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.slf4j.LoggerFactory;

/**
 * A child JVM of {@link TrainersRun}: some trainers, each with a client of its own. It prints one
 * line when all have connected, and another with the first one's step times when all have ended.
 */
final class TrainerProcess {
  /**
   * Column 0 counts the pushes of trainers that live, and column 1 those of the ones that are
   * killed.
   */
  static final TableSpec COUNTS =
      TableSpec.sparse("counts", 2).optimizer(Optimizer.sgd(1)).init(Initializer.zeros());

  static final int KEYS = 256;

  /**
   * One process's work.
   *
   * @param toBeKilled whether the trainers start one more push after their steps, and wait to be
   *     killed
   */
  record Job(
      String seeds,
      long timeoutMillis,
      int size,
      List<Integer> ranks,
      int steps,
      boolean toBeKilled) {}

  private TrainerProcess() {}

  static long[] keys() {
    return LongStream.range(0, KEYS).map(BenchData::keyOf).toArray();
  }

  public static void main(String[] args) {
    Executor ownThread = task -> new Thread(task).start();
    ownThread.execute(TrainerProcess::exitWithParent);
    // Or the first warning would set logging up, in the middle of a timed step.
    LoggerFactory.getILoggerFactory();
    Job job = Json.read(Job.class, args[0].getBytes(StandardCharsets.UTF_8));
    var options = ConnectOptions.defaults().timeout(Duration.ofMillis(job.timeoutMillis()));
    try {
      List<PsClient> clients =
          job.ranks().stream().map(rank -> PsClient.connect(job.seeds(), options)).toList();
      System.out.println("connected");
      List<CompletableFuture<long[]>> trainers =
          IntStream.range(0, clients.size())
              .mapToObj(
                  i ->
                      CompletableFuture.supplyAsync(
                          () -> train(clients.get(i), job, job.ranks().get(i)), ownThread))
              .toList();
      trainers.forEach(CompletableFuture::join);
      System.out.println(
          Arrays.stream(trainers.get(0).join())
              .mapToObj(String::valueOf)
              .collect(Collectors.joining(" ")));
    } catch (RuntimeException e) {
      System.err.println("Trainers " + job.ranks() + " failed: " + e.getMessage());
      System.exit(1);
    }
  }

  private static long[] train(PsClient ps, Job job, int rank) {
    SparseTable counts = ps.table(COUNTS);
    long[] keys = keys();
    float[] gradients = new float[2 * KEYS];
    for (int key = 0; key < KEYS; key++) {
      gradients[2 * key + (job.toBeKilled() ? 1 : 0)] = -1;
    }
    Batch step =
        Batch.create().push(counts, keys, gradients).pull(counts, keys, new float[2 * KEYS]);
    GroupMember member = ps.join(GroupSpec.sync("bench").size(job.size()).sum(), rank);
    long[] nanos = new long[job.steps()];
    for (int i = 0; i < nanos.length; i++) {
      long start = System.nanoTime();
      member.endStep(step);
      nanos[i] = System.nanoTime() - start;
    }
    if (job.toBeKilled()) {
      member.endStepAsync(step);
    } else {
      member.finish();
    }
    return nanos;
  }

  private static void exitWithParent() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      // A broken pipe says the same as its end.
    }
    Runtime.getRuntime().halt(0);
  }
}
