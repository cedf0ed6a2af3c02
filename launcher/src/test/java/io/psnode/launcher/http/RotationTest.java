package io.psnode.launcher.http;

import static io.psnode.launcher.cli.SecretFiles.READ_TOKEN;
import static io.psnode.launcher.cli.SecretFiles.TOKEN;
import static io.psnode.launcher.http.ServedNodes.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.http.ServedNodes.Served;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import okhttp3.tls.HandshakeCertificates;
import okhttp3.tls.HeldCertificate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Every secret of a running node is replaced, under a client that stays open. */
class RotationTest {
  @TempDir Path folder;

  private final HeldCertificate authority =
      new HeldCertificate.Builder().certificateAuthority(0).duration(900, TimeUnit.DAYS).build();
  private final HttpClient trustingTheNew =
      HttpClient.newBuilder()
          .sslContext(
              new HandshakeCertificates.Builder()
                  .addTrustedCertificate(authority.certificate())
                  .build()
                  .sslContext())
          .build();

  @Test
  void aNewAuthorityCertificateAndTokenNeedNoRestart() throws Exception {
    try (ServedNodes nodes = new ServedNodes(folder)) {
      Served node = nodes.add("--ephemeral");
      Path oldToken = Files.copy(folder.resolve("token"), folder.resolve("old-token"));
      Path oldAuthority = Files.copy(folder.resolve("ca.pem"), folder.resolve("old-ca.pem"));
      ConnectOptions old = ConnectOptions.defaults().tlsCa(oldAuthority).tokenFile(oldToken);
      try (PsClient ps = nodes.connect();
          PsClient leftBehind = PsClient.connect(node.address(), old)) {
        SparseTable table = ps.table(TableSpec.sparse("t", 1));
        table.assign(new long[] {7}, new float[] {42});

        HeldCertificate brief = issue(7);
        write("node.pem", brief.certificatePem());
        write("token", TOKEN + "\nnew-secret\n");
        awaitWarnings(node, "former certificate: --tls-key is not the key of");
        assertThat(nodes.get(node, "/metrics", READ_TOKEN).body())
            .contains("psnode_credentials_stale 1");
        await()
            .atMost(PATIENCE)
            .until(() -> nodes.get(node, "/", "new-secret").statusCode() == 200);
        assertThat(leftBehind.tables()).hasSize(1);

        write("node.key", brief.privateKeyPkcs8Pem());
        write("ca.pem", authority.certificatePem());
        write("token", "new-secret");
        awaitWarnings(node, "expires at " + brief.certificate().getNotAfter().toInstant());
        await()
            .atMost(PATIENCE)
            .ignoreExceptions()
            .until(() -> metrics(node, TOKEN).statusCode() == 401);
        assertThat(metrics(node, "new-secret").body())
            .contains(
                "psnode_credentials_stale 0",
                "psnode_certificate_expiry_timestamp_seconds "
                    + (double) brief.certificate().getNotAfter().toInstant().getEpochSecond());

        // The node has closed both clients' connections. Only one finds new secrets in its files.
        assertThat(table.pull(new long[] {7})).containsExactly(42);
        assertThatThrownBy(leftBehind::tables).isInstanceOf(PsException.Denied.class);

        HeldCertificate renewed = issue(90);
        write("node.pem", renewed.certificatePem());
        write("node.key", renewed.privateKeyPkcs8Pem());
        await().atMost(PATIENCE).until(() -> warnings(node).isEmpty());
        // This one knows only the new authority, and needs the row port and the cluster port.
        Served joiner = nodes.add("--ephemeral");
        await().atMost(PATIENCE).until(() -> joiner.node().ready());
      }
    }
  }

  private HeldCertificate issue(int days) {
    return new HeldCertificate.Builder()
        .addSubjectAlternativeName("127.0.0.1")
        .duration(days, TimeUnit.DAYS)
        .signedBy(authority)
        .build();
  }

  private void write(String name, String text) throws Exception {
    Files.writeString(folder.resolve(name), text);
  }

  private HttpResponse<String> metrics(Served node, String token) throws Exception {
    return trustingTheNew.send(
        HttpRequest.newBuilder(URI.create(node.http().url() + "/metrics"))
            .header("Authorization", "Bearer " + token)
            .build(),
        HttpResponse.BodyHandlers.ofString());
  }

  private static List<String> warnings(Served node) {
    return node.node().runtime().status(false).toCompletableFuture().join().warnings();
  }

  private static void awaitWarnings(Served node, String text) {
    await()
        .atMost(PATIENCE)
        .untilAsserted(() -> assertThat(warnings(node)).singleElement().asString().contains(text));
  }
}
