package io.psnode.testkit;

import io.psnode.actors.settings.Tls;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import okhttp3.tls.HeldCertificate;

/** A certificate authority that a test makes for itself, with its PEM files in a folder. */
public final class Authority {
  private final HeldCertificate root =
      new HeldCertificate.Builder().duration(365, TimeUnit.DAYS).certificateAuthority(0).build();
  private final Path folder;
  private final Path pem;

  public Authority(Path folder) {
    this.folder = folder;
    this.pem = write(root.certificatePem());
  }

  /** For {@code --tls-ca}. */
  public Path pem() {
    return pem;
  }

  /** A node's TLS, with a certificate for {@code host}. */
  public Tls issue(String host) {
    return issue(host, this);
  }

  public Tls issue(String host, Authority trusted) {
    HeldCertificate node =
        new HeldCertificate.Builder()
            .duration(365, TimeUnit.DAYS)
            .addSubjectAlternativeName(host)
            .signedBy(root)
            .build();
    return Tls.load(write(node.certificatePem()), write(node.privateKeyPkcs8Pem()), trusted.pem());
  }

  private Path write(String text) {
    try {
      return Files.writeString(folder.resolve(UUID.randomUUID() + ".pem"), text);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
