package io.psnode.shards.downing;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.downing.GossipView.Entry;
import io.psnode.shards.downing.GossipView.Suspicion;
import io.psnode.shards.downing.Resolver.Decision;
import io.psnode.shards.downing.Resolver.Reason;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Members are numbered from 1, oldest first, and a member's number is its lasting id too. */
class ResolverTest {
  private static final long STABLE_AFTER = 7_000;

  private final List<Entry> members = new ArrayList<>();
  private final Set<Suspicion> suspicions = new HashSet<>();
  private Set<Long> seenBy = Set.of();
  private ClusterState state;
  private Resolver resolver;
  private boolean called;
  private long nowMillis;

  @Test
  void aQuorumDownsTheLostAfterTheWaitAndNotBefore() {
    start(2, 3);
    cutOff(Set.of(2L, 3L));

    assertThat(pass(STABLE_AFTER - 500)).isEmpty();
    assertThat(resolver.leader()).isEqualTo(1);
    assertThat(pass(1_000)).contains(new Decision(Reason.LOST, Set.of(1L)));
    assertThat(resolver.leader()).isEqualTo(2);
  }

  @Test
  void aMinorityDownsNobodyItselfIncludedAndStillHasALeader() {
    start(3, 3);
    cutOff(Set.of(3L));

    assertThat(pass(600_000)).isEmpty();
    assertThat(resolver.hasQuorum()).isFalse();
    assertThat(resolver.leader()).isEqualTo(3);
  }

  @Test
  void halfIsEnoughOnlyWithTheTieBreaker() {
    start(1, 2);
    cutOff(Set.of(1L));
    assertThat(pass(60_000)).contains(new Decision(Reason.LOST, Set.of(2L)));

    start(2, 2);
    cutOff(Set.of(2L));
    assertThat(pass(60_000)).isEmpty();
  }

  @Test
  void votersCountAndOtherMembersDoNot() {
    start(3, 5);
    state = ClusterState.initial(List.of(1L, 2L, 3L));
    cutOff(Set.of(3L, 4L, 5L));

    assertThat(pass(60_000)).isEmpty();
  }

  @Test
  void theFirstLinkToMendAfterAnOutageCostsTheOtherMemberNothing() {
    start(1, 3);
    cutOff(Set.of(1L));
    pass(60_000);
    cutOff(Set.of(1L, 2L));

    assertThat(pass(STABLE_AFTER - 500)).isEmpty();
  }

  @Test
  void aMinorityClearsTheWayForANodeThatWaitsToJoin() {
    start(1, 5);
    cutOff(Set.of(1L));
    pass(60_000);
    called = true;

    assertThat(pass(250)).contains(new Decision(Reason.LOST, Set.of(2L, 3L, 4L, 5L)));
  }

  @Test
  void timeSpentFrozenRipensNoSuspicion() {
    start(1, 2);
    cutOff(Set.of(1L));
    pass(250);
    nowMillis += 60_000;

    assertThat(pass(1_000)).isEmpty();
  }

  @Test
  void aSuspicionThatADeadMemberLeftBehindHarmsNoOther() {
    start(1, 3);
    cutOff(Set.of(1L, 2L));
    suspicions.add(new Suspicion(3, 2));

    assertThat(pass(60_000)).contains(new Decision(Reason.LOST, Set.of(3L)));
  }

  @Test
  void aNodeThatJoinsFromAnotherAddressDisplacesItsOldIncarnationAtOnce() {
    start(1, 3);
    members.add(new Entry(22, 2, true));

    assertThat(pass(250)).contains(new Decision(Reason.SUPERSEDED, Set.of(2L)));
  }

  @Test
  void ofTwoThatCannotReachEachOtherAThirdDownsTheYoungerUnlessThatHoldsAnOnlyCopy() {
    dispute(3);
    assertThat(pass(60_000)).contains(new Decision(Reason.DISPUTED, Set.of(2L)));

    dispute(3);
    Placement alone = Placement.NOWHERE.startingEmptyOn(List.of(new Copy(2, 1)));
    state = state.edit(draft -> draft.placements.add(alone));
    assertThat(pass(60_000)).contains(new Decision(Reason.DISPUTED, Set.of(1L)));

    dispute(1);
    assertThat(pass(60_000)).isEmpty();
  }

  private void dispute(long self) {
    start(self, 3);
    suspicions.addAll(Set.of(new Suspicion(1, 2), new Suspicion(2, 1)));
    seenBy = Set.of(1L, 2L, 3L);
  }

  private void start(long self, int count) {
    List<Long> all = LongStream.rangeClosed(1, count).boxed().toList();
    members.clear();
    all.forEach(member -> members.add(new Entry(member, member, false)));
    suspicions.clear();
    state = ClusterState.initial(all).edit(draft -> draft.version++);
    resolver = new Resolver(self, STABLE_AFTER, nowMillis);
  }

  /** The members of {@code side} hear each other, and suspect all the rest. */
  private void cutOff(Set<Long> side) {
    seenBy = side;
    suspicions.clear();
    for (Entry member : members) {
      if (!side.contains(member.incarnation())) {
        side.forEach(observer -> suspicions.add(new Suspicion(observer, member.incarnation())));
      }
    }
  }

  /** Lets time pass until the first decision. */
  private Optional<Decision> pass(long millis) {
    Optional<Decision> decision = Optional.empty();
    for (long end = nowMillis + millis; nowMillis < end && decision.isEmpty(); nowMillis += 250) {
      GossipView gossip = new GossipView(List.copyOf(members), Set.copyOf(suspicions), seenBy);
      decision = resolver.observe(gossip, state, called, nowMillis);
    }
    return decision;
  }
}
