package io.psnode.actors.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.IOException;
import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.security.spec.EdECPrivateKeySpec;
import java.security.spec.NamedParameterSpec;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.cert.X509v3CertificateBuilder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.crypto.params.Ed25519PrivateKeyParameters;
import org.bouncycastle.crypto.params.Ed25519PublicKeyParameters;
import org.bouncycastle.crypto.util.SubjectPublicKeyInfoFactory;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the cluster port to the holders of the read-write token where there is no certificate.
 * Artery knows no tokens, only TLS. So each token stands for an Ed25519 key and its self-signed
 * certificate, which every holder derives alike and trusts alone.
 *
 * <p>Nothing is made before the first connection, which a lone server never has. Thread-safe.
 */
final class TokenCertificates {
  private static final Instant NO_END = Instant.parse("9999-12-31T23:59:59Z");

  private record Contexts(Tokens.Valid madeFrom, SslContext accepting, SslContext dialling) {}

  private final Tokens tokens;
  private @Nullable Contexts contexts;

  TokenCertificates(Tokens tokens) {
    this.tokens = tokens;
  }

  SslContext accepting() {
    return current().accepting();
  }

  SslContext dialling() {
    return current().dialling();
  }

  private synchronized Contexts current() {
    Tokens.Valid valid = tokens.valid.get();
    if (contexts == null || !contexts.madeFrom().equals(valid)) {
      try {
        contexts = contextsOf(valid);
      } catch (IOException | GeneralSecurityException | OperatorCreationException e) {
        throw new IllegalStateException("this Java cannot use Ed25519 for TLS", e);
      }
    }
    return contexts;
  }

  private static Contexts contextsOf(Tokens.Valid valid)
      throws IOException, GeneralSecurityException, OperatorCreationException {
    List<X509Certificate> trusted = new ArrayList<>();
    for (String token : valid.readWrite()) {
      trusted.add(certificateOf(seedOf(token)));
    }
    PrivateKey key = keyOf(seedOf(valid.readWrite().get(0)));
    return new Contexts(
        valid,
        SslContextBuilder.forServer(key, trusted.get(0))
            .sslProvider(SslProvider.JDK)
            .trustManager(trusted)
            .build(),
        SslContextBuilder.forClient()
            .sslProvider(SslProvider.JDK)
            .keyManager(key, trusted.get(0))
            .trustManager(trusted)
            .endpointIdentificationAlgorithm(null) // all nodes share the certificate
            .build());
  }

  private static byte[] seedOf(String token) throws GeneralSecurityException {
    return MessageDigest.getInstance("SHA-256")
        .digest(("ps-node cluster port " + token).getBytes(UTF_8));
  }

  private static PrivateKey keyOf(byte[] seed) throws GeneralSecurityException {
    return KeyFactory.getInstance("Ed25519")
        .generatePrivate(new EdECPrivateKeySpec(NamedParameterSpec.ED25519, seed));
  }

  private static X509Certificate certificateOf(byte[] seed)
      throws IOException, GeneralSecurityException, OperatorCreationException {
    Ed25519PublicKeyParameters open = new Ed25519PrivateKeyParameters(seed).generatePublicKey();
    X500Name name = new X500Name("CN=" + HexFormat.of().formatHex(open.getEncoded()));
    X509v3CertificateBuilder certificate =
        new X509v3CertificateBuilder(
            name,
            BigInteger.ONE,
            Date.from(Instant.EPOCH),
            Date.from(NO_END),
            Locale.ROOT,
            name,
            SubjectPublicKeyInfoFactory.createSubjectPublicKeyInfo(open));
    return new JcaX509CertificateConverter()
        .getCertificate(
            certificate.build(new JcaContentSignerBuilder("Ed25519").build(keyOf(seed))));
  }
}
