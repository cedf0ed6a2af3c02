package io.psnode.actors.membership;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Tokens;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Handshake;
import io.psnode.transport.Handshake.Hello;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

class NodeHandshakerTest {
  private static NodeHandshaker outsider(int id, Consumer<NodeSettings> configure) {
    NodeSettings settings = new NodeSettings();
    configure.accept(settings);
    return new NodeHandshaker(
        settings, id, null, new HostPort("n" + id, 1), new HostPort("n" + id, 2));
  }

  private static NodeHandshaker founder(int id, Consumer<NodeSettings> configure) {
    NodeHandshaker handshaker = outsider(id, configure);
    assertThat(handshaker.tryToFound(UUID.randomUUID().toString())).isTrue();
    handshaker.becomeMember(MergeRuleTest.view(true, 1));
    return handshaker;
  }

  private static Refusal refusal(NodeHandshaker handshaker, Hello hello) {
    return assertThrows(Refusal.class, () -> handshaker.admit(hello, false));
  }

  @Test
  void aMembersCallKeepsARestartedSeedFromForming() {
    NodeHandshaker seed = outsider(1, settings -> {});
    seed.admit(founder(2, settings -> {}).peerHello(), false);

    assertThat(seed.tryToFound(UUID.randomUUID().toString())).isFalse();
    assertThat(seed.callers()).containsOnlyKeys(new HostPort("n2", 1));
  }

  @Test
  void aCallFromAClusterOfAnotherNameIsNoInvitation() {
    NodeHandshaker seed = outsider(1, settings -> {});
    refusal(seed, founder(2, settings -> settings.clusterName = "other").peerHello());

    assertThat(seed.tryToFound(UUID.randomUUID().toString())).isTrue();
  }

  @Test
  void aJoiningNodeDoesNotClaimToBelongToNoCluster() {
    NodeHandshaker member = founder(1, settings -> {});
    NodeHandshaker joining = outsider(2, settings -> {});
    joining.joinThrough(member.admit(joining.peerHello(), false));
    Hello firstSeed = outsider(3, settings -> {}).peerHello();

    assertThat(refusal(joining, firstSeed).code()).isEqualTo(ErrorCode.RETRY);
    assertThat(joining.admit(member.peerHello(), false).node().id()).isEqualTo(2);
    joining.giveUpJoining();
    assertThat(joining.admit(firstSeed, false).clusterId()).isNull();
  }

  @Test
  void onlyAMembersRefusalIsFinal() {
    Hello hello = outsider(1, settings -> {}).peerHello();
    Consumer<NodeSettings> misnamed = settings -> settings.clusterName = "typo";

    assertThat(refusal(outsider(2, misnamed), hello).code()).isEqualTo(ErrorCode.RETRY);
    assertThat(refusal(founder(2, misnamed), hello))
        .hasMessage("--cluster-name differs: n2:1 has 'typo', not 'ps-node'")
        .returns(ErrorCode.DENIED, Refusal::code);
  }

  @Test
  void namesEachSettingThatDiffers() {
    NodeHandshaker member = founder(1, settings -> {});

    assertThat(refusal(member, outsider(2, settings -> settings.shards = 8).peerHello()))
        .hasMessageStartingWith("--shards differs: the cluster has 32, not 8");
    assertThat(refusal(member, outsider(2, settings -> settings.copies = 3).peerHello()))
        .hasMessageStartingWith("--copies differs: the cluster has 2, not 3");
    assertThat(refusal(member, outsider(2, settings -> settings.aeron = true).peerHello()))
        .hasMessageStartingWith("--cluster-transport differs: the cluster has tcp, not aeron-udp");
  }

  @Test
  void aSchedulerAdoptsTheClustersShardsAndHoldsLaterServersToThem() {
    NodeHandshaker member = founder(1, settings -> settings.shards = 8);
    NodeHandshaker scheduler = outsider(2, settings -> settings.server = false);
    scheduler.joinThrough(member.admit(scheduler.peerHello(), false));
    scheduler.becomeMember(MergeRuleTest.view(true, 1));

    assertThat(refusal(scheduler, outsider(3, settings -> {}).peerHello()))
        .hasMessageContaining("the cluster has 8, not 32");
  }

  @Test
  void refusesPeersAndClientsOfAnotherClusterOfTheSameName() {
    NodeHandshaker member = founder(1, settings -> {});
    NodeHandshaker other = founder(2, settings -> {});

    assertThat(refusal(member, other.peerHello())).hasMessageContaining("another cluster");
    assertThat(refusal(member, new Hello(Handshake.CLIENT, null, null, other.clusterId(), null)))
        .hasMessageContaining(other.clusterId());
  }

  @Test
  void aNodeOfTheFirstReleaseIsToldHowToUpgradeAndKeepsANewNodeFromFounding() {
    Handshake.Node old = new Handshake.Node(9, "old:1", "old:2", Map.of());
    NodeHandshaker fresh = outsider(2, settings -> {});

    assertThat(
            refusal(founder(1, settings -> {}), new Hello(Handshake.PEER, null, null, null, old)))
        .hasMessageContaining("stop every node")
        .returns(ErrorCode.DENIED, Refusal::code);
    refusal(fresh, new Hello(Handshake.PEER, null, null, "theirs", old));
    assertThat(fresh.tryToFound("second")).isFalse();
  }

  @Test
  void aRemovedNodeGoesOnGreetingItsClustersClients() {
    NodeHandshaker node = founder(1, settings -> {});
    Hello client = new Hello(Handshake.CLIENT, null, null, node.clusterId(), null);

    node.seek(2);

    assertThat(node.admit(client, false).clusterId()).isEqualTo(client.clusterId());
  }

  @Test
  void withoutTlsAReadOnlyTokenDoesNotMakeAPeer() {
    NodeHandshaker member = founder(1, settings -> settings.tokens = new Tokens("write", "read"));
    Hello posing = outsider(2, settings -> settings.tokens = new Tokens("read", null)).peerHello();

    assertThat(refusal(member, posing).code()).isEqualTo(ErrorCode.DENIED);
  }
}
