package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.awaitOneCluster;
import static io.psnode.testkit.LooseNodes.awaitWaitingFor;
import static io.psnode.testkit.LooseNodes.eventually;
import static io.psnode.testkit.LooseNodes.freePort;
import static io.psnode.testkit.LooseNodes.seeds;
import static io.psnode.testkit.LooseNodes.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.StartException;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Nodes find each other in any order, through any fault, and only ever form one cluster. */
class FormationTest {
  private static final TableSpec TABLE = TableSpec.sparse("t", 1);
  private static final long[] KEYS = {1, 2, 3, 4, 5, 6, 7, 8};
  private static final float[] VALUES = {1, 2, 3, 4, 5, 6, 7, 8};

  @RegisterExtension final LooseNodes nodes = new LooseNodes();

  @Test
  void aServerOutwaitsSeedsThatRefuseResetBabbleOrStaySilentAndJoinsThroughASlowOne()
      throws IOException {
    int refusing = freePort();
    int seedPort = freePort();
    try (FakePort silent = FakePort.silent();
        FakePort resetting = FakePort.resetting();
        FakePort babbling = FakePort.babbling();
        FakePort slow = FakePort.forwardingTo(seedPort, Duration.ofSeconds(6))) {
      long startNanos = System.nanoTime();
      Node server =
          nodes.start(0, refusing, silent.port(), resetting.port(), babbling.port(), slow.port());

      awaitWaitingFor(
          server,
          refusing + " (Connection refused",
          silent.port() + " (no answer",
          babbling.port() + " (its answer is garbage",
          "seed 127.0.0.1:" + resetting.port());
      awaitOneCluster(nodes.start(seedPort), server);

      long seconds = Duration.ofNanos(System.nanoTime() - startNanos).toSeconds();
      assertThat(resetting.calls()).as("it backs off").isBetween(2, 8 + (int) seconds);
    }
  }

  @Test
  void aClientThenTheServersThenTheFirstSeedIsAsGoodAnOrderAsAny() {
    int[] ports = {freePort(), freePort()};
    CompletableFuture<float[]> earlyClient =
        CompletableFuture.supplyAsync(
            () -> {
              ConnectOptions patient = ConnectOptions.defaults().timeout(Duration.ofMinutes(2));
              try (PsClient ps = PsClient.connect("127.0.0.1:" + ports[1], patient)) {
                ps.table(TABLE).assign(KEYS, VALUES);
                return ps.table("t").pull(KEYS);
              }
            },
            task -> new Thread(task).start());
    Node notASeed = nodes.start(0, ports);
    Node second = nodes.start(ports[1], ports);
    awaitWaitingFor(second, "seed 127.0.0.1:" + ports[0]);
    assertThat(earlyClient).isNotDone();

    awaitOneCluster(nodes.start(ports[0], ports), second, notASeed);
    assertThat(Waits.get("the client", earlyClient)).containsExactly(VALUES);
  }

  @Test
  void aRestartedSoleSeedRejoinsTheSurvivorsAndFormsNoSecondCluster() {
    int port = freePort();
    Node seed = nodes.start(port, port);
    Node second = nodes.start(0, port);
    Node third = nodes.start(0, port);
    awaitOneCluster(seed, second, third);
    String clusterId = status(second).clusterId();

    // At once, while the survivors still take it for alive.
    nodes.crash(seed);
    Node again =
        nodes.start(
            settings -> {
              settings.port = port;
              settings.clusterPort = seed.clusterAddress().port();
              settings.seeds = seeds(port);
            });
    awaitOneCluster(again, second, third);
    assertThat(status(again).clusterId()).isEqualTo(clusterId);

    // Long after it has left, and this time with no seeds of its own.
    assertThat(Waits.get("the end", again.stop()).cause()).isEqualTo(Ending.Cause.STOPPED);
    awaitOneCluster(second, third);
    Node last = nodes.start(port);
    awaitOneCluster(last, second, third);
    assertThat(status(last).clusterId()).isEqualTo(clusterId);
  }

