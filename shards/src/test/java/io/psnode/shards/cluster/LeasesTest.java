package io.psnode.shards.cluster;

import static io.psnode.shards.cluster.Group.State.ACTIVE;
import static io.psnode.shards.cluster.Group.State.DROPPED;
import static io.psnode.shards.cluster.Group.State.EXPECTED;
import static io.psnode.shards.cluster.Roster.LEASE_MILLIS;
import static io.psnode.shards.cluster.Roster.job;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.internal.GroupDef;
import org.junit.jupiter.api.Test;

class LeasesTest {
  private final Roster roster = new Roster();
  private final Leases leases = new Leases();

  private void seat(int size, int joined, boolean strict) {
    for (int rank = 0; rank < joined; rank++) {
      roster.join(job(GroupDef.SSP, size, strict), rank, 10 + rank);
    }
  }

  private Leases.Pulse pulse(int rank) {
    return leases.pulse(roster.group(), rank);
  }

  /** Only rank 0 sends heartbeats meanwhile. */
  private void pass(long millis) {
    for (long passed = 0; passed < millis; passed += Coordinator.TICK_MILLIS) {
      pulse(0).beat(9, 0);
      leases.tick(roster.draft, 0);
    }
  }

  @Test
  void aSilentMemberIsDroppedAtItsLastStepAfterItsLease() {
    seat(2, 2, false);
    pulse(1).beat(4, 0);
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
    pulse(0).beat(7, 2);
    pulse(0).beat(6, 1);

    assertThat(pulse(0).step()).isEqualTo(7);
    assertThat(pulse(0).discarded()).isEqualTo(2);
  }

  @Test
  void aMemberThatWaitsForDataHoldsNobodyBack() {
    seat(2, 2, false);
    pulse(0).beat(9, 0);
    assertThat(leases.behind(roster.group(), 5)).containsExactly(1);

    pulse(1).idle(true);
    assertThat(leases.behind(roster.group(), 5)).isEmpty();
  }

  @Test
  void aBarrierAwaitsThoseAtAnotherOneOrAnEarlierRound() {
    seat(3, 3, false);
    pulse(0).arrive("epoch", 1);
    pulse(1).arrive("epoch", 0);
    pulse(2).arrive("other", 1);

    assertThat(leases.absentFrom(roster.group(), "epoch", 1)).containsExactly(1, 2);
  }
}
