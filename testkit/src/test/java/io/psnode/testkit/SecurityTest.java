package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.awaitWaitingFor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.netty.handler.ssl.JdkSslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.psnode.actors.node.Node;
import io.psnode.actors.rpc.Envelope;
import io.psnode.actors.rpc.Inbox;
import io.psnode.actors.settings.ActorSystems;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.Tls;
import io.psnode.actors.settings.Tokens;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.client.ConnectOptions;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.client.internal.Seatless;
import io.psnode.client.internal.rows.TableRef;
import io.psnode.transport.Calls;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import io.psnode.transport.RecoverCalls;
import io.psnode.transport.netty.RowListener;
import io.psnode.transport.netty.RowNetwork;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** A cluster with TLS and tokens lets in those who belong, as what they are, and no one else. */
class SecurityTest {
  private static final String HOST = "127.0.0.1";
  private static final long[] KEYS = {1, 2, 3, 4};
  private static final float[] VALUES = {1, 2, 3, 4};

  @TempDir static Path folder;
  private static Authority authority;
  private static TestCluster cluster;

  @RegisterExtension final LooseNodes strangers = new LooseNodes();

  @BeforeAll
  static void start() throws IOException {
    authority = new Authority(folder);
    Tls tls = authority.issue(HOST);
    cluster =
        TestCluster.builder()
            .servers(2)
            .briskFailureDetection(false)
            .configure(
                settings -> {
                  settings.tls = tls;
                  settings.tokens = new Tokens("write-secret", "read-secret");
                })
            .build()
            .start();
    try (PsClient ps = connect("write-secret")) {
      ps.table(TableSpec.sparse("t", 1)).assign(KEYS, VALUES);
    }
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  private static PsClient connect(String token) throws IOException {
    Path file = Files.writeString(Files.createTempFile(folder, "token", ""), token + "\n");
    return PsClient.connect(
        cluster.seeds(), ConnectOptions.defaults().tlsCa(authority.pem()).tokenFile(file));
  }

  private static Node member() {
    return cluster.nodes().get(0).run();
  }

  @Test
  void aReadOnlyTokenReadsAndChangesNothing() throws IOException {
    try (PsClient ps = connect("read-secret")) {
      SparseTable table = ps.table("t");
      List<ThrowingCallable> writes =
          List.of(
              () -> table.push(KEYS, VALUES),
              () -> table.assign(KEYS, new float[4]),
              () -> table.add(KEYS, VALUES),
              () -> table.delete(KEYS),
              () -> ps.table(TableSpec.sparse("other", 1)),
              () -> ps.alter(table.spec()),
              () -> ps.join(GroupSpec.async("job")),
              () -> Seatless.awaitStep(ps),
              () ->
                  Client.of(ps).call(RecoverCalls.PLAN, new Calls.None(), RecoverCalls.Plan.class),
              () ->
                  Client.of(ps)
                      .call(RecoverCalls.RUN, new RecoverCalls.Run("any"), Calls.None.class),
              () -> ps.drop("t"));

      assertThat(writes)
          .allSatisfy(write -> assertThatThrownBy(write).isInstanceOf(PsException.Denied.class));
      assertThat(ps.tables()).hasSize(1);
      assertThat(table.pull(KEYS)).containsExactly(VALUES);
    }
  }

  @Test
  void aWrongOrMissingTokenIsRefusedWithoutQuotingAny() {
    assertThatThrownBy(() -> connect("guessed-secret"))
        .isInstanceOf(PsException.Denied.class)
        .hasMessageNotContaining("secret");
    assertThatThrownBy(
            () ->
                PsClient.connect(cluster.seeds(), ConnectOptions.defaults().tlsCa(authority.pem())))
        .isInstanceOf(PsException.Denied.class)
        .hasMessageContaining("needs a token");
  }

  @Test
  void aClientCannotPoseAsAPeerEvenWithTheReadWriteToken() throws IOException {
    Handshake.Hello posing =
        new Handshake.Hello(
            Handshake.PEER,
            "write-secret",
            null,
            null,
            new Handshake.Node(1, HOST + ":1", HOST + ":2", Map.of()));
    var noCertificate =
        SslContextBuilder.forClient().trustManager(authority.pem().toFile()).build();
    try (RowNetwork network = new RowNetwork(1, null, () -> noCertificate)) {
      assertThatThrownBy(
              () -> network.dial(member().address(), posing, Duration.ofMinutes(1)).join())
          .cause()
          .isInstanceOf(Refusal.class)
          .hasMessageContaining("must show a certificate");
    }
  }

  @Test
  void aNodeStaysOutWithoutTlsOrWithACertificateOfAnotherAuthorityOrForAnotherHost() {
    Node plain = stranger(null);
    Node foreign = stranger(new Authority(folder).issue(HOST, authority));
    Node misnamed = stranger(authority.issue("elsewhere.example"));

    awaitWaitingFor(plain, "TLS");
    assertThat(Waits.get("its refusal", foreign.ended()).message())
        .contains("must show a certificate signed by --tls-ca");
    awaitWaitingFor(misnamed, "No subject alternative names matching IP address 127.0.0.1");
    assertThat(cluster.statusOrNull().servers()).hasSize(2);
  }

  @Test
  void theClusterPortsHostNameIsVerifiedToo() {
    Tls misnamed = authority.issue("elsewhere.example");
    Tls wellNamed = authority.issue(HOST);
    Node seed = strangers.start(settings -> settings.tls = misnamed);
    Node joiner =
        strangers.start(
            settings -> {
              settings.tls = wellNamed;
              settings.seeds = List.of(new Seed(seed.clusterAddress(), true));
            });

    // Had Artery let it through, it would have learnt the row port and complained of that.
    awaitWaitingFor(joiner, "cluster port " + seed.clusterAddress() + " (no answer; it must be up");
  }

  @Test
  void withoutTlsTheTokenKeepsTheClusterPortAndMayDifferInOrderDuringARotation() {
    Node seed = strangers.start(settings -> settings.tokens = readWrite("old", "new"));
    List<Seed> byClusterPort = List.of(new Seed(seed.clusterAddress(), true));
    Node outsider =
        strangers.start(
            settings -> {
              settings.tokens = readWrite("another");
              settings.seeds = byClusterPort;
            });
    Node ahead =
        strangers.start(
            settings -> {
              settings.tokens = readWrite("new", "old");
              settings.seeds = byClusterPort;
            });

    LooseNodes.awaitOneCluster(seed, ahead);
    // Had Artery let it through, it would have learnt the row port and been refused there.
    awaitWaitingFor(outsider, "cluster port " + seed.clusterAddress() + " (no answer; it must be");
  }

  @Test
  void aControlMessageCountsOnlyWithThePassOfItsClusterAndAddress() {
    Node node = strangers.start(0);
    LooseNodes.awaitOneCluster(node);
    ActorSystem<?> system = node.membership().system();
    String clusterId = node.membership().handshaker().clusterId();
    Inbox inbox = Inbox.of(system, system.address(), clusterId);
    Map<String, Long> passes = new TreeMap<>();
    passes.put("a", Inbox.passFor(system.address(), "another cluster"));
    passes.put("b", Inbox.passFor(ActorSystems.address(node.address()), clusterId));
    passes.put("c", inbox.pass());
    try (PsClient ps = PsClient.connect(node.address().toString())) {
      passes.forEach(
          (name, pass) -> {
            int id = ((TableRef) ps.table(TableSpec.sparse(name, 1))).definition().id();
            var drop = new Envelope.Call(0, "default", Calls.DROP, Json.write(new Calls.Drop(id)));
            inbox.actor().tell(new Envelope(node.id(), node.id(), pass, drop), ActorRef.noSender());
          });

      LooseNodes.eventually(
          () -> assertThat(ps.tables()).extracting(TableSpec::name).containsExactly("a", "b"));
    }
  }

  private static Tokens readWrite(String... tokens) {
    return new Tokens(() -> new Tokens.Valid(List.of(tokens), List.of()));
  }

  /** 0.0.0.0 is no loopback address, yet it could only ever lead to this test's own listener. */
  @Test
  void neitherANodeNorAClientDialsWithATokenThatWouldTravelInTheClear() throws IOException {
    try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      String seed = "0.0.0.0:" + listener.getLocalPort();
      Node node =
          strangers.start(
              settings -> {
                settings.tokens = readWrite("write-secret");
                settings.seeds = Seed.parseList(seed);
              });
      Path file = Files.writeString(folder.resolve("plain"), "write-secret");

      awaitWaitingFor(node, "in the clear", "--insecure");
      assertThatThrownBy(() -> PsClient.connect(seed, ConnectOptions.defaults().tokenFile(file)))
          .isInstanceOf(PsException.Denied.class)
          .hasMessageContainingAll("in the clear", "--insecure");
      listener.setSoTimeout(1);
      assertThatThrownBy(listener::accept).isInstanceOf(SocketTimeoutException.class);
    }
  }

