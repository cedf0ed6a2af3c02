package io.psnode.actors.membership;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.downing.MemberView;
import java.util.stream.LongStream;
import org.apache.pekko.actor.Address;
import org.junit.jupiter.api.Test;

class MergeRuleTest {
  /** The view of the first of these members, which leads them. A negative one is lost. */
  static MemberView view(boolean quorum, long... members) {
    Address address = new Address("pekko", "ps-node");
    return new MemberView(
        members[0],
        LongStream.of(members)
            .mapToObj(
                one ->
                    new MemberView.Member(
                        Math.abs(one), Math.abs(one), address, true, one < 0, one < 0, one < 0))
            .toList(),
        members[0],
        quorum);
  }

  private static boolean yields(MemberView own, MemberView other) {
    return MergeRule.mustYield(own, other.self(), MergeRule.sideOf(other, own.self()));
  }

  private static void assertOnlyTheFirstYields(MemberView lesser, MemberView greater) {
    assertThat(yields(lesser, greater)).isTrue();
    assertThat(yields(greater, lesser)).isFalse();
  }

  @Test
  void aQuorumBeatsNumbersAndNumbersBeatTheLeadersId() {
    assertOnlyTheFirstYields(view(false, 7, 8, 9), view(true, 1));
    assertOnlyTheFirstYields(view(false, 9), view(false, 1, 2));
    assertOnlyTheFirstYields(view(false, 1), view(false, 2));
  }

  @Test
  void aMemberLearnsThatItWasRemoved() {
    assertOnlyTheFirstYields(view(false, 3, -1, -2), view(true, 1, 2));
  }

  @Test
  void aQuorumDoesNotYieldToAThawedMemberThatStillCountsIt() {
    assertThat(yields(view(true, 1, 2), view(true, 3, 1, 2))).isFalse();
  }

  @Test
  void nobodyYieldsToALeaderThatHasYetToNoticeItsRemoval() {
    assertThat(yields(view(true, 2, 3), view(true, 1, 2, 3))).isFalse();
  }

  @Test
  void aLesserSideYieldsThoughOnlyItHasRemovedTheOther() {
    assertOnlyTheFirstYields(view(false, 3), view(false, 1, 2, -3));
  }

  @Test
  void membersThatStillListEachOtherLeaveItToTheGossip() {
    assertThat(yields(view(false, 3, -1, -2), view(true, 1, 2, -3))).isFalse();
  }

  @Test
  void aMemberThatHasJustJoinedIsNotTakenForAnotherSide() {
    MemberView unaware = new MemberView(2, view(true, 1, 2).members(), 1, true);
    MemberView newcomer = new MemberView(3, view(true, 1, 2, 3).members(), 1, true);

    assertThat(yields(unaware, newcomer)).isFalse();
  }
}
