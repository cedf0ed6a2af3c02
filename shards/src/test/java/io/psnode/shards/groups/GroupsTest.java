package io.psnode.shards.groups;

import static io.psnode.shards.groups.GroupFixture.assertRefused;
import static io.psnode.shards.groups.GroupFixture.job;
import static io.psnode.shards.state.Group.State.ACTIVE;
import static io.psnode.shards.state.Group.State.EXPECTED;
import static io.psnode.shards.state.Group.State.FINISHED;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GroupsTest {
  private static final GroupDef PAIR = job(GroupDef.SYNC, 2, true);

  private final GroupFixture roster = new GroupFixture();

  private static GroupDef named(String name) {
    return new GroupDef(0, name, GroupDef.ASYNC, 0, false, false, 0, -1, 1_000, 0);
  }

  @Test
  void aRepeatedJoinKeepsItsRankAndChangesNothing() {
    assertThat(roster.join(PAIR, -1, 10)).isZero();
    ClusterState before = roster.draft.build();

    assertThat(roster.join(PAIR, -1, 10)).isZero();
    assertThat(roster.draft.build()).isEqualTo(before);
    assertThat(roster.states()).containsExactly(ACTIVE, EXPECTED);
  }

  @Test
  void aHeldRankIsNotGivenAway() {
    roster.join(PAIR, 1, 10);
    assertRefused(() -> roster.join(PAIR, 1, 11), ErrorCode.RETRY, "held by another member");
    assertThat(roster.join(PAIR, -1, 11)).isZero();
    assertRefused(() -> roster.join(PAIR, -1, 12), ErrorCode.RETRY, "all 2 ranks");
  }

  @Test
  void aGroupWithoutASizeGrowsAndWaitsForNoRankBetween() {
    GroupDef open = job(GroupDef.ASYNC, 0, false);
    roster.join(open, 2, 10);

    assertThat(roster.group().awaits(0)).isFalse();
    assertThat(roster.join(open, -1, 11)).isZero();
    assertThat(roster.join(open, -1, 12)).isEqualTo(1);
    assertThat(roster.join(open, -1, 13)).isEqualTo(3);
  }

  @Test
  void badOrDifferentSettingsAreNamed() {
    roster.join(PAIR, 0, 10);

    assertRefused(
        () -> roster.join(job(GroupDef.SYNC, 3, true), 1, 11), ErrorCode.CONFLICT, "size 2, not 3");
    assertRefused(() -> roster.join(PAIR, 2, 11), ErrorCode.INVALID, "rank is 2");
    assertRefused(() -> roster.join(PAIR, 1, 0), ErrorCode.INVALID, "may not be 0");
    assertRefused(() -> roster.join(job("bsp", 2, true), 1, 11), ErrorCode.INVALID, "mode");
    assertRefused(
        () -> roster.join(job(GroupDef.SYNC, 0, true), 0, 11), ErrorCode.INVALID, "sync group");
  }

  @Test
  void aReplacementStartsAtTheGroupsStepAndFencesItsPredecessor() {
    roster.join(PAIR, 0, 10);
    roster.join(PAIR, 1, 11);
    assertThat(roster.leave(1, 11, false)).isTrue();
    assertThat(roster.group().awaits(1)).isTrue();
    assertRefused(() -> roster.join(PAIR, 1, 11), ErrorCode.DROPPED, "rank 1 of group 'job'");

    Groups.join(roster.draft, PAIR, -1, 12, 57, 0);

    assertThat(roster.group().seats().get(1)).isEqualTo(new Group.Seat(ACTIVE, 12, 57));
    assertThat(roster.leave(1, 11, true)).isFalse();
    assertThat(roster.events())
        .containsExactly(
            "rank 1 of group 'job' gave up; the others wait for a replacement",
            "rank 1 of group 'job' rejoined");
  }

  @Test
  void aStragglerJoinsItsRunButTheNextRunStartsAfresh() {
    roster.join(PAIR, 0, 10);
    int firstRun = roster.group().def().id();
    roster.leave(0, 10, true);

    roster.join(PAIR, 1, 11);
    assertThat(roster.states()).containsExactly(FINISHED, ACTIVE);
    roster.leave(1, 11, true);

    roster.join(job(GroupDef.SYNC, 3, false), 0, 12);
    assertThat(roster.states()).containsExactly(ACTIVE, EXPECTED, EXPECTED);
    assertRefused(
        () -> Groups.active(roster.draft.groups, firstRun, 1, 11), ErrorCode.DROPPED, "has ended");
  }

  @ParameterizedTest
  @CsvSource({
    "nothing, true",
    "another table is dropped, true",
    "its table is dropped, false",
    "all finish, false",
    "the size changes, false"
  })
  void aStrictSyncGroupThatLostAllItsMembersResumesOnItsTables(String change, boolean resumes) {
    TableDef own = TableDef.of(TableSpec.sparse("own", 1)).withId(100);
    TableDef other = TableDef.of(TableSpec.sparse("other", 1)).withId(101);
    roster.draft.catalog = roster.draft.catalog.withTables(List.of(own, other));
    roster.join(PAIR, 0, 10);
    roster.join(PAIR, 1, 11);
    int id = roster.group().def().id();
    Groups.addTables(roster.draft, id, 0, 10, List.of(own.id()));
    roster.leave(0, 10, true);
    roster.leave(1, 11, change.equals("all finish"));
    if (change.endsWith("dropped")) {
      roster.draft.catalog =
          roster.draft.catalog.withTables(List.of(change.startsWith("its") ? other : own));
    }

    roster.join(change.equals("the size changes") ? job(GroupDef.SYNC, 3, true) : PAIR, 1, 12);

    assertThat(roster.group().def().id() == id).isEqualTo(resumes);
  }

  /** Both ranks have pushed to a table, and were then killed. Only rank 0's lease has run out. */
  private int killAStrictPair() {
    TableDef own = TableDef.of(TableSpec.sparse("own", 1)).withId(100);
    roster.draft.catalog = roster.draft.catalog.withTables(List.of(own));
    roster.join(PAIR, 0, 10);
    roster.join(PAIR, 1, 11);
    int id = roster.group().def().id();
    Groups.addTables(roster.draft, id, 0, 10, List.of(own.id()));
    roster.leave(0, 10, false);
    return id;
  }

  private void dropAndDeclareTheTableAgain() {
    TableDef empty = TableDef.of(TableSpec.sparse("own", 1)).withId(101);
    roster.draft.catalog = roster.draft.catalog.withTables(List.of(empty));
  }

  @Test
  void aKilledJobStartsAfreshOnNewTablesThoughItsLeasesRunOutOneByOne() {
    int id = killAStrictPair();
    dropAndDeclareTheTableAgain();

    assertRefused(() -> roster.join(PAIR, 0, 12), ErrorCode.RETRY, "dropped or restored");
    roster.leave(1, 11, false);
    roster.join(PAIR, 0, 12);

    assertThat(roster.group().def().id()).isNotEqualTo(id);
  }

  @Test
  void aMemberThatGoesOnWithNewTablesLetsAReplacementIn() {
    int id = killAStrictPair();
    dropAndDeclareTheTableAgain();

    Groups.addTables(roster.draft, id, 1, 11, List.of(101));
    roster.join(PAIR, 0, 12);

    assertThat(roster.group().def().id()).isEqualTo(id);
  }

  @Test
  void aJobThatLostSomeTablesAdmitsNobodyUntilAMemberIsHeard() {
    int id = killAStrictPair();
    TableDef own = roster.draft.catalog.tables().get(0);
    TableDef other = TableDef.of(TableSpec.sparse("other", 1)).withId(101);
    roster.draft.catalog = roster.draft.catalog.withTables(List.of(own, other));
    Groups.addTables(roster.draft, id, 1, 11, List.of(other.id()));
    Leases leases = new Leases();
    leases.requireLiveMember(roster.draft, PAIR);
    leases.rankState(roster.group(), 1).beat(5, 0);

    roster.draft.catalog = roster.draft.catalog.withTables(List.of(own));

    for (int attempt = 0; attempt < 2; attempt++) {
      assertRefused(
          () -> leases.requireLiveMember(roster.draft, PAIR),
          ErrorCode.RETRY,
          "dropped or restored");
    }
    leases.rankState(roster.group(), 1).beat(5, 0);
    leases.requireLiveMember(roster.draft, PAIR);
  }

  @Test
  void aReplacementWithoutARankWaitsForTheDeadRankAndNotAFinishedOne() {
    roster.join(PAIR, 0, 10);
    roster.join(PAIR, 1, 11);
    roster.leave(0, 10, true);

    assertRefused(() -> roster.join(PAIR, -1, 12), ErrorCode.RETRY, "all 2 ranks");
  }

  @Test
  void aJobThatCanResumeIsTheLastToMakeWayAndNeverSilently() {
    int id = killAStrictPair();
    roster.leave(1, 11, false);
    for (int group = 1; group < Limits.MAX_GROUPS; group++) {
      roster.join(named("g" + group), 0, 10);
    }
    Groups.leave(roster.draft, roster.draft.groups.get(1).def().id(), 0, 10, 0, true, 0);

    roster.join(named("late"), 0, 10);
    assertThat(roster.group().def().id()).isEqualTo(id);

    roster.join(named("later"), 0, 10);
    assertThat(roster.events()).last().asString().contains("'job'", "cannot be resumed");
  }

  @Test
  void onlyAnIdleGroupMakesWayPastTheLimit() {
    for (int group = 0; group < Limits.MAX_GROUPS; group++) {
      roster.join(named("g" + group), 0, 10);
    }
    assertRefused(() -> roster.join(named("late"), 0, 10), ErrorCode.INVALID, "at most 64 groups");

    roster.leave(0, 10, true);
    roster.join(named("late"), 0, 10);

    assertThat(roster.draft.groups)
        .extracting(group -> group.def().name())
        .hasSize(Limits.MAX_GROUPS)
        .contains("late")
        .doesNotContain("g0");
  }

  @Test
  void aBarrierOpensOnceARoundAndOnlyRecentOnesAreKept() {
    roster.join(PAIR, 0, 10);
    int id = roster.group().def().id();
    for (long round : new long[] {0, 1, 1, 0}) {
      Groups.openBarrier(roster.draft, id, "epoch", round);
    }
    assertThat(roster.group().barriers()).containsEntry("epoch", 2L);

    for (int barrier = 0; barrier < 300; barrier++) {
      Groups.openBarrier(roster.draft, id, "b" + barrier, 0);
    }
    assertThat(roster.group().barriers()).hasSize(256).containsKey("b299").doesNotContainKey("b0");
  }
}
