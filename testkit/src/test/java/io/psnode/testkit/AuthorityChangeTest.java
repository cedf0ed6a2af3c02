package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.awaitOneCluster;
import static io.psnode.testkit.LooseNodes.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import io.netty.handler.ssl.SslContext;
import io.psnode.actors.downing.MemberView;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.Tls;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.transport.netty.Link;
import io.psnode.transport.netty.RowNetwork;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** The manual's three steps that change the authority of a running cluster. */
class AuthorityChangeTest {
  private static final String HOST = "127.0.0.1";

  @TempDir Path folder;
  @RegisterExtension final LooseNodes nodes = new LooseNodes();

  private final HeldCertificate former = authority();
  private final HeldCertificate next = authority();
  private final List<Member> members = new ArrayList<>();

  private record Member(Node node, Tls tls, Path files) {}

  @Test
  void aClusterServesThroughEveryStepAndKeepsItsMembers() throws IOException {
    startMembers(3);
    List<MemberView> before = views();
    Path trusted = folder.resolve("clients-ca.pem");
    Files.writeString(trusted, former.certificatePem() + next.certificatePem());
    long[] keys = LongStream.range(0, 64).toArray();
    float[] ones = new float[keys.length];
    Arrays.fill(ones, 1);
    String seed = members.get(0).node().address().toString();
    try (PsClient ps = PsClient.connect(seed, ConnectOptions.defaults().tlsCa(trusted))) {
      SparseTable table = ps.table(TableSpec.sparse("t", 1));
      table.assign(keys, ones);
      change(members, files -> trust(files, former, next));
      table.add(keys, ones);
      change(members, files -> issue(files, next, HOST));
      table.add(keys, ones);
      change(members, files -> trust(files, next));
      table.add(keys, ones);

      // A node can join only if all links of the cluster port, which were closed too, are back.
      add(next);
      awaitOneCluster(members.stream().map(Member::node).toArray(Node[]::new));
      assertThat(table.pull(keys)).containsOnly(4);
      assertThat(views().get(0).members()).containsAll(before.get(0).members());
    }
  }

  @Test
  void aNodeThatKeepsACertificateOfTheRemovedAuthorityLosesItsLinks() throws IOException {
    startMembers(2);
    Member staying = members.get(0);
    Member left = members.get(1);
    try (RowNetwork network = new RowNetwork(1, null, left.tls()::dialling)) {
      CompletableFuture<Void> closed = closeOfALink(network, left, staying);
      change(members, files -> trust(files, former, next));
      change(List.of(staying), files -> issue(files, next, HOST));
      assertThat(closed).isNotDone();

      change(List.of(staying), files -> trust(files, next));

      Waits.get("the row link to close", closed);
      eventually(
          () -> assertThat(views().get(0).members()).anyMatch(member -> member.unreachable()));
    }
  }

  @Test
  void aDialledLinkCanBeClosedToo() throws IOException {
    startMembers(2);
    try (RowNetwork network = new RowNetwork(1, null, members.get(1).tls()::dialling)) {
      CompletableFuture<Void> closed = closeOfALink(network, members.get(1), members.get(0));

      network.closeTlsLinksIf(engine -> true);

      assertThat(closed).succeedsWithin(Duration.ofMinutes(1));
    }
  }

  @Test
  void aRenewalForAnotherHostLeavesTheFormerCertificateInForceAndWarns() throws IOException {
    startMembers(1);
    Member member = members.get(0);
    SslContext inForce = member.tls().accepting();

    issue(member.files(), former, "elsewhere.example");

    eventually(
        () ->
            assertThat(LooseNodes.status(member.node()).warnings())
                .anyMatch(text -> text.matches(".*former certificate.*does not name.*")));
    assertThat(member.tls().accepting()).isSameAs(inForce);
  }

  private static CompletableFuture<Void> closeOfALink(RowNetwork network, Member from, Member to) {
    var hello = from.node().membership().handshaker().peerHello();
    Link link = network.dial(to.node().address(), hello, Duration.ofMinutes(1)).join();
    CompletableFuture<Void> closed = new CompletableFuture<>();
    link.whenClosed(() -> closed.complete(null));
    return closed;
  }

  private List<MemberView> views() {
    return members.stream().map(each -> each.node().membership().handshaker().view()).toList();
  }

  private void startMembers(int count) throws IOException {
    for (int i = 0; i < count; i++) {
      add(former);
    }
    awaitOneCluster(members.stream().map(Member::node).toArray(Node[]::new));
  }

  private void add(HeldCertificate authority) throws IOException {
    Path files = Files.createTempDirectory(folder, "node");
    trust(files, authority);
    issue(files, authority, HOST);
    Tls tls =
        Tls.load(files.resolve("node.pem"), files.resolve("node.key"), files.resolve("ca.pem"));
    Node node =
        nodes.start(
            settings -> {
              settings.tls = tls;
              // Production's timings, which a link that is dialled again must meet.
              settings.pekko = ConfigFactory.empty();
              if (!members.isEmpty()) {
                settings.seeds = LooseNodes.seeds(members.get(0).node().address().port());
              }
            });
    members.add(new Member(node, tls, files));
  }

  private interface Edit {
    void apply(Path files) throws IOException;
  }

  /** Returns once each of these members has taken its changed files. */
  private static void change(List<Member> which, Edit edit) throws IOException {
    List<SslContext> before = which.stream().map(each -> each.tls().accepting()).toList();
    for (Member member : which) {
      edit.apply(member.files());
    }
    eventually(() -> assertThat(which).noneMatch(each -> before.contains(each.tls().accepting())));
  }

  private static HeldCertificate authority() {
    return new HeldCertificate.Builder()
        .commonName("ps-node-ca")
        .certificateAuthority(0)
        .duration(365, TimeUnit.DAYS)
        .build();
  }

  private static void trust(Path files, HeldCertificate... authorities) throws IOException {
    Files.write(
        files.resolve("ca.pem"),
        Arrays.stream(authorities).map(HeldCertificate::certificatePem).toList());
  }

  private static void issue(Path files, HeldCertificate authority, String host) throws IOException {
    HeldCertificate node =
        new HeldCertificate.Builder()
            .addSubjectAlternativeName(host)
            .duration(365, TimeUnit.DAYS)
            .signedBy(authority)
            .build();
    Files.writeString(files.resolve("node.pem"), node.certificatePem());
    Files.writeString(files.resolve("node.key"), node.privateKeyPkcs8Pem());
  }
}
