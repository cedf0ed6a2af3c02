package io.psnode.client;

import static io.psnode.client.Samples.counting;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TlsTest {
  private static final String PASSWORD = "password";

  private record Identity(SSLContext context, ConnectOptions trusting) {}

  @TempDir static Path folder;
  private static Identity loopback;
  private static Identity elsewhere;

  @AutoClose private final FakeCluster cluster = new FakeCluster(0, 4);

  @BeforeAll
  static void makeCertificates() throws Exception {
    loopback = identity("loopback", "ip:127.0.0.1");
    elsewhere = identity("elsewhere", "dns:elsewhere.invalid");
  }

  private static Identity identity(String name, String host) throws Exception {
    Path store = folder.resolve(name + ".p12");
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "keytool").toString());
    command.addAll(List.of("-genkeypair", "-keyalg", "EC", "-alias", name, "-dname", "CN=" + name));
    command.addAll(List.of("-ext", "san=" + host, "-storepass", PASSWORD, "-keystore", "" + store));
    assertThat(new ProcessBuilder(command).start().waitFor()).isZero();
    KeyStore keys = KeyStore.getInstance(store.toFile(), PASSWORD.toCharArray());
    var managers = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    managers.init(keys, PASSWORD.toCharArray());
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(managers.getKeyManagers(), null, null);
    String body = Base64.getMimeEncoder().encodeToString(keys.getCertificate(name).getEncoded());
    Path pem = folder.resolve(name + ".pem");
    Files.writeString(
        pem, "-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----\n");
    return new Identity(context, ConnectOptions.defaults().tlsCa(pem));
  }

  @Test
  void largeCallsAndResendsWorkOverTls() {
    cluster.nodes.add(new FakeNode(cluster, 0, loopback.context()));
    try (PsClient ps = PsClient.connect(cluster.seeds(), loopback.trusting())) {
      int size = 3_000_000;
      DenseTensor tensor = ps.tensor(TableSpec.dense("d", size));
      cluster.nodes.get(0).script.add(FakeNode.HANG_UP);
      tensor.add(counting(size));
      assertArrayEquals(counting(size), tensor.pull());
    }
  }

  @Test
  void aCertificateOfAnotherAuthorityOrForAnotherHostIsRefused() {
    cluster.nodes.add(new FakeNode(cluster, 0, elsewhere.context()));
    assertThatThrownBy(() -> PsClient.connect(cluster.seeds(), loopback.trusting()))
        .isInstanceOf(PsException.Denied.class)
        .hasMessageContaining("certificate is not trusted");
    assertThatThrownBy(() -> PsClient.connect(cluster.seeds(), elsewhere.trusting()))
        .isInstanceOf(PsException.Denied.class)
        .hasMessageContaining("127.0.0.1 found");
    assertThat(cluster.nodes.get(0).handshakes).hasValue(0);
  }

  @Test
  void aFileWithoutCertificatesIsRefused() throws Exception {
    cluster.nodes.add(new FakeNode(cluster, 0, loopback.context()));
    var options = ConnectOptions.defaults().tlsCa(Files.writeString(folder.resolve("no"), "text"));
    assertThatThrownBy(() -> PsClient.connect(cluster.seeds(), options))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContaining("no PEM certificates");
  }
}
