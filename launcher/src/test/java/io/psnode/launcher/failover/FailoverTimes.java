package io.psnode.launcher.failover;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.launcher.failover.CountingClients.Tally;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * The longest call of four kinds of client, through each kind of fault on real processes. Too long
 * for every build: bench/failover runs it by name, in namespaces of its own.
 */
final class FailoverTimes {
  private static final List<String> CLIENTS =
      List.of("Java async", "Java sync", "Python async", "Python sync");
  private static final Duration REST = Duration.ofMillis(50);

  /** Longer than the failover, so that the fault's end does not cut the pause short. */
  private static final long OUTAGE_MILLIS = 3_200;

  /**
   * The JVM's defaults. The wait before a rebuild has no part in a pause, only in a round's time.
   */
  private static final SoakServer.Flags FLAGS = new SoakServer.Flags(List.of(), "6s");

  private interface Fault {
    void inflict() throws IOException, InterruptedException;
  }

  private final Random random = new Random(Long.getLong("soak.seed", 1));
  private final Map<String, List<double[]>> pauses = new LinkedHashMap<>();
  private SoakCluster cluster;
  private CountingClients javaAsync;
  private SyncClients javaSync;
  private Process python;
  private BufferedReader fromPython;

  @Test
  void measure() throws IOException, InterruptedException {
    try (SoakCluster servers =
        new SoakCluster(Path.of(System.getProperty("soak.folders")), FLAGS)) {
      cluster = servers;
      cluster.form();
      startClients();
      for (int round = 1; round <= Integer.getInteger("soak.rounds", 30); round++) {
        play(round % 2 == 0);
      }
      Tally tally = javaAsync.stop();
      assertThat(tally).isEqualTo(new Tally(tally.acknowledged(), 0, 0, List.of()));
    } finally {
      System.out.println("median (worst) in seconds: " + String.join(" | ", CLIENTS));
      pauses.forEach(FailoverTimes::printPauses);
    }
  }

  private void startClients() throws IOException {
    javaAsync = new CountingClients(cluster.seeds(), "java-async", 1, REST);
    javaSync = new SyncClients(cluster.seeds(), REST);
    ProcessBuilder builder =
        new ProcessBuilder(
            System.getenv().getOrDefault("PSNODE_PYTHON", "../python/.venv/bin/python"),
            "../bench/failover_clients.py",
            cluster.seeds(),
            Double.toString(REST.toMillis() / 1e3));
    builder.environment().put("PYTHONPATH", "../python/src");
    python = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    fromPython = python.inputReader(UTF_8);
    takePauses();
    javaAsync.awaitProgress();
  }

  /** Every other round strikes the server that runs the coordinator. */
  private void play(boolean atCoordinator) throws IOException, InterruptedException {
    SoakServer killed = victim(atCoordinator);
    time(
        atCoordinator ? "kill -9, coordinator" : "kill -9, other",
        () -> {
          killed.sendKill();
          killed.awaitEnd();
          Thread.sleep(1_200);
          cluster.start(killed);
          cluster.awaitReady(killed);
        });
    SoakServer frozen = victim(atCoordinator);
    time(
        "freeze",
        () -> {
          frozen.signal("STOP");
          Thread.sleep(OUTAGE_MILLIS);
          frozen.signal("CONT");
        });
    time("join", cluster::add);
    SoakServer cut = victim(atCoordinator);
    time(
        "cut off",
        () -> {
          cluster.machines.setPluggedIn(cut.host, false);
          Thread.sleep(OUTAGE_MILLIS);
          cluster.machines.setPluggedIn(cut.host, true);
        });
    SoakServer stopped = victim(atCoordinator);
    time(
        "SIGTERM",
        () -> {
          cluster.members.remove(stopped);
          stopped.terminate();
        });
  }

  private SoakServer victim(boolean isCoordinator) {
    SoakServer coordinator = cluster.awaitSettled();
    List<SoakServer> others = new ArrayList<>(cluster.members);
    others.remove(coordinator);
    return isCoordinator ? coordinator : others.get(random.nextInt(others.size()));
  }

  /** The pause covers the fault, the server's return, and the moves that follow. */
  private void time(String name, Fault fault) throws IOException, InterruptedException {
    takePauses();
    fault.inflict();
    cluster.awaitSettled();
    double[] seconds = takePauses();
    pauses.computeIfAbsent(name, key -> new ArrayList<>()).add(seconds);
    System.out.printf(
        "%tT %-22s %s%n",
        System.currentTimeMillis(),
        name,
        DoubleStream.of(seconds).mapToObj("%.2f"::formatted).collect(Collectors.joining(" ")));
  }

  /** Python answers once its clients have each ended a step, so no pause is still open. */
  private double[] takePauses() throws IOException {
    python.getOutputStream().write('\n');
    python.getOutputStream().flush();
    String line = fromPython.readLine();
    assertThat(line).as("the answer of the Python clients").isNotNull();
    javaSync.awaitStep();
    javaAsync.awaitPushes(1);
    assertThat(javaAsync.tally().failures()).isEmpty();
    return DoubleStream.concat(
            Stream.of(javaAsync.takeLongestPause(), javaSync.takeLongestPause())
                .mapToDouble(pause -> pause.toNanos() / 1e9),
            Stream.of(line.split(" ")).mapToDouble(Double::parseDouble))
        .toArray();
  }

  private static void printPauses(String fault, List<double[]> rounds) {
    StringBuilder line = new StringBuilder("%-22s %3d times".formatted(fault, rounds.size()));
    for (int client = 0; client < CLIENTS.size(); client++) {
      List<Double> seconds = new ArrayList<>();
      for (double[] round : rounds) {
        seconds.add(round[client]);
      }
      Collections.sort(seconds);
      line.append(
          " | %.2f (%.2f)".formatted(seconds.get(seconds.size() / 2), Collections.max(seconds)));
    }
    System.out.println(line);
  }
}
