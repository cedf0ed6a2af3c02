package io.psnode.actors.settings;

import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.IOException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * A node's certificate, its key and the authority that it trusts, for all three ports. A running
 * node follows their files, so ask for a context at each new connection. Thread-safe.
 */
public final class Tls {
  private static final int MAX_PEM_BYTES = 4 << 20;

  record Loaded(
      List<X509Certificate> chain,
      PrivateKey key,
      List<X509Certificate> trusted,
      PeerTrust peers,
      SslContext accepting,
      SslContext dialling,
      Instant expiry) {
    @Override
    public String toString() {
      return "Loaded"; // keeps the key out of logs
    }
  }

  final Reloadable<List<String>, Loaded> loaded;
  final ArteryLinks arteryLinks = new ArteryLinks();

  private Tls(Reloadable<List<String>, Loaded> loaded) {
    this.loaded = loaded;
  }

  /** Reads three PEM files, or throws {@link StartException}. */
  public static Tls load(Path certificate, Path key, Path authority) {
    List<Supplier<String>> files =
        Stream.of(certificate, key, authority)
            .map(file -> Reloadable.textOf(file, MAX_PEM_BYTES))
            .toList();
    return new Tls(
        new Reloadable<>(
            () -> files.stream().map(Supplier::get).toList(),
            texts ->
                contextsOf(
                    Pem.certificates(texts.get(0), "--tls-cert " + certificate),
                    Pem.key(texts.get(1), "--tls-key " + key),
                    Pem.certificates(texts.get(2), "--tls-ca " + authority))));
  }

  private static Loaded contextsOf(
      List<X509Certificate> chain, PrivateKey key, List<X509Certificate> trusted) {
    if (!Pem.belongTogether(key, chain.get(0))) {
      throw new StartException("--tls-key is not the key of the first certificate in --tls-cert");
    }
    try {
      return new Loaded(
          chain,
          key,
          trusted,
          new PeerTrust(trusted),
          // A certificate is optional here, because clients show a token. The handshake demands one
          // of peers.
          SslContextBuilder.forServer(key, chain)
              .sslProvider(SslProvider.JDK)
              .trustManager(trusted)
              .clientAuth(ClientAuth.OPTIONAL)
              .build(),
          SslContextBuilder.forClient()
              .sslProvider(SslProvider.JDK)
              .keyManager(key, chain)
              .trustManager(trusted)
              .endpointIdentificationAlgorithm("HTTPS")
              .build(),
          expiryOf(chain, trusted));
    } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
      throw new StartException("TLS refuses the files of the --tls- flags: " + e.getMessage(), e);
    }
  }

  /** Other authorities in the file do not count: an old one may stay there after a rotation. */
  private static Instant expiryOf(List<X509Certificate> chain, List<X509Certificate> trusted) {
    var issuer = chain.get(chain.size() - 1).getIssuerX500Principal();
    Stream<X509Certificate> authority =
        trusted.stream()
            .filter(candidate -> candidate.getSubjectX500Principal().equals(issuer))
            .max(Comparator.comparing(X509Certificate::getNotAfter))
            .stream();
    return Stream.concat(chain.stream(), authority)
        .map(certificate -> certificate.getNotAfter().toInstant())
        .min(Comparator.naturalOrder())
        .orElseThrow();
  }

  public SslContext accepting() {
    return loaded.get().accepting();
  }

  public SslContext dialling() {
    return loaded.get().dialling();
  }

  /** When the certificate ends, or one that it depends on. */
  public Instant expiry() {
    return loaded.get().expiry();
  }
}
