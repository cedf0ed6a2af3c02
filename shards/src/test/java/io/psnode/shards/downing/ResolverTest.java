package io.psnode.shards.downing;

import static io.psnode.shards.downing.GossipView.Standing.DOWN;
import static io.psnode.shards.downing.GossipView.Standing.EXITING;
import static io.psnode.shards.downing.GossipView.Standing.JOINING;
import static io.psnode.shards.downing.GossipView.Standing.LEAVING;
import static io.psnode.shards.downing.GossipView.Standing.UP;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.downing.GossipView.Standing;
import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.downing.Resolver.Decision;
import io.psnode.shards.downing.Resolver.Reason;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ResolverTest {
  private static final int SEEDS = Integer.getInteger("resolver.seeds", 60);
  private static final int PAUSE_MILLIS = 15_000;

  @Test
  void aMajorityThatCanTalkOutlivesWhateverBefallsTheRest() {
    forSeeds(
        3,
        7,
        cluster -> {
          List<Long> all = shuffled(cluster);
          List<Long> majority = all.subList(0, all.size() / 2 + 1);
          List<Long> rest = all.subList(majority.size(), all.size());
          for (int fault = 0; fault < 6; fault++) {
            long victim = rest.get(cluster.random.nextInt(rest.size()));
            switch (cluster.random.nextInt(5)) {
              case 0 -> cluster.crash(victim);
              case 1 -> cluster.freeze(victim, cluster.random.nextInt(15_000));
              case 2 -> cluster.split(List.of(victim));
              case 3 -> cluster.split(rest);
              default -> cluster.heal();
            }
            cluster.run(cluster.random.nextInt(13_000));
          }
          cluster.run(35_000);
          assertThat(cluster.running()).containsAll(majority);
          assertOneCluster(cluster);
        });
  }

  @Test
  void twoOfFiveAreRemovedInTimeAtAnyGap() {
    forSeeds(
        5,
        5,
        cluster -> {
          List<Long> all = shuffled(cluster);
          cluster.crash(all.get(0));
          cluster.run(cluster.random.nextInt(15_000));
          cluster.crash(all.get(1));
          cluster.run(20_000);
          assertThat(cluster.running()).hasSize(3);
          assertOneCluster(cluster);
        });
  }

  @ParameterizedTest
  @CsvSource({"JOINING, JOINING, 0", "UP, EXITING, 3"})
  void theLostGoTogetherIfDowningOneWouldCostTheMajority(
      Standing lowest, Standing highest, long first) {
    Set<Long> seenBy = Set.of(1L, 2L);
    GossipView one = gossip(Set.of(new Suspicion(1, first)), seenBy, lowest, UP, UP, highest);
    GossipView both =
        gossip(Set.of(new Suspicion(1, 0), new Suspicion(1, 3)), seenBy, lowest, UP, UP, highest);
    Resolver resolver = new Resolver(1, 4_000, 0);
    assertThat(resolver.observe(one, 0)).isEmpty();
    for (int second = 1; second < 5; second++) {
      assertThat(resolver.observe(both, second * 1_000L)).isEmpty();
    }
    assertThat(resolver.observe(both, 5_000)).contains(new Decision(Reason.LOST, Set.of(0L, 3L)));
  }

  @Test
  void theMinorityOrTheHalfWithoutTheLowestAddressStopsWithinThePause() {
    forSeeds(
        2,
        6,
        cluster -> {
          List<Long> all = shuffled(cluster);
          int size = 1 + cluster.random.nextInt(all.size() / 2);
          List<Long> small = all.subList(0, size);
          boolean winsTie = 2 * size == all.size() && small.contains(Collections.min(all));
          cluster.split(small);
          cluster.run(PAUSE_MILLIS);
          assertThat(cluster.running())
              .hasSameElementsAs(winsTie ? small : all.subList(size, all.size()));
        });
  }

  @Test
  void twoSidesNeverBothSurvive() {
    forSeeds(
        2,
        6,
        cluster -> {
          // The worst moment for a new partition is when only the judge knows of its decision.
          cluster.afterDowning =
              judge -> {
                List<Long> all = shuffled(cluster);
                cluster.heal();
                cluster.split(
                    cluster.random.nextBoolean()
                        ? List.of(judge)
                        : all.subList(0, cluster.random.nextInt(all.size())));
              };
          for (int fault = 0; fault < 5 && !cluster.running().isEmpty(); fault++) {
            inflictAnything(cluster);
            cluster.run(cluster.random.nextInt(cluster.random.nextBoolean() ? 2_000 : 14_000));
          }
          cluster.run(60_000);
          for (long node : cluster.up()) {
            assertThat(cluster.membersAt(node)).containsAll(cluster.up());
          }
        });
  }

  @Test
  void ofTwoThatCannotHearEachOtherOneGoesAndNotTheLastCopyOrTheCoordinator() {
    forSeeds(
        3,
        6,
        cluster -> {
          long coordinator = cluster.running().get(0);
          List<Long> all = shuffled(cluster);
          long kept = all.get(0);
          long other = all.get(1);
          if (kept != coordinator) {
            List<Placement> lastCopy = List.of(heldBy(kept), heldBy(other, all.get(2)));
            all.forEach(node -> cluster.resolver(node).place(lastCopy));
          }
          cluster.cut(kept, other);
          cluster.run(30_000);
          assertThat(cluster.running()).hasSize(all.size() - 1).doesNotContain(other);
          assertOneCluster(cluster);
        });
  }

  @Test
  void twoBrokenLinksCostNoShardBothItsCopies() {
    Gossipers cluster = new Gossipers(1, 5);
    List<Placement> shards = List.of(heldBy(20, 40), heldBy(20, 50), heldBy(30, 40));
    cluster.running().forEach(node -> cluster.resolver(node).place(shards));
    cluster.cut(20, 30);
    cluster.cut(40, 50);
    cluster.run(30_000);
    assertThat(cluster.running()).containsExactly(10L, 20L, 40L);
  }

  @Test
  void aMemberThatHearsFewGoesRatherThanThoseThatItSuspects() {
    Gossipers cluster = new Gossipers(1, 5);
    cluster.cut(10, 20);
    cluster.cut(10, 30);
    cluster.run(30_000);
    assertThat(cluster.running()).containsExactly(20L, 30L, 40L, 50L);
  }

  @Test
  void aClusterTooLargeForAllToWatchAllKeepsItsMajority() {
    Gossipers cluster = new Gossipers(1, 15);
    cluster.watched = 3;
    List<Long> all = shuffled(cluster);
    cluster.split(all.subList(0, 7));
    cluster.run(90_000);
    assertThat(cluster.running()).hasSameElementsAs(all.subList(7, 15));
    assertOneCluster(cluster);
  }

  @Test
  void aDownedMemberStopsCountingOnceMostKnowOfIt() {
    Set<Suspicion> ofTheLowest = Set.of(new Suspicion(1, 0), new Suspicion(2, 0));
    GossipView downed = gossip(Set.of(), Set.of(0L, 1L), UP, UP, UP, DOWN);
    GossipView thenAnother = gossip(ofTheLowest, Set.of(1L, 2L), UP, UP, UP, DOWN);

    Resolver witnessed = new Resolver(1, 0, 0);
    assertThat(witnessed.observe(downed, 0)).isEmpty();
    assertThat(witnessed.observe(thenAnother, 0)).contains(new Decision(Reason.LOST, Set.of(0L)));
    assertThat(new Resolver(1, 0, 0).observe(thenAnother, 0))
        .contains(new Decision(Reason.OUTVOTED, Set.of(1L)));
  }

  /** Pekko heeds an exiting member's suspicions, and would wait for ever to remove it. */
  @Test
  void aMemberThatExitedWithASuspicionIsDownedAndNotItsSuspect() {
    Set<Suspicion> mutual = Set.of(new Suspicion(2, 1), new Suspicion(1, 2));
    assertThat(new Resolver(0, 0, 0).observe(gossip(mutual, Set.of(0L, 1L), UP, UP, EXITING), 0))
        .contains(new Decision(Reason.LOST, Set.of(2L)));
  }

  @Test
  void aMemberThatHoldsUpANewCoordinatorGetsHalfThePatience() {
    Set<Long> seenBy = Set.of(1L, 2L, 3L);
    GossipView leaderless = gossip(Set.of(new Suspicion(1, 4)), seenBy, DOWN, UP, UP, UP, UP);
    GossipView led = new GossipView(leaderless.members(), 1, leaderless.suspicions(), seenBy);
    for (GossipView gossip : List.of(leaderless, led)) {
      Resolver resolver = new Resolver(1, 2_000, 0);
      assertThat(resolver.observe(gossip, 0)).isEmpty();
      assertThat(resolver.observe(gossip, 1_000).isPresent()).isEqualTo(gossip.equals(leaderless));
    }
  }

  @Test
  void aMemberThatComesAndGoesIsNoDisputant() {
    Suspicion lingering = new Suspicion(1, 0);
    GossipView coming = gossip(Set.of(lingering), Set.of(0L, 1L, 2L), UP, UP, UP);
    GossipView gone = gossip(Set.of(lingering, new Suspicion(2, 0)), Set.of(1L, 2L), UP, UP, UP);
    Resolver resolver = new Resolver(2, 2_000, 0);
    for (int second = 0; second < 6; second++) {
      assertThat(resolver.observe(second % 2 == 0 ? coming : gone, second * 1_000L)).isEmpty();
    }
  }

  @Test
  void aMemberThatWasCutOffDoesNotDownTheLastThatItHearsAgain() {
    Suspicion lingering = new Suspicion(0, 2);
    GossipView cutOff = gossip(Set.of(lingering, new Suspicion(0, 1)), Set.of(0L), UP, UP, UP);
    Resolver resolver = new Resolver(0, 2_000, 0);
    assertThat(resolver.observe(cutOff, 0)).isEmpty();
    assertThat(resolver.observe(cutOff, 1_000)).isEmpty();
    assertThat(resolver.observe(gossip(Set.of(lingering), Set.of(0L, 1L), UP, UP, UP), 2_000))
        .isEmpty();
  }

  @Test
  void timeSpentFrozenDoesNotCount() {
    GossipView gossip = gossip(Set.of(new Suspicion(1, 0)), Set.of(1L), UP, UP);
    Resolver resolver = new Resolver(1, 7_000, 0);
    assertThat(resolver.observe(gossip, 0)).isEmpty();
    List<Optional<Decision>> thawed =
        IntStream.range(60, 67)
            .mapToObj(second -> resolver.observe(gossip, second * 1_000L))
            .toList();
    assertThat(thawed.subList(0, 6)).allMatch(Optional::isEmpty);
    assertThat(thawed.get(6)).isPresent();
  }

  @Test
  void onlyMembersThatAreUpAreSpareAndTheDownedCountUntilRemoved() {
    assertThat(spare(UP)).isZero();
    assertThat(spare(UP, UP)).isZero();
    assertThat(spare(UP, UP, UP)).isOne();
    assertThat(spare(UP, UP, UP, UP)).isOne();
    assertThat(spare(UP, UP, UP, UP, UP)).isEqualTo(2);
    assertThat(spare(UP, UP, UP, UP, DOWN)).isOne();
    assertThat(spare(UP, UP, UP, DOWN)).isZero();
    assertThat(spare(UP, UP, JOINING, LEAVING)).isZero();
  }

  private static void inflictAnything(Gossipers cluster) {
    List<Long> all = shuffled(cluster);
    long one = all.get(0);
    switch (cluster.random.nextInt(9)) {
      case 0 -> cluster.crash(one);
      case 1 -> cluster.freeze(one, cluster.random.nextInt(20_000));
      case 2 -> cluster.leave(one);
      case 3 -> cluster.join(1 + 2 * cluster.random.nextInt(30), one);
      case 4 -> cluster.heal();
      case 5, 6 -> cluster.cut(one, all.get(all.size() - 1));
      default -> cluster.split(all.subList(0, cluster.random.nextInt(all.size())));
    }
  }

  private static void forSeeds(int fewest, int most, Consumer<Gossipers> story) {
    for (int seed = 0; seed < SEEDS; seed++) {
      try {
        story.accept(new Gossipers(seed, fewest + seed % (most - fewest + 1)));
      } catch (AssertionError failure) {
        throw new AssertionError("seed " + seed + ": " + failure.getMessage(), failure);
      }
    }
  }

  private static void assertOneCluster(Gossipers cluster) {
    for (long node : cluster.running()) {
      assertThat(cluster.membersAt(node)).hasSameElementsAs(cluster.running());
    }
  }

  private static List<Long> shuffled(Gossipers cluster) {
    List<Long> nodes = new ArrayList<>(cluster.running());
    Collections.shuffle(nodes, cluster.random);
    return nodes;
  }

  private static Placement heldBy(long... nodes) {
    List<Copy> copies = LongStream.of(nodes).mapToObj(node -> new Copy(node, 1)).toList();
    return Placement.NOWHERE.startingEmptyOn(copies);
  }

  private static int spare(Standing... standings) {
    return gossip(Set.of(), Set.of(), standings).spare(member -> true);
  }

  /** The members' ids count from 0. */
  private static GossipView gossip(
      Set<Suspicion> suspicions, Set<Long> seenBy, Standing... standings) {
    List<GossipView.Entry> members =
        IntStream.range(0, standings.length)
            .mapToObj(id -> new GossipView.Entry(id, standings[id]))
            .toList();
    return new GossipView(members, 0, suspicions, seenBy);
  }
}
