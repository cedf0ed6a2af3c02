package io.psnode.shards.simulator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.simulator.Network.Cut;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.Event;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Single stories, in simulated time and with every rule checked as in a random run. */
class ScenarioTest {
  private World world;
  private Workload workload;
  private Writer writer;

  private void start(int servers, int shards, int copies) {
    world = World.settled(1, Shape.of(servers, shards, copies).ephemeral());
    workload = Workload.started(world, 2);
    writer = workload.writers.get(0);
    work();
  }

  @AfterEach
  void stop() {
    world.close();
  }

  /** Writes to every shard and makes a sync step. Returns the simulated milliseconds taken. */
  private long work() {
    workload.touchEveryShard();
    return workload.awaitDone();
  }

  private void assertEveryShardCounted(int writes) {
    world.awaitSettled();
    workload.verify();
    assertThat(writer.failures).isEmpty();
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      assertThat(world.audit.total(shard)).isEqualTo(writes);
    }
  }

  private void cutBothWays(Plane plane, Node one, List<Node> others) {
    List<Cut> cuts = new ArrayList<>();
    for (Node other : others) {
      if (!other.equals(one)) {
        cuts.addAll(List.of(new Cut(plane, one.id, other.id), new Cut(plane, other.id, one.id)));
      }
    }
    world.network.cut(cuts);
  }

  @Test
  void aBrokenRowLinkStallsWritesUntilTheBackupIsDropped() {
    start(3, 8, 2);
    cutBothWays(Plane.ROWS, world.primary(0), List.of(world.backup(0)));

    assertThat(work()).isBetween(5_000L, 8_000L);
    assertThat(world.state().events())
        .extracting(Event::text)
        .anyMatch(text -> text.contains("has not answered its primary for 5 s"));
    world.network.heal();
    assertEveryShardCounted(2);
  }

  @Test
  void aDeposedPrimaryThatStillReachesItsBackupAcknowledgesNothing() {
    start(3, 3, 2);
    int shard = world.primary(0).coordinating() ? 1 : 0;
    Node deposed = world.primary(shard);
    cutBothWays(Plane.CONTROL, deposed, world.alive());
    world.await("a promotion", () -> !world.primary(shard).equals(deposed));
    world.timeline.runFor(100);

    Write write = writer.count(shard);
    world.timeline.runFor(100);
    assertThat(world.reached).contains(HardCase.WRITE_TO_A_DEPOSED_PRIMARY);
    assertThat(write.fate).isEqualTo(Write.Fate.OPEN);

    workload.awaitDone();
    assertThat(world.audit.total(shard)).isEqualTo(2);
  }

  @Test
  void aBackupIgnoresItsDeposedPrimary() {
    writeThroughBothPrimaries(PlantedBug.NONE);

    assertThat(world.audit.total(0)).isEqualTo(2);
  }

  @Test
  void aBackupThatHeedsItsDeposedPrimaryIsCaughtWithTheWrongWrite() {
    assertThatThrownBy(() -> writeThroughBothPrimaries(PlantedBug.NO_EPOCH_CHECK))
        .hasMessageMatching("(COPIES_AGREE|NO_WRITE_LOST).*");
  }

  /** Each primary's write is the first of its epoch, so only the epoch tells them apart. */
  private void writeThroughBothPrimaries(PlantedBug bug) {
    start(3, 1, 3);
    Node deposed = world.backup(0);
    Placement handedOver = world.placement(0).promoting(world.placement(0).copyOn(deposed.id));
    world.decide(draft -> draft.placements.set(0, handedOver));
    Writer outdated = new Writer(world, 2, 0);
    world.timeline.runFor(100);
    cutBothWays(Plane.CONTROL, deposed, world.alive());
    world.await("a promotion", () -> !world.primary(0).equals(deposed));
    world.timeline.runFor(100);

    world.bug = bug;
    outdated.count(0);
    world.timeline.runFor(50);
    outdated.client.die();
    writer.count(0);
    workload.awaitDone();
  }

  @Test
  void aRetryIsKnownToAServerThatJoinedAfterItsWrite() {
    start(1, 1, 1);
    writer.deafness = 1;
    writer.count(0);
    world.timeline.runFor(100);
    world.start(true);
    world.node(1).leave();
    world.awaitSettled();

    writer.heal();
    workload.awaitDone();

    assertThat(world.reached).contains(HardCase.REPEAT_AFTER_A_MOVE);
    assertEveryShardCounted(2);
  }

  @Test
  void everyServerIsReplacedWithNoFailedCallAndNoLongWait() {
    start(3, 8, 2);
    int rounds = 1;
    for (long old = 1; old <= 3; old++) {
      world.start(true);
      world.node(old).leave();
      for (; !world.node(old).stopped(); rounds++) {
        assertThat(work()).isLessThan(2_000);
        world.timeline.runFor(50);
      }
    }

    assertEveryShardCounted(rounds);
    assertThat(world.state().events()).noneMatch(Event::alarming);
  }

  @Test
  void onlyTheCallsThatNeedALostShardFail() {
    start(3, 3, 1);
    world.primary(1).crash();
    world.primary(1).machine.restart();
    work();

    assertThat(writer.failures).containsExactly(ErrorCode.SHARD_LOST);
    assertThat(world.state().lostShards()).containsExactly(1);
    assertThat(world.audit.total(0)).isEqualTo(2);
  }
}
