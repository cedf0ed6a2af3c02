package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.launcher.cli.Jar;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Real processes and real signals. The story is one test, as five servers are slow to start. */
class FailoverIT {
  @Test
  void everyAcknowledgedPushCountsOnceThroughKillsAndFreezes() {
    try (ProcessCluster cluster = new ProcessCluster(5, Jar.THRIFTY);
        CountingClients clients =
            new CountingClients(cluster.seeds(), "counts", 2, Duration.ofMillis(20))) {
      clients.awaitProgress();

      Jar youngest = cluster.members.get(4);
      freezeWhileLeaving(
          cluster,
          clients,
          youngest.equals(cluster.coordinator()) ? cluster.members.get(3) : youngest);
      cluster.add();
      cluster.awaitSettled();
      freezeWhileLeaving(cluster, clients, cluster.coordinator());

      Jar victim =
          cluster.members.stream()
              .filter(server -> !server.equals(cluster.coordinator()))
              .findFirst()
              .orElseThrow();
      cluster.members.remove(victim);
      victim.kill();
      clients.awaitProgress();
      cluster.awaitSettled();

      CountingClients.Tally tally = clients.stop();
      assertThat(tally.failures()).isEmpty();
      assertThat(tally.lost()).isZero();
      assertThat(tally.doubled()).isZero();
      assertThat(cluster.members.get(0).err())
          .contains(
              "server " + victim.address() + " is unreachable",
              "promoted the backups of shards",
              "all copies are whole again");
    }
  }

  /** A starved node that was leaving has been known to take a whole Pekko cluster down with it. */
  private static void freezeWhileLeaving(
      ProcessCluster cluster, CountingClients clients, Jar server) {
    cluster.members.remove(server);
    server.signal("TERM");
    server.signal("STOP");
    cluster.awaitSettled();
    clients.awaitProgress();

    server.signal("CONT");
    assertThat(server.exitCode()).as(server.err()).isZero();
    clients.awaitProgress();
    assertThat(cluster.members).hasSize(4).allMatch(Jar::isAlive);
  }
}
