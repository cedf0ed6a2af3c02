package io.psnode.launcher.bench;

import io.psnode.client.PsClient;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Runs a workload from some clients at once, each with its own connection and thread. */
final class TimedRuns implements AutoCloseable {
  private static final int RUNS = 3;

  /** On two busy cores, the JIT compiler takes up to three default runs to finish. */
  private static final int WARM_UP_RUNS = 3;

  private static final int TURNS_A_RUN = 10;

  /** Starts the clients at different batches. */
  private static final int CLIENT_OFFSET_STEPS = 131;

  /** The steps' durations are in nanoseconds, in one array for each client and turn. */
  private record Run(List<long[]> durations, long nanos) {
    double stepsPerSecond() {
      return durations.stream().mapToLong(steps -> steps.length).sum() * 1e9 / nanos;
    }
  }

  private final TimedWorkload workload;
  private final Turns turns;
  private final Supplier<PsClient> connector;
  private final int[] nextSteps;
  private final List<PsClient> clients = new ArrayList<>();
  private final List<IntConsumer> steps = new ArrayList<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();

  TimedRuns(TimedWorkload workload, Supplier<PsClient> connector, int clientCount, Turns turns) {
    this.turns = turns;
    this.workload = workload;
    this.connector = connector;
    this.nextSteps =
        IntStream.range(0, clientCount).map(client -> client * CLIENT_OFFSET_STEPS).toArray();
  }

  /** Warms up, and reports the median of three runs, and the garbage of these processes. */
  void measure(double seconds, List<Long> watchedPids, Measurements figures) {
    while (clients.size() < nextSteps.length) {
      PsClient ps = connector.get();
      clients.add(ps);
      steps.add(workload.stepOf(ps));
    }
    for (int i = 0; i < WARM_UP_RUNS; i++) {
      run(seconds);
    }
    List<ThreadDump> before = watchedPids.stream().map(ThreadDump::of).toList();
    List<Run> runs = Stream.generate(() -> run(seconds)).limit(RUNS).toList();
    turns.await(); // What follows must not disturb another program's last turn.
    double[] rates = runs.stream().mapToDouble(Run::stepsPerSecond).sorted().toArray();
    long[] sorted =
        runs.stream()
            .flatMap(run -> run.durations().stream())
            .flatMapToLong(Arrays::stream)
            .sorted()
            .toArray();
    figures.put("rows_per_s", rates[RUNS / 2] * workload.rowsPerStep());
    figures.put("steps_per_s", rates[RUNS / 2]);
    figures.putLatencies(sorted);
    if (!before.isEmpty()) {
      double moved = (double) sorted.length * workload.rowsPerStep() * workload.movesPerRow();
      long bytes = before.stream().mapToLong(ThreadDump::bytesAllocatedSince).sum();
      figures.put("server_garbage_bytes_per_row", bytes / moved);
    }
  }

  private Run run(double seconds) {
    List<long[]> durations = new ArrayList<>();
    long nanos = 0;
    for (int turn = 0; turn < TURNS_A_RUN; turn++) {
      turns.await();
      long start = System.nanoTime();
      durations.addAll(runAll(start + (long) (seconds * 1e9 / TURNS_A_RUN)));
      nanos += System.nanoTime() - start;
    }
    return new Run(durations, nanos);
  }

  private List<long[]> runAll(long endNanos) {
    return IntStream.range(0, steps.size())
        .mapToObj(client -> CompletableFuture.supplyAsync(() -> runOne(client, endNanos), threads))
        .toList()
        .stream()
        .map(CompletableFuture::join)
        .toList();
  }

  private long[] runOne(int client, long endNanos) {
    LongStream.Builder durations = LongStream.builder();
    IntConsumer step = steps.get(client);
    int number = nextSteps[client];
    long last = System.nanoTime();
    do {
      step.accept(number++);
      long now = System.nanoTime();
      durations.add(now - last);
      last = now;
    } while (last - endNanos < 0);
    nextSteps[client] = number;
    return durations.build().toArray();
  }

  @Override
  public void close() {
    clients.forEach(PsClient::close);
    threads.shutdown();
  }
}
