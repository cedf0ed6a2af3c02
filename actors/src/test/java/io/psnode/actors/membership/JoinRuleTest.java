package io.psnode.actors.membership;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Welcome;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class JoinRuleTest {
  private static final Welcome WELCOME =
      new Welcome("c", "id", new Handshake.Node(1, "m:1", "m:2", Map.of()), false);
  private static final SeedAnswer SELF = new SeedAnswer.Self();
  private static final SeedAnswer OUTSIDE = new SeedAnswer.Outside();
  private static final SeedAnswer MEMBER = new SeedAnswer.Member(WELCOME);
  private static final SeedAnswer REFUSED = new SeedAnswer.Refused("--shards differs");
  private static final SeedAnswer SILENT = new SeedAnswer.Unknown("no answer");

  private static JoinRule.Step decide(SeedAnswer... answers) {
    Map<Seed, SeedAnswer> bySeed = new LinkedHashMap<>();
    for (SeedAnswer answer : answers) {
      bySeed.put(new Seed(new HostPort("seed", bySeed.size() + 1), false), answer);
    }
    return JoinRule.decide(bySeed);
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
        .isEqualTo(new JoinRule.GiveUp("seed seed:2 refused this node: --shards differs"));
  }
}