  @Test
  void aNodeThatDiffersIsRefusedWithTheDifferenceNamed() {
    Node member = nodes.start(0);
    awaitOneCluster(member);
    Node otherShards =
        nodes.start(
            settings -> {
              settings.seeds = seeds(member.address().port());
              settings.shards = 16;
            });

    Ending ending = Waits.get("the refusal", otherShards.ended());
    assertThat(ending.cause()).isEqualTo(Ending.Cause.NOT_JOINED);
    assertThat(ending.message())
        .contains(member.address().toString(), "--shards differs: the cluster has 4, not 16");
    awaitOneCluster(member);
  }

  @Test
  void aTakenPortIsNamedWithItsFlagAndLeavesNoHalfJoinedMember() throws IOException {
    Node member = nodes.start(0);
    int rowPort = freePort();
    try (FakePort taken = FakePort.silent()) {
      assertThatThrownBy(() -> nodes.start(taken.port(), member.address().port()))
          .isInstanceOf(StartException.class)
          .hasMessageContaining("port " + taken.port() + " of 127.0.0.1 (--port)");
      assertThatThrownBy(
              () ->
                  nodes.start(
                      settings -> {
                        settings.port = rowPort;
                        settings.clusterPort = taken.port();
                        settings.seeds = seeds(member.address().port());
                      }))
          .isInstanceOf(StartException.class)
          .hasMessageContaining("port " + taken.port() + " of 127.0.0.1 (--cluster-port)");
    }
    // The failed start has let go of the port that it did bind.
    awaitOneCluster(member, nodes.start(rowPort, member.address().port()));
  }

  @Test
  void aNodeBindsOneAddressAndAdvertisesAnotherAndLocalhostIsAsGoodAsItsNumber()
      throws IOException {
    Node member = nodes.start(0);
    int port = freePort();
    int clusterPort = freePort();
    try (FakePort rows = FakePort.forwardingTo(port, Duration.ZERO);
        FakePort control = FakePort.forwardingTo(clusterPort, Duration.ZERO)) {
      Node mapped =
          nodes.start(
              settings -> {
                settings.host = "localhost";
                settings.bindHost = "127.0.0.1";
                settings.port = port;
                settings.advertisedPort = rows.port();
                settings.clusterPort = clusterPort;
                settings.advertisedClusterPort = control.port();
                settings.seeds = Seed.parseList("localhost:" + member.address().port());
              });

      awaitOneCluster(member, mapped);
      assertThat(mapped.address()).hasToString("localhost:" + rows.port());
      eventually(() -> assertThat(status(member).underReplicated()).isZero());
      assertThat(control.calls()).isPositive();
    }
  }

  @Test
  void anAdvertisedPortThatNothingServesIsReportedByAddressAndHarmsNoOtherNode() {
    Node member = nodes.start(0);
    int dead = freePort();
    Node misdirected =
        nodes.start(
            settings -> {
              settings.advertisedPort = dead;
              settings.seeds = seeds(member.address().port());
            });

    awaitWaitingFor(misdirected, "127.0.0.1:" + dead + " (Connection refused", "--advertised-port");
    awaitOneCluster(member);
    assertThat(Waits.get("the end", misdirected.stop()).cause()).isEqualTo(Ending.Cause.STOPPED);
  }

  @Test
  void aClusterFormsOverAeronUdp() {
    try (TestCluster cluster =
            TestCluster.builder()
                .servers(2)
                .briskFailureDetection(false)
                .configure(settings -> settings.aeron = true)
                .build()
                .start();
        PsClient ps = cluster.connect()) {
      ps.table(TABLE).assign(KEYS, VALUES);

      assertThat(ps.table("t").pull(KEYS)).containsExactly(VALUES);
      assertThat(cluster.nodes())
          .hasSize(2)
          .extracting(
              node ->
                  node.run()
                      .membership()
                      .system()
                      .settings()
                      .config()
                      .getString("pekko.remote.artery.transport"))
          .containsOnly("aeron-udp");
    }
  }
}
