package io.psnode.launcher.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import okhttp3.tls.HandshakeCertificates;
import okhttp3.tls.HeldCertificate;

/** An authority, a certificate for loopback and two tokens, under the names that the docs use. */
public record SecretFiles(Path folder, SSLContext trustingContext) {
  public static final String TOKEN = "write-secret";
  public static final String READ_TOKEN = "read-secret";

  public static SecretFiles in(Path folder) throws IOException {
    HeldCertificate authority =
        new HeldCertificate.Builder().duration(365, TimeUnit.DAYS).certificateAuthority(0).build();
    HeldCertificate node =
        new HeldCertificate.Builder()
            .duration(365, TimeUnit.DAYS)
            .addSubjectAlternativeName("127.0.0.1")
            .signedBy(authority)
            .build();
    Files.writeString(folder.resolve("ca.pem"), authority.certificatePem());
    Files.writeString(folder.resolve("node.pem"), node.certificatePem());
    Files.writeString(folder.resolve("node.key"), node.privateKeyPkcs8Pem());
    Files.writeString(folder.resolve("token"), TOKEN + "\n");
    Files.writeString(folder.resolve("read-token"), READ_TOKEN + "\n");
    HandshakeCertificates trust =
        new HandshakeCertificates.Builder().addTrustedCertificate(authority.certificate()).build();
    return new SecretFiles(folder, trust.sslContext());
  }

  public List<String> nodeFlags() {
    return List.of(
        "--tls-cert=" + folder.resolve("node.pem"),
        "--tls-key=" + folder.resolve("node.key"),
        "--tls-ca=" + folder.resolve("ca.pem"),
        "--token-file=" + folder.resolve("token"),
        "--read-token-file=" + folder.resolve("read-token"));
  }
}
