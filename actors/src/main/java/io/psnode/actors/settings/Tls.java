package io.psnode.actors.settings;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.JdkSslContext;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.nio.file.Path;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLSession;
import org.apache.pekko.remote.artery.tcp.SSLEngineProvider;
import scala.Option;

/** A node's certificate, its key and the authority that it trusts, for all three ports. */
public final class Tls {
  private final SslContext accepting;
  private final SslContext dialling;

  private Tls(SslContext accepting, SslContext dialling) {
    this.accepting = accepting;
    this.dialling = dialling;
  }

  /** Reads three PEM files. */
  public static Tls load(Path certificate, Path key, Path authority) {
    try {
      return new Tls(
          // A certificate is optional here, because clients show a token. The handshake demands one
          // of peers.
          SslContextBuilder.forServer(certificate.toFile(), key.toFile())
              .sslProvider(SslProvider.JDK)
              .trustManager(authority.toFile())
              .clientAuth(ClientAuth.OPTIONAL)
              .build(),
          SslContextBuilder.forClient()
              .sslProvider(SslProvider.JDK)
              .keyManager(certificate.toFile(), key.toFile())
              .trustManager(authority.toFile())
              .endpointIdentificationAlgorithm("HTTPS")
              .build());
    } catch (SSLException | IllegalArgumentException e) {
      throw new StartException(
          e.getMessage()
              + ". --tls-cert and --tls-ca take PEM certificates, and --tls-key an unencrypted"
              + " PKCS #8 key (BEGIN PRIVATE KEY), as `openssl pkey` writes it",
          e);
    }
  }

  /** For the HTTP port. */
  public SSLContext httpsContext() {
    return ((JdkSslContext) accepting).context();
  }

  public SslContext accepting() {
    return accepting;
  }

  public SslContext dialling() {
    return dialling;
  }

  /** Only nodes speak Artery, so there both ends must show a certificate. */
  SSLEngineProvider arteryEngines() {
    return new SSLEngineProvider() {
      @Override
      public SSLEngine createServerSSLEngine(String host, int port) {
        SSLEngine engine = accepting.newEngine(ByteBufAllocator.DEFAULT);
        engine.setNeedClientAuth(true);
        return engine;
      }

      @Override
      public SSLEngine createClientSSLEngine(String host, int port) {
        return dialling.newEngine(ByteBufAllocator.DEFAULT, host, port);
      }

      @Override
      public Option<Throwable> verifyClientSession(String host, SSLSession session) {
        return Option.empty(); // the engine has checked the chain and the host name
      }

      @Override
      public Option<Throwable> verifyServerSession(String host, SSLSession session) {
        return Option.empty();
      }
    };
  }
}
