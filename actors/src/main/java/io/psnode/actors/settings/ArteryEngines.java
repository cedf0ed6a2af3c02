package io.psnode.actors.settings;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContext;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLSession;
import org.apache.pekko.remote.artery.tcp.SSLEngineProvider;
import org.jspecify.annotations.Nullable;
import scala.Option;

/** TLS on the cluster port. Only nodes speak Artery, so both ends must show a certificate. */
final class ArteryEngines implements SSLEngineProvider {
  private final Supplier<SslContext> accepting;
  private final Supplier<SslContext> dialling;
  private final UnaryOperator<SSLEngine> track;

  private ArteryEngines(
      Supplier<SslContext> accepting,
      Supplier<SslContext> dialling,
      UnaryOperator<SSLEngine> track) {
    this.accepting = accepting;
    this.dialling = dialling;
    this.track = track;
  }

  /** Null for a node that has neither a certificate nor a token. */
  static @Nullable ArteryEngines of(NodeSettings settings) {
    Tls tls = settings.tls;
    if (tls != null) {
      return new ArteryEngines(tls::accepting, tls::dialling, tls.arteryLinks::add);
    }
    if (settings.tokens.readWrite() == null) {
      return null;
    }
    TokenCertificates derived = new TokenCertificates(settings.tokens);
    return new ArteryEngines(derived::accepting, derived::dialling, UnaryOperator.identity());
  }

  @Override
  public SSLEngine createServerSSLEngine(String host, int port) {
    SSLEngine engine = accepting.get().newEngine(ByteBufAllocator.DEFAULT);
    engine.setNeedClientAuth(true);
    return track.apply(engine);
  }

  @Override
  public SSLEngine createClientSSLEngine(String host, int port) {
    return track.apply(dialling.get().newEngine(ByteBufAllocator.DEFAULT, host, port));
  }

  @Override
  public Option<Throwable> verifyClientSession(String host, SSLSession session) {
    return Option.empty(); // the engine has checked the certificate
  }

  @Override
  public Option<Throwable> verifyServerSession(String host, SSLSession session) {
    return Option.empty();
  }
}
