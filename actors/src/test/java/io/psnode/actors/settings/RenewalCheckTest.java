package io.psnode.actors.settings;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.util.Date;
import java.util.List;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x509.BasicConstraints;
import org.bouncycastle.asn1.x509.ExtendedKeyUsage;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.asn1.x509.GeneralName;
import org.bouncycastle.asn1.x509.GeneralNames;
import org.bouncycastle.asn1.x509.KeyPurposeId;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.openssl.jcajce.JcaPEMWriter;
import org.bouncycastle.openssl.jcajce.JcaPKCS8Generator;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RenewalCheckTest {
  private static final String HOST = "ps-1.example";
  private static final X500Name AUTHORITY = new X500Name("CN=authority");

  private final Instant now = Instant.now();
  @TempDir Path folder;
  private KeyPair authorityKeys;
  private X509Certificate authority;

  @BeforeEach
  void makeAuthority() throws Exception {
    authorityKeys = KeyPairGenerator.getInstance("EC").generateKeyPair();
    authority =
        sign(
            new JcaX509v3CertificateBuilder(
                AUTHORITY, BigInteger.ONE, day(-99), day(99), AUTHORITY, authorityKeys.getPublic()),
            authorityKeys,
            true);
  }

  /** Each side lists how its certificate differs from a good one with an EC key. */
  @ParameterizedTest
  @CsvSource({
    "EC, EC,",
    "EC, RSA,",
    "EC, Ed25519,",
    "EC, misnamed, does not name this node's --host",
    "EC, self-signed, fails verification by --tls-ca",
    "EC, serverAuth, cannot dial other nodes",
    "EC, clientAuth, TLS server authentication",
    "EC, Ed448, needs a key that all clients take",
    "EC, RSA short, needs a key that all clients take",
    "Ed448, Ed448,",
    "EC, expired, expired at",
    "EC, early, is not valid before",
    "expired, EC,",
    "expired, self-signed, fails verification by --tls-ca",
    "misnamed, EC,",
    "misnamed, misnamed,",
    "serverAuth, serverAuth,",
    "self-signed, self-signed,",
    "serverAuth, serverAuth misnamed, does not name this node's --host",
    "self-signed, self-signed misnamed, does not name this node's --host"
  })
  void aRenewalMayHaveNoFaultThatIsNew(String inForce, String next, String fault) throws Exception {
    Tls.Loaded former = load(inForce);
    Tls.Loaded renewed = load(next);

    Throwable refusal = catchThrowable(() -> RenewalCheck.require(former, renewed, HOST, now));

    if (fault == null) {
      assertThat(refusal).isNull();
    } else {
      assertThat(refusal).isInstanceOf(StartException.class).hasMessageContaining(fault);
    }
  }

  private Tls.Loaded load(String description) throws Exception {
    List<String> is = List.of(description.split(" ", -1));
    String algorithm = List.of("RSA", "Ed25519", "Ed448").contains(is.get(0)) ? is.get(0) : "EC";
    KeyPairGenerator generator = KeyPairGenerator.getInstance(algorithm);
    if (is.contains("short")) {
      generator.initialize(1_024);
    }
    KeyPair keys = generator.generateKeyPair();
    X500Name subject = new X500Name("CN=node");
    var certificate =
        new JcaX509v3CertificateBuilder(
            is.contains("self-signed") ? subject : AUTHORITY,
            BigInteger.TWO,
            day(is.contains("early") ? 1 : -9),
            day(is.contains("expired") ? -1 : 9),
            subject,
            keys.getPublic());
    String name = is.contains("misnamed") ? "other.example" : HOST;
    certificate.addExtension(
        Extension.subjectAlternativeName,
        false,
        new GeneralNames(new GeneralName(GeneralName.dNSName, name)));
    if (is.contains("serverAuth") || is.contains("clientAuth")) {
      KeyPurposeId only =
          is.contains("serverAuth") ? KeyPurposeId.id_kp_serverAuth : KeyPurposeId.id_kp_clientAuth;
      certificate.addExtension(Extension.extendedKeyUsage, false, new ExtendedKeyUsage(only));
    }
    return Tls.load(
            pem(sign(certificate, is.contains("self-signed") ? keys : authorityKeys, false)),
            pem(new JcaPKCS8Generator(keys.getPrivate(), null)),
            pem(authority))
        .loaded
        .get();
  }

  private static X509Certificate sign(
      JcaX509v3CertificateBuilder certificate, KeyPair signer, boolean isAuthority)
      throws Exception {
    certificate.addExtension(Extension.basicConstraints, true, new BasicConstraints(isAuthority));
    return new JcaX509CertificateConverter()
        .getCertificate(
            certificate.build(
                new JcaContentSignerBuilder("SHA256withECDSA").build(signer.getPrivate())));
  }

  private Date day(int fromNow) {
    return Date.from(now.plus(Duration.ofDays(fromNow)));
  }

  private Path pem(Object content) throws Exception {
    Path file = Files.createTempFile(folder, "", ".pem");
    try (JcaPEMWriter writer = new JcaPEMWriter(Files.newBufferedWriter(file))) {
      writer.writeObject(content);
    }
    return file;
  }
}
