package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.client.ConnectOptions;
import io.psnode.launcher.cli.Jar;
import io.psnode.launcher.failover.CountingClients.Tally;
import io.psnode.launcher.failover.SoakFaults.Fault;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

/**
 * Random faults on real processes. Too long for every build: bench/soak runs it by name, in
 * namespaces of its own.
 */
final class Soak {
  /** No fault may fail a call, however slowly a busy machine restarts the servers. */
  private static final ConnectOptions PATIENT =
      ConnectOptions.defaults().timeout(Duration.ofMinutes(15));

  /** The default wait of a minute would be most of each round that replaces a server. */
  private static final SoakServer.Flags FLAGS = new SoakServer.Flags(Jar.THRIFTY, "15s");

  private final Random random = new Random(Long.getLong("soak.seed", 1));
  private final Map<String, List<Double>> pauses = new TreeMap<>();

  @Test
  void noPushIsLostOrDoubled() throws IOException, InterruptedException {
    try (SoakCluster cluster =
        new SoakCluster(Path.of(System.getProperty("soak.folders")), FLAGS)) {
      cluster.form();
      // Closed only on success: after a failure, closing would wait for calls that are stuck.
      CountingClients clients =
          new CountingClients(cluster.seeds(), PATIENT, "counts", 4, Duration.ofMillis(100));
      clients.awaitProgress();
      for (int round = 1; round <= Integer.getInteger("soak.rounds", 30); round++) {
        play(round, cluster, clients);
      }
      Tally tally = clients.stop();
      System.out.println(tally);
      assertExact(tally);
      cluster.assertWell();
    } finally {
      pauses.forEach(Soak::printPauses);
    }
  }

  private void play(int round, SoakCluster cluster, CountingClients clients)
      throws IOException, InterruptedException {
    SoakServer coordinator = cluster.awaitSettled();
    SoakFaults faults = new SoakFaults(cluster, random);
    Fault fault = faults.pick();
    SoakServer victim = cluster.members.get(random.nextInt(cluster.members.size()));
    String name =
        fault + (fault.hasOneVictim() && victim.equals(coordinator) ? " (coordinator)" : "");
    System.out.printf(
        "%tT round %d, %d servers: %s %s%n",
        LocalTime.now(ZoneId.systemDefault()),
        round,
        cluster.members.size(),
        name,
        fault.hasOneVictim() ? victim.address() : "");

    clients.takeLongestPause();
    faults.inflict(fault, victim);
    cluster.awaitSettled();
    clients.awaitProgress();

    cluster.assertWell();
    Tally tally = clients.tally();
    assertExact(tally);
    double seconds = clients.takeLongestPause().toMillis() / 1000.0;
    pauses.computeIfAbsent(name, key -> new ArrayList<>()).add(seconds);
    System.out.printf("  passed: pause %.1f s, %d pushes so far%n", seconds, tally.acknowledged());
  }

  private static void assertExact(Tally tally) {
    assertThat(tally).isEqualTo(new Tally(tally.acknowledged(), 0, 0, List.of()));
  }

  private static void printPauses(String fault, List<Double> seconds) {
    Collections.sort(seconds);
    System.out.printf(
        "%s: %d times, pauses %.1f to %.1f s, median %.1f s%n",
        fault,
        seconds.size(),
        seconds.get(0),
        seconds.get(seconds.size() - 1),
        seconds.get(seconds.size() / 2));
  }
}
