package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.simulator.Network.Cut;
import io.psnode.shards.simulator.Network.Plane;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How soon a fault is answered, and who is blamed, in simulated time with default settings. */
class FailoverScenarioTest {
  private World world;
  private Workload workload;

  /** The nodes that have lost an in-sync copy since the start. */
  private final Set<Long> setAside = new HashSet<>();

  private void start(int servers) {
    world = World.settled(1, Shape.of(servers, 10, 2));
    workload = Workload.started(world, 2);
    work();
    world.history.onCommit(
        (before, after) -> {
          for (int shard = 0; shard < world.shape.shards(); shard++) {
            for (Copy copy : before.placements().get(shard).inSync()) {
              if (!after.placements().get(shard).inSync().contains(copy)) {
                setAside.add(copy.node());
              }
            }
          }
        });
  }

  @AfterEach
  void verify() {
    workload.verify();
    world.close();
  }

  /** Each write is read back, so every primary then holds a read lease. */
  private void work() {
    workload.touchEveryShard();
    workload.awaitDone();
  }

  /** Returns the simulated milliseconds until every shard is served without this node. */
  private long workWithout(Node victim) {
    workload.touchEveryShard();
    long millis =
        world.await(
            "the failover",
            () ->
                IntStream.range(0, world.shape.shards())
                    .allMatch(shard -> isServedWithout(victim, shard)));
    workload.awaitDone();
    return millis;
  }

  private boolean isServedWithout(Node victim, int shard) {
    Node primary = world.primary(shard);
    return primary.placement(shard).copyOn(victim.id) == null
        && primary.shards.get(shard).serving();
  }

  private Node victim(boolean coordinator) {
    return world.alive().stream()
        .filter(node -> node.coordinating() == coordinator)
        .findFirst()
        .orElseThrow();
  }

  private List<Cut> linksOf(Node node, Plane plane, boolean bothWays) {
    List<Cut> cuts = new ArrayList<>();
    for (Node other : world.alive()) {
      if (!other.equals(node)) {
        cuts.add(new Cut(plane, node.id, other.id));
        if (bothWays) {
          cuts.add(new Cut(plane, other.id, node.id));
        }
      }
    }
    return cuts;
  }

  @ParameterizedTest
  @CsvSource({"3, false", "3, true", "4, true", "5, false", "5, true"})
  void aCrashPausesWorkForUnderASecond(int servers, boolean ofCoordinator) {
    start(servers);
    Node victim = victim(ofCoordinator);
    victim.crash();

    assertThat(workWithout(victim)).isLessThan(600);
    assertThat(setAside).containsExactly(victim.id);
  }

  @ParameterizedTest
  @CsvSource({"3, false", "3, true", "4, true", "5, false", "5, true"})
  void aFreezePausesWorkForUnderThreeSecondsAndTheThawUnseatsNobody(
      int servers, boolean ofCoordinator) {
    start(servers);
    Node victim = victim(ofCoordinator);
    victim.freeze();

    assertThat(workWithout(victim)).isBetween(1_500L, 2_800L);
    Node successor = coordinatorBeside(victim);
    victim.thaw();
    world.awaitSettled();

    assertThat(world.reached).contains(HardCase.READ_FROM_A_DEPOSED_PRIMARY);
    assertThat(setAside).containsExactly(victim.id);
    assertThat(world.alive()).filteredOn(Node::coordinating).containsExactly(successor);
  }

  private Node coordinatorBeside(Node victim) {
    return world.alive().stream()
        .filter(node -> node.coordinating() && !node.equals(victim))
        .findAny()
        .orElseThrow();
  }

  @ParameterizedTest
  @CsvSource({"false", "true"})
  void aServerThatLeavesGivesItsLeasesBack(boolean isCoordinator) {
    start(3);
    Node victim = victim(isCoordinator);
    victim.leave();

    assertThat(workWithout(victim)).isLessThan(300);
  }

  @ParameterizedTest
  @CsvSource({"true, true", "true, false", "false, true", "false, false"})
  void aServerWhoseOwnLinksAreSickIsTheOneReplaced(boolean isCoordinator, boolean bothWays) {
    start(4);
    Node sick = victim(isCoordinator);
    world.network.cut(linksOf(sick, Plane.ROWS, bothWays));

    assertThat(workWithout(sick)).isLessThan(4_000);
    world.timeline.runFor(20_000);

    assertThat(setAside).containsExactly(sick.id);
  }

  @Test
  void aPrimaryThatHearsHeartbeatsButNoConfirmationsIsTheOneReplaced() {
    start(4);
    Node sick = victim(false);
    sick.deafToShards = true;

    work();

    assertThat(setAside).containsExactly(sick.id);
  }

  @Test
  void oneMembersWordDropsNobodyAndRaisesNoBallot() {
    start(3);
    Node coordinator = victim(true);
    Node other = victim(false);
    world.membership.slander(coordinator, other, true);
    world.timeline.runFor(10_000);
    world.membership.heal();
    world.membership.slander(other, coordinator, true);
    world.timeline.runFor(10_000);

    assertThat(setAside).isEmpty();
    assertThat(world.reached).doesNotContain(HardCase.COORDINATOR_CHANGED);
  }

  @Test
  void aMemberThatWasCutOffForAWhileUnseatsNobody() {
    start(3);
    Node victim = victim(false);
    world.network.cut(linksOf(victim, Plane.ROWS, true));
    world.network.cut(linksOf(victim, Plane.CONTROL, true));
    world.timeline.runFor(4_500);
    world.network.heal();
    world.awaitSettled();

    assertThat(setAside).containsExactly(victim.id);
    assertThat(world.reached).doesNotContain(HardCase.COORDINATOR_CHANGED);
  }
}