  private Node stranger(Tls tls) {
    NodeSettings joining = cluster.settings(true);
    return strangers.start(
        settings -> {
          settings.clusterName = joining.clusterName;
          settings.shards = joining.shards;
          settings.seeds = joining.seeds;
          settings.tls = tls;
        });
  }

  @Test
  void theClusterPortDemandsACertificate() throws IOException {
    SSLContext untrusted =
        ((JdkSslContext) new Authority(folder).issue(HOST, authority).dialling()).context();
    HostPort at = member().clusterAddress();
    try (SSLSocket socket =
        (SSLSocket) untrusted.getSocketFactory().createSocket(at.host(), at.port())) {
      socket.setSoTimeout(60_000);
      // A caller that was let in would be kept waiting for its first frame.
      assertThat(isClosedByPeer(socket)).isTrue();
    }
  }

  @Test
  void callersThatNeverSayHelloAreBoundedInNumberAndTimeAndLockNoOneOut() throws IOException {
    // Several threads would take up the callers in no fixed order, so any could count as oldest.
    Node node =
        strangers.start(
            settings -> {
              settings.port = 0;
              settings.networkThreads = 1;
            });
    List<Socket> idle = new ArrayList<>();
    try {
      long startNanos = System.nanoTime();
      for (int i = 0; i <= RowListener.MAX_HANDSHAKES; i++) {
        idle.add(new Socket(InetAddress.getLoopbackAddress(), node.address().port()));
      }
      idle.get(0).setSoTimeout(60_000);
      assertThat(isClosedByPeer(idle.get(0))).isTrue();
      boolean beforeAnyDeadline =
          Duration.ofNanos(System.nanoTime() - startNanos).toSeconds()
              < RowListener.HANDSHAKE_SECONDS;
      try (PsClient ps = PsClient.connect(node.address().toString())) {
        assertThat(ps.tables()).isEmpty();
      }
      Socket last = idle.get(idle.size() - 1);
      last.setSoTimeout(60_000);
      assertThat(isClosedByPeer(last)).isTrue();
      assumeTrue(
          beforeAnyDeadline, "too slow a machine to tell the bound on number from that on time");
    } finally {
      for (Socket socket : idle) {
        socket.close();
      }
    }
  }

  private static boolean isClosedByPeer(Socket socket) {
    try {
      socket.getInputStream().readAllBytes();
      return true;
    } catch (IOException e) {
      return !(e instanceof SocketTimeoutException);
    }
  }
}
