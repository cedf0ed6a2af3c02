package io.psnode.launcher.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.psnode.api.internal.Namespaces;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.Output;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Trainers in a few JVMs start against three servers, one of them late, and take sync steps. Half
 * way, the JVM that holds a fifteenth of them is killed in mid-push. Every call of theirs has a
 * deadline, which bounds the waits here.
 */
final class TrainersRun {
  private static final int SERVERS = 3;
  private static final int SURVIVING_JVMS = 3;

  private final int trainers;
  private final int killedCount;
  private final int steps;
  private final ConnectOptions options;
  private final Output output;
  private final List<Process> processes = new ArrayList<>();

  TrainersRun(int trainers, int steps, ConnectOptions options, Output output) {
    if (trainers < 2) {
      throw CommandFailure.usage("the trainers workload needs --clients of 2 or more, such as 150");
    }
    if ((long) trainers * steps > 1 << 24) {
      throw CommandFailure.usage("--clients times --steps is limited to 2^24, to count in floats");
    }
    this.trainers = trainers;
    this.killedCount = Math.max(1, trainers / 15);
    this.steps = steps;
    // The servers are its own, and the trainers' processes work in the default namespace.
    this.options = options.namespace(Namespaces.DEFAULT);
    this.output = output;
  }

  void run(Measurements figures) throws IOException {
    try (ChildServers cluster = new ChildServers(SERVERS, 2, 1L << 30)) {
      output.note("Starting two servers and " + trainers + " trainers");
      cluster.startServers(SERVERS - 1);
      String seeds = cluster.seeds();
      figures.put("server_threads_before", mostThreads(cluster));
      startTrainers(seeds);
      output.note("Starting the third server");
      cluster.startServers(1);
      Process victim = processes.get(0);
      nextLine(victim);
      victim.destroyForcibly();
      output.note("Killed " + killedCount + " of the trainers at step " + steps / 2);
      String stepNanos = "";
      for (Process survivor : processes.subList(1, processes.size())) {
        stepNanos = nextLine(survivor);
      }
      figures.put("server_threads", mostThreads(cluster));
      try (PsClient ps = PsClient.connect(seeds, options)) {
        checkCounts(ps.table(TrainerProcess.COUNTS).pull(TrainerProcess.keys()));
      }
      report(Arrays.stream(stepNanos.split(" ")).mapToLong(Long::parseLong).toArray(), figures);
    } finally {
      processes.forEach(Process::destroyForcibly);
    }
  }

  private void startTrainers(String seeds) throws IOException {
    int living = trainers - killedCount;
    launch(seeds, IntStream.range(living, trainers), true);
    for (int jvm = 0; jvm < Math.min(SURVIVING_JVMS, living); jvm++) {
      launch(
          seeds,
          IntStream.iterate(jvm, rank -> rank < living, rank -> rank + SURVIVING_JVMS),
          false);
    }
    for (Process process : processes) {
      nextLine(process);
    }
  }

  private void launch(String seeds, IntStream ranks, boolean toBeKilled) throws IOException {
    var job =
        new TrainerProcess.Job(
            seeds,
            options.timeout().toMillis(),
            trainers,
            ranks.boxed().toList(),
            toBeKilled ? steps / 2 : steps,
            toBeKilled);
    ProcessBuilder builder =
        new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            // Seven JVMs share this machine, and these do little but wait.
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-XX:+DisplayVMOutputToStderr",
            "-Xlog:disable",
            "-cp",
            System.getProperty("java.class.path"),
            TrainerProcess.class.getName(),
            new String(Json.write(job), UTF_8));
    builder.environment().keySet().removeIf(name -> name.startsWith("PSNODE_"));
    processes.add(builder.redirectError(ProcessBuilder.Redirect.INHERIT).start());
  }

  private static String nextLine(Process process) throws IOException {
    String line = process.inputReader(UTF_8).readLine();
    if (line == null) {
      throw CommandFailure.failed("a process of trainers ended early; its message is above");
    }
    return line;
  }

  private static int mostThreads(ChildServers cluster) {
    return cluster.pids().stream().mapToInt(pid -> Footprint.of(pid).threads()).max().orElseThrow();
  }

  /** A killed trainer's last push may have reached some shards and not others. */
  private void checkCounts(float[] counts) {
    int living = (trainers - killedCount) * steps;
    int acknowledged = killedCount * (steps / 2);
    for (int key = 0; key < TrainerProcess.KEYS; key++) {
      float unacknowledged = counts[2 * key + 1] - acknowledged;
      if (counts[2 * key] != living || unacknowledged < 0 || unacknowledged > killedCount) {
        throw CommandFailure.failed(
            "a row counts %s pushes of the survivors and %s of the killed, who made %d and %d"
                .formatted(counts[2 * key], counts[2 * key + 1], living, acknowledged));
      }
    }
  }

  /** Leaves out the first step, which waits for every trainer to start. */
  private void report(long[] stepNanos, Measurements figures) {
    long[] sorted = Arrays.stream(stepNanos).skip(1).sorted().toArray();
    double stepsPerSecond = sorted.length * 1e9 / Arrays.stream(sorted).sum();
    figures.put("steps", steps);
    figures.put("killed", killedCount);
    figures.put("pushes_of_survivors", (trainers - killedCount) * steps);
    figures.put("rows_per_s", stepsPerSecond * (trainers - killedCount) * TrainerProcess.KEYS);
    figures.put("steps_per_s", stepsPerSecond);
    figures.putLatencies(sorted);
    figures.put("longest_step_s", sorted[sorted.length - 1] / 1e9);
  }
}
