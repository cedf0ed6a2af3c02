package io.psnode.shards.placement;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BalancerTest {
  private static Plans onOwnHosts(int shards, int copies, int servers) {
    return new Plans(shards, copies, IntStream.range(0, servers).mapToObj(i -> "h" + i).toList());
  }

  private static int spread(Plans plans, ToIntFunction<Long> count) {
    IntSummaryStatistics counts = plans.servers().stream().mapToInt(count).summaryStatistics();
    return counts.getMax() - counts.getMin();
  }

  private static void assertEven(Plans plans) {
    assertThat(spread(plans, plans::copiesOn)).as("the spread of copies").isLessThan(2);
    assertThat(spread(plans, plans::ledBy)).as("the spread of primaries").isLessThan(2);
  }

  private static void assertWholeAndApart(Plans plans, int copies) {
    long hosts = plans.servers().stream().map(id -> plans.state.node(id).host()).distinct().count();
    int wanted = Math.min(copies, plans.servers().size());
    for (Placement placement : plans.state.placements()) {
      assertThat(placement.inSync()).hasSize(wanted);
      assertThat(
              placement.inSync().stream()
                  .map(copy -> plans.state.node(copy.node()).host())
                  .distinct())
          .hasSize((int) Math.min(wanted, hosts));
    }
  }

  @ParameterizedTest
  @CsvSource({"32, 1", "32, 2", "32, 3", "7, 2", "100, 2"})
  void aNewServerGetsItsShareAndNothingElseMoves(int shards, int copies) {
    Plans plans = onOwnHosts(shards, copies, copies);
    for (int servers = copies + 1; servers <= 10; servers++) {
      long newcomer = plans.join("new" + servers);

      assertThat(plans.settle())
          .as("copies built for server %d", servers)
          .isEqualTo(plans.copiesOn(newcomer))
          .isEqualTo(shards * copies / servers);
      assertEven(plans);
    }
  }

  @ParameterizedTest
  @CsvSource({"32, 1", "32, 2", "32, 3", "7, 2", "100, 2"})
  void aLeavingServerHandsOverItsCopiesAndAtMostOneOtherMoves(int shards, int copies) {
    Plans plans = onOwnHosts(shards, copies, 10);
    for (long leaver = 1; leaver <= 10 - copies; leaver++) {
      int held = plans.copiesOn(leaver);
      plans.startLeaving(leaver);

      // The last of its shards may already be on the lightest server, which then takes another.
      assertThat(plans.settle()).as("copies built for leaver %d", leaver).isBetween(held, held + 1);
      assertThat(plans.copiesOn(leaver)).isZero();
      assertEven(plans);
      plans.remove(leaver);
    }
  }

  @Test
  void serversThatJoinTogetherGetEachCopyOnce() {
    Plans plans = onOwnHosts(32, 2, 2);
    List<Long> newcomers = List.of(plans.join("a"), plans.join("b"), plans.join("c"));

    assertThat(plans.settle()).isEqualTo(newcomers.stream().mapToInt(plans::copiesOn).sum());
    assertEven(plans);
  }

  @Test
  void aCopyGoesOnlyWhenItsSuccessorIsInSyncAndAServerLearnsFourAtATime() {
    Plans plans = onOwnHosts(32, 2, 3);
    plans.startLeaving(1);
    plans.join("new");
    do {
      plans.plan();
      List<Placement> placements = plans.state.placements();
      assertThat(placements).allMatch(placement -> placement.inSync().size() >= 2);
      for (long server : plans.servers()) {
        assertThat(placements.stream().flatMap(placement -> placement.learners().stream()))
            .filteredOn(learner -> learner.node() == server)
            .hasSizeLessThanOrEqualTo(4);
      }
    } while (plans.catchUp() > 0);

    assertThat(plans.copiesOn(1)).isZero();
  }

  @Test
  void copiesPartWhenASecondHostComes() {
    Plans plans = new Plans(32, 2, List.of("a", "a", "a"));
    long elsewhere = plans.join("b");

    assertThat(plans.settle()).isEqualTo(32);
    assertThat(plans.copiesOn(elsewhere)).isEqualTo(32);
    assertWholeAndApart(plans, 2);
  }

  @Test
  void copiesStayOnDifferentHostsThroughAnyChanges() {
    for (int seed = 0; seed < 40; seed++) {
      SplittableRandom random = new SplittableRandom(seed);
      int copies = random.nextInt(2, 4);
      Plans plans =
          new Plans(
              random.nextInt(1, 33),
              copies,
              random.ints(random.nextInt(1, 6), 0, 4).mapToObj(host -> "h" + host).toList());
      for (int change = 0; change < 8; change++) {
        assertWholeAndApart(plans, copies);
        List<Long> servers = plans.servers();
        long chosen = servers.get(random.nextInt(servers.size()));
        switch (servers.size() < 2 ? 0 : random.nextInt(4)) {
          case 1 -> plans.startLeaving(chosen);
          case 2 -> plans.forget(chosen);
          default -> plans.join("h" + random.nextInt(4));
        }
        plans.settle();
      }
      assertWholeAndApart(plans, copies);
    }
  }

  @Test
  void aLostServersShardsAreSharedWithAllOthersAndItsLossIsTold() {
    Plans plans = onOwnHosts(32, 2, 4);
    assertThat(plans.state.placements())
        .filteredOn(placement -> placement.copyOn(1) != null)
        .flatExtracting(Placement::inSync)
        .extracting(Copy::node)
        .contains(2L, 3L, 4L);
    plans.unreachable.add(1L);
    plans.plan();

    assertThat(plans.copiesOn(1)).isZero();
    assertThat(plans.events()).last().asString().contains("h0:1 is unreachable", "promoted");
    plans.remove(1);
    plans.settle();
    assertThat(plans.events())
        .last()
        .isEqualTo("all copies are whole again: 2 copies of each shard on 3 servers");
  }

  @Test
  void movesThatLeaveNoShardShortAreNotToldAsRepairs() {
    Plans plans = onOwnHosts(32, 2, 3);
    plans.join("new");
    plans.settle();
    plans.startLeaving(1);
    plans.settle();

    assertThat(plans.events()).noneMatch(event -> event.contains("whole again"));
  }

  @Test
  void theOnlyCopyIsGivenUpOnlyWhenAnOperatorSaysSo() {
    Plans plans = onOwnHosts(4, 1, 2);
    List<Placement> before = plans.state.placements();
    plans.unreachable.add(1L);
    plans.settle();
    assertThat(plans.state.placements()).isEqualTo(before);
    plans.remove(1);
    plans.settle();
    assertThat(plans.state.placements()).isEqualTo(before);

    plans.forget(1);
    plans.settle();
    assertThat(plans.state.placements()).filteredOn(shard -> shard.lostBelowId() > 0).hasSize(2);
    assertThat(plans.events()).anyMatch(event -> event.contains("no copy is left of shards 0, 2"));
  }

  @Test
  void aServerThatFailedToHoldACopyIsTriedAgainEverLater() {
    Plans plans = onOwnHosts(1, 2, 2);
    for (long banMillis : List.of(5_000L, 10_000L, 20_000L)) {
      Placement placement = plans.state.placements().get(0);
      plans.report(
          new CopyReport(
              CopyReport.Kind.FAILED, 0, placement.epoch(), placement.copies().get(1), "no room"));
      plans.nowMillis += banMillis - 1;
      plans.plan();
      assertThat(plans.state.placements().get(0).copies()).hasSize(1);

      plans.nowMillis++;
      plans.plan();
      assertThat(plans.state.placements().get(0).learners()).hasSize(1);
    }
  }

  @Test
  void aDeposedPrimaryIsNotHeeded() {
    Plans plans = onOwnHosts(1, 3, 3);
    Placement old = plans.state.placements().get(0);
    plans.remove(old.primary().node());
    plans.settle();
    ClusterState before = plans.state;
    Copy backup = before.placements().get(0).backups().get(0);

    plans.report(
        new CopyReport(CopyReport.Kind.FAILED, 0, old.epoch(), backup, "it does not answer"));

    assertThat(plans.state).isEqualTo(before);
  }
}
