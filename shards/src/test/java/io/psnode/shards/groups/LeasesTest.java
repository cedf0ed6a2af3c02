package io.psnode.shards.groups;

import static io.psnode.shards.groups.GroupFixture.LEASE_MILLIS;
import static io.psnode.shards.groups.GroupFixture.job;
import static io.psnode.shards.state.Group.State.ACTIVE;
import static io.psnode.shards.state.Group.State.DROPPED;
import static io.psnode.shards.state.Group.State.EXPECTED;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.GroupDef;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.state.Group;
import org.junit.jupiter.api.Test;

class LeasesTest {
  private final GroupFixture roster = new GroupFixture();
  private final Leases leases = new Leases();

  private void seat(int size, int joined, boolean strict) {
    for (int rank = 0; rank < joined; rank++) {
      roster.join(job(GroupDef.SSP, size, strict), rank, 10 + rank);
    }
  }

  private Leases.RankState rankState(int rank) {
    return leases.rankState(roster.group(), rank);
  }

  /** Only rank 0 sends heartbeats meanwhile. */
  private void pass(long millis) {
    for (long passed = 0; passed < millis; passed += Coordinator.TICK_MILLIS) {
      rankState(0).beat(9, 0);
      leases.tick(roster.draft, 0);
    }
  }

  @Test
  void aSilentMemberIsDroppedAtItsLastStepAfterItsLease() {
    seat(2, 2, false);
    rankState(1).beat(4, 0);
    pass(LEASE_MILLIS);
    assertThat(roster.states()).containsExactly(ACTIVE, ACTIVE);
    assertThat(leases.slowestStep(roster.group())).isEqualTo(4);

    pass(Coordinator.TICK_MILLIS);

    assertThat(roster.group().seats().get(1)).isEqualTo(new Group.Seat(DROPPED, 11, 4));
    assertThat(leases.slowestStep(roster.group())).isEqualTo(9);
    assertThat(roster.events())
        .containsExactly(
            "rank 1 of group 'job' was dropped after 1000 ms of silence; the others go on");
  }

  @Test
  void aStrictGroupWaitsForDroppedAndAbsentRanks() {
    seat(3, 2, true);
    pass(10 * LEASE_MILLIS);

    assertThat(roster.states()).containsExactly(ACTIVE, DROPPED, EXPECTED);
    assertThat(leases.behind(roster.group(), 1)).containsExactly(1, 2);
  }

  @Test
  void anAbsentRankHasFourLeasesFromTheLatestArrival() {
    seat(3, 1, false);
    pass(3 * LEASE_MILLIS);
    seat(3, 2, false);
    pass(3 * LEASE_MILLIS);
    assertThat(roster.states()).endsWith(EXPECTED);

    pass(2 * LEASE_MILLIS);
    assertThat(roster.states()).endsWith(DROPPED);
  }

  @Test
  void troubleInTheClusterRenewsEveryLease() {
    seat(2, 2, false);
    pass(LEASE_MILLIS);
    leases.renewAll();
    pass(LEASE_MILLIS);

    assertThat(roster.states()).containsExactly(ACTIVE, ACTIVE);
  }

  @Test
  void aLateHeartbeatTakesNoStepBack() {
    seat(1, 1, false);
    rankState(0).beat(7, 2);
    rankState(0).beat(6, 1);

    assertThat(rankState(0).step()).isEqualTo(7);
    assertThat(leases.progress(roster.group()).ranks().get(0).discarded()).isEqualTo(2);
  }

  @Test
  void aMemberThatWaitsForDataHoldsNobodyBack() {
    seat(2, 2, false);
    rankState(0).beat(9, 0);
    assertThat(leases.behind(roster.group(), 5)).containsExactly(1);

    rankState(1).idle(true);
    assertThat(leases.behind(roster.group(), 5)).isEmpty();
  }

  @Test
  void aBarrierAwaitsThoseAtAnotherOneOrAnEarlierRound() {
    seat(3, 3, false);
    rankState(0).arrive("epoch", 1);
    rankState(1).arrive("epoch", 0);
    rankState(2).arrive("other", 1);

    assertThat(leases.absentFrom(roster.group(), "epoch", 1)).containsExactly(1, 2);
  }
}
