package io.psnode.actors.membership;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Welcome;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class JoinRuleTest {
  private static final Welcome WELCOME =
      new Welcome("c", "id", new Handshake.Node(1, "m:1", "m:2", Map.of()), false);
  private static final SeedAnswer SELF = new SeedAnswer.Self();
  private static final SeedAnswer OUTSIDE = new SeedAnswer.Outside();
  private static final SeedAnswer MEMBER =
      new SeedAnswer.Member(WELCOME, new Handshake.Side(true, 2, 1, false, false));
  private static final SeedAnswer REFUSED = new SeedAnswer.Refused("--shards differs");
  private static final SeedAnswer SILENT = new SeedAnswer.Unknown("no answer");

  private static final SeedAnswer FOREIGN = new SeedAnswer.Foreign("other");
  private static final Seed FIRST = new Seed(new HostPort("seed", 1), false);

  private static JoinRule.Step decide(SeedAnswer... answers) {
    return JoinRule.forNewNode(bySeed(answers));
  }

  /** For node 5, at its start. */
  private static JoinRule.Step returning(long waitedMillis, SeedAnswer... answers) {
    return JoinRule.forReturningNode(
        5, bySeed(answers), bySeed(answers).keySet(), null, waitedMillis);
  }

  private static Map<Seed, SeedAnswer> bySeed(SeedAnswer... answers) {
    Map<Seed, SeedAnswer> bySeed = new LinkedHashMap<>();
    for (SeedAnswer answer : answers) {
      bySeed.put(new Seed(new HostPort("seed", bySeed.size() + 1), false), answer);
    }
    return bySeed;
  }

  @Test
  void formsWithNoSeedsOrAsFirstSeedWhenAllOthersBelongToNone() {
    assertThat(List.of(decide(), decide(SELF), decide(SELF, OUTSIDE, OUTSIDE)))
        .containsOnly(new JoinRule.Form());
  }

  @Test
  void aSilentSeedKeepsTheFirstSeedFromForming() {
    assertThat(decide(SELF, OUTSIDE, SILENT))
        .isEqualTo(new JoinRule.Wait("seed seed:3 (no answer)"));
  }

  @Test
  void noOtherNodeEverForms() {
    JoinRule.Wait forFirst = new JoinRule.Wait("the first seed, seed:1, to form the cluster");
    assertThat(List.of(decide(OUTSIDE, SELF), decide(OUTSIDE), decide(OUTSIDE, OUTSIDE)))
        .containsOnly(forFirst);
    assertThat(decide(SILENT, SELF)).isInstanceOf(JoinRule.Wait.class);
  }

  @Test
  void oneMemberIsEnoughToJoinWhateverTheOthersSay() {
    assertThat(decide(SELF, SILENT, REFUSED, MEMBER))
        .isEqualTo(new JoinRule.Join(List.of(WELCOME)));
  }

  @Test
  void aRefusedFirstSeedGivesUpAndFormsNothing() {
    assertThat(decide(SELF, REFUSED))
        .isEqualTo(new JoinRule.GiveUp("seed seed:2 refused this node: --shards differs", false));
  }

  @Test
  void aNewNodeFoundsNothingBesideANodeThatBelongsToACluster() {
    assertThat(decide(SELF, new SeedAnswer.Returning(1))).isInstanceOf(JoinRule.Wait.class);
  }

  @Test
  void aReturningNodeNeedsNoFirstSeedAndWaitsOnlyBrieflyForAnyone() {
    SeedAnswer lower = new SeedAnswer.Returning(4);

    assertThat(
            List.of(
                returning(0, SILENT, SELF, OUTSIDE, new SeedAnswer.Returning(6)),
                returning(10_000, SeedAnswer.PENDING, lower)))
        .containsOnly(new JoinRule.Form());
    assertThat(List.of(returning(0, SeedAnswer.PENDING), returning(0, lower)))
        .hasOnlyElementsOfType(JoinRule.Wait.class);
  }

  @Test
  void aNodeJoinsTheGreaterOfTwoSides() {
    Welcome other = new Welcome("c", "id", new Handshake.Node(2, "n:1", "n:2", Map.of()), false);

    assertThat(
            returning(
                0,
                new SeedAnswer.Member(other, new Handshake.Side(false, 3, 2, false, false)),
                MEMBER))
        .isEqualTo(new JoinRule.Join(List.of(WELCOME)));
  }

  @Test
  void aNodeThatHasJustYieldedFormsNothingUnlessThatMemberIsDown() {
    for (SeedAnswer slow : List.of(SeedAnswer.PENDING, SILENT)) {
      assertThat(JoinRule.forReturningNode(5, bySeed(slow), Set.of(), FIRST, 10_000))
          .isInstanceOf(JoinRule.Wait.class);
    }
    SeedAnswer down = new SeedAnswer.Unknown("Connection refused", true);
    assertThat(JoinRule.forReturningNode(5, bySeed(down), Set.of(), FIRST, 0))
        .isEqualTo(new JoinRule.Form());
  }

  @Test
  void onlyAnUnfamiliarSeedOfAnotherClusterMakesAFolderTheWrongOne() {
    assertThat(JoinRule.refuseFolder(bySeed(FOREIGN), Set.of()))
        .get()
        .isInstanceOfSatisfying(
            JoinRule.GiveUp.class, end -> assertThat(end.wrongFolder()).isTrue());
    assertThat(JoinRule.refuseFolder(bySeed(FOREIGN), Set.of(FIRST))).isEmpty();
    assertThat(JoinRule.refuseFolder(bySeed(FOREIGN, new SeedAnswer.Returning(6)), Set.of()))
        .isEmpty();
  }

  @Test
  void aNodeThatHasBegunToWriteIsNotEndedByAnotherCluster() {
    assertThat(returning(0, FOREIGN)).isEqualTo(new JoinRule.Form());
    assertThat(JoinRule.forReturningNode(5, bySeed(REFUSED), Set.of(), null, 0))
        .isEqualTo(new JoinRule.Form());
  }

  @Test
  void aFolderWaitsOnlyForAnswersThatCouldChangeItsFate() {
    SeedAnswer pending = SeedAnswer.PENDING;
    assertThat(JoinRule.folderIsDecided(bySeed(pending), Set.of(), Set.of())).isFalse();
    assertThat(JoinRule.folderIsDecided(bySeed(pending, FOREIGN), Set.of(FIRST), Set.of()))
        .isFalse();
    assertThat(JoinRule.folderIsDecided(bySeed(pending, MEMBER), Set.of(), Set.of(FIRST)))
        .isFalse();
    assertThat(JoinRule.folderIsDecided(bySeed(pending, MEMBER), Set.of(), Set.of())).isTrue();
    assertThat(JoinRule.folderIsDecided(bySeed(pending, SILENT), Set.of(FIRST), Set.of())).isTrue();
  }
}
