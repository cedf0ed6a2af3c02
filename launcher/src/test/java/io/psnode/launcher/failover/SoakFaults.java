package io.psnode.launcher.failover;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/** Picks and inflicts the soak's faults. None takes a shard's last copy for good. */
final class SoakFaults {
  enum Fault {
    KILL_AND_RESTART,
    KILL_MAJORITY,
    KILL_ALL,
    TERMINATE_AND_RESTART,
    FREEZE_BRIEFLY,
    CUT_FROM_SERVERS,
    CUT_FROM_EVERYONE,
    CUT_ALL_LINKS,
    JOIN,
    FREEZE_UNTIL_REMOVED,
    KILL_FOR_GOOD,
    KILL_TWO_FOR_GOOD,
    TERMINATE_FOR_GOOD;

    boolean hasOneVictim() {
      return !List.of(KILL_MAJORITY, KILL_ALL, CUT_ALL_LINKS, JOIN).contains(this);
    }
  }

  private final SoakCluster cluster;
  private final Random random;

  SoakFaults(SoakCluster cluster, Random random) {
    this.cluster = cluster;
    this.random = random;
  }

  /** Faults that wait for a rebuild are slow, so they come less often. */
  Fault pick() {
    List<Fault> faults = new ArrayList<>();
    for (Fault fault : Fault.values()) {
      int spare = cluster.members.size() - SoakCluster.MIN_SERVERS;
      int weight =
          switch (fault) {
            case JOIN -> cluster.members.size() < SoakCluster.MAX_SERVERS ? 2 : 0;
            case FREEZE_UNTIL_REMOVED, KILL_FOR_GOOD, TERMINATE_FOR_GOOD -> spare >= 1 ? 1 : 0;
            case KILL_TWO_FOR_GOOD -> spare >= 2 ? 2 : 0;
            case KILL_ALL -> 3;
            default -> 2;
          };
      faults.addAll(Collections.nCopies(weight, fault));
    }
    return faults.get(random.nextInt(faults.size()));
  }

  void inflict(Fault fault, SoakServer victim) throws IOException, InterruptedException {
    List<SoakServer> shuffled = new ArrayList<>(cluster.members);
    Collections.shuffle(shuffled, random);
    switch (fault) {
      case KILL_AND_RESTART -> killAndRestart(List.of(victim));
      case KILL_MAJORITY -> killAndRestart(shuffled.subList(0, shuffled.size() / 2 + 1));
      case KILL_ALL -> killAndRestart(shuffled);
      case TERMINATE_AND_RESTART -> {
        victim.terminate();
        cluster.start(victim);
        cluster.awaitReady(victim);
      }
      case FREEZE_BRIEFLY -> {
        victim.signal("STOP");
        sleepSeconds(1, 7);
        victim.signal("CONT");
      }
      case CUT_FROM_SERVERS -> cut(List.of(victim));
      case CUT_FROM_EVERYONE -> {
        cluster.machines.setPluggedIn(victim.host, false);
        sleepThroughOutage();
        cluster.machines.setPluggedIn(victim.host, true);
      }
      case CUT_ALL_LINKS -> cut(shuffled);
      case JOIN -> cluster.add();
      case FREEZE_UNTIL_REMOVED -> {
        cluster.members.remove(victim);
        victim.signal("STOP");
        cluster.awaitSettled();
        victim.signal("CONT");
        cluster.members.add(victim);
      }
      case KILL_FOR_GOOD -> killForGood(victim);
      case KILL_TWO_FOR_GOOD -> {
        // Both may hold the same shard, so the second dies only once the first is not needed.
        SoakServer first = shuffled.get(shuffled.get(0).equals(victim) ? 1 : 0);
        killForGood(first);
        cluster.awaitRebuiltWithout(first);
        sleepSeconds(0, 5);
        killForGood(victim);
      }
      case TERMINATE_FOR_GOOD -> {
        cluster.members.remove(victim);
        victim.terminate();
      }
    }
  }

  /** Restarts them in an order that has nothing to do with the order of their deaths. */
  private void killAndRestart(List<SoakServer> victims) throws InterruptedException {
    victims.forEach(SoakServer::sendKill);
    victims.forEach(SoakServer::awaitEnd);
    List<SoakServer> order = new ArrayList<>(victims);
    Collections.shuffle(order, random);
    for (SoakServer server : order) {
      sleepSeconds(0, 2);
      cluster.start(server);
    }
    order.forEach(cluster::awaitReady);
  }

  private void killForGood(SoakServer victim) {
    cluster.members.remove(victim);
    victim.sendKill();
    victim.awaitEnd();
  }

  private void cut(List<SoakServer> victims) throws IOException, InterruptedException {
    for (SoakServer server : victims) {
      cluster.machines.cut(server.host);
    }
    sleepThroughOutage();
    for (SoakServer server : victims) {
      cluster.machines.heal(server.host);
    }
  }

  /** The range spans the moment at which the cluster removes an unreachable member. */
  private void sleepThroughOutage() throws InterruptedException {
    sleepSeconds(6, 13);
  }

  private void sleepSeconds(int least, int most) throws InterruptedException {
    Thread.sleep(random.nextInt(least * 1_000, most * 1_000));
  }
}
