package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.launcher.cli.Jar;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;

/** Random faults on real processes. Too long for every build: bench/soak runs it by name. */
final class Soak {
  private enum Fault {
    KILL,
    KILL_TWO,
    KILL_AND_RESTART,
    FREEZE_BRIEFLY,
    FREEZE_UNTIL_REMOVED,
    TERMINATE,
    JOIN
  }

  private final Random random = new Random(Long.getLong("soak.seed", 1));
  private final Map<String, List<Double>> pauses = new TreeMap<>();

  @Test
  void noPushIsLostOrDoubled() {
    try (ProcessCluster cluster = new ProcessCluster(4, List.of());
        CountingClients clients =
            new CountingClients(cluster.seeds(), "counts", 4, Duration.ofMillis(20))) {
      for (int round = 1; round <= Integer.getInteger("soak.rounds", 30); round++) {
        clients.awaitProgress();
        clients.takeLongestPause();
        Fault fault = pick(cluster.members.size());
        Jar victim = cluster.members.get(random.nextInt(cluster.members.size()));
        String name =
            fault
                + (fault != Fault.JOIN && victim.equals(cluster.coordinator())
                    ? " of the coordinator"
                    : "");
        inflict(fault, cluster, victim);
        cluster.awaitSettled();
        clients.awaitProgress();
        double seconds = clients.takeLongestPause().toMillis() / 1000.0;
        pauses.computeIfAbsent(name, key -> new ArrayList<>()).add(seconds);
        System.out.printf(
            "round %d: %s, pause %.1f s, %d servers%n",
            round, name, seconds, cluster.members.size());
      }
      CountingClients.Tally tally = clients.stop();
      System.out.println(tally);
      pauses.forEach(
          (name, all) ->
              System.out.printf(
                  "%s: %d times, pauses %.1f to %.1f s%n",
                  name, all.size(), Collections.min(all), Collections.max(all)));
      assertThat(tally).isEqualTo(new CountingClients.Tally(tally.acknowledged(), 0, 0, List.of()));
    }
  }

  /** Keeps the cluster at three to five servers between rounds. */
  private Fault pick(int servers) {
    List<Fault> faults = new ArrayList<>(List.of(Fault.KILL_AND_RESTART, Fault.FREEZE_BRIEFLY));
    if (servers > 3) {
      faults.addAll(List.of(Fault.KILL, Fault.FREEZE_UNTIL_REMOVED, Fault.TERMINATE));
    }
    Fault bySize = servers < 5 ? Fault.JOIN : Fault.KILL_TWO;
    faults.addAll(List.of(bySize, bySize));
    return faults.get(random.nextInt(faults.size()));
  }

  /**
   * Kills a second server before the first has been removed. Two copies outlive that only if no
   * shard has both on the pair, so the second dies once the first one's copies have been rebuilt.
   * That takes a coordinator, which is why it is never the first.
   */
  private void killTwo(ProcessCluster cluster, Jar second) {
    Jar coordinator = cluster.coordinator();
    Jar first =
        cluster.members.stream()
            .filter(server -> !server.equals(coordinator) && !server.equals(second))
            .findAny()
            .orElseThrow();
    cluster.members.remove(first);
    first.kill();
    cluster.awaitRebuiltWithout(first);
    LockSupport.parkNanos(Duration.ofMillis(random.nextInt(5_000)).toNanos());
    cluster.members.remove(second);
    second.kill();
  }

  private void inflict(Fault fault, ProcessCluster cluster, Jar victim) {
    if (!List.of(Fault.JOIN, Fault.FREEZE_BRIEFLY, Fault.KILL_TWO).contains(fault)) {
      cluster.members.remove(victim);
    }
    switch (fault) {
      case JOIN -> cluster.add();
      case KILL -> victim.kill();
      case KILL_TWO -> killTwo(cluster, victim);
      case KILL_AND_RESTART -> {
        victim.kill();
        cluster.restart(victim);
      }
      case TERMINATE -> {
        victim.signal("TERM");
        assertThat(victim.exitCode()).as(victim.err()).isZero();
      }
      case FREEZE_BRIEFLY -> {
        victim.signal("STOP");
        LockSupport.parkNanos(Duration.ofMillis(1_000 + random.nextInt(6_000)).toNanos());
        victim.signal("CONT");
      }
      case FREEZE_UNTIL_REMOVED -> {
        victim.signal("STOP");
        cluster.awaitSettled();
        victim.signal("CONT");
        assertThat(victim.exitCode()).as(victim.err()).isEqualTo(3);
      }
    }
  }
}
