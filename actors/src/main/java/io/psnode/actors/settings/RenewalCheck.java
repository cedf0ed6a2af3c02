package io.psnode.actors.settings;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.PublicKey;
import java.security.cert.PKIXBuilderParameters;
import java.security.cert.TrustAnchor;
import java.security.cert.X509Certificate;
import java.security.interfaces.ECKey;
import java.security.interfaces.EdECKey;
import java.security.interfaces.RSAKey;
import java.time.Instant;
import java.util.Date;
import java.util.List;
import java.util.stream.Collectors;
import javax.net.ssl.CertPathTrustManagerParameters;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult.HandshakeStatus;
import javax.net.ssl.SSLException;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether changed TLS files may replace those in force, by handshakes in memory between the
 * node and itself.
 *
 * <p>A trial that the files in force fail too is waived. A lone server that started with a
 * certificate for {@code serverAuth} alone works, and must be able to renew it.
 */
final class RenewalCheck {
  private static final int MIN_RSA_BITS = 2_048;
  private static final int MAX_ROUNDS = 100;
  private static final int BUFFER_BYTES = 128 << 10;

  /** What a handshake verifies, besides that the certificate and its key can serve at all. */
  private record Trial(boolean name, boolean authority, boolean mutual, String fault) {}

  private static final List<Trial> TRIALS =
      List.of(
          new Trial(false, false, false, "cannot serve TLS"),
          new Trial(true, false, false, "does not name this node's --host"),
          new Trial(false, true, false, "fails verification by --tls-ca"),
          new Trial(false, true, true, "cannot dial other nodes"));

  private RenewalCheck() {}

  /** Throws a {@link StartException} that says why {@code next} would cut the node off. */
  static void require(Tls.Loaded inForce, Tls.Loaded next, String host, Instant now) {
    if (next.expiry().isBefore(now)) {
      throw refusal("or its authority expired at " + next.expiry());
    }
    if (startOf(next).isAfter(now)) {
      throw refusal("is not valid before " + startOf(next));
    }
    if (!hasCommonKey(next) && hasCommonKey(inForce)) {
      throw refusal("needs a key that all clients take: RSA of 2,048 bits or more, EC or Ed25519");
    }
    for (Trial trial : TRIALS) {
      String failure = failureOf(trial, next, host);
      if (failure != null && failureOf(trial, inForce, host) == null) {
        throw refusal(trial.fault() + " (" + failure + ")");
      }
    }
  }

  private static StartException refusal(String fault) {
    return new StartException("the certificate in --tls-cert " + fault);
  }

  /**
   * Java's handshake with itself passes with other keys too, such as Ed448, but OpenSSL's fails.
   */
  private static boolean hasCommonKey(Tls.Loaded files) {
    PublicKey key = files.chain().get(0).getPublicKey();
    return key instanceof ECKey
        || (key instanceof RSAKey rsa && rsa.getModulus().bitLength() >= MIN_RSA_BITS)
        || (key instanceof EdECKey edwards && edwards.getParams().getName().equals("Ed25519"));
  }

  private static Instant startOf(Tls.Loaded files) {
    return files.chain().stream()
        .map(certificate -> certificate.getNotBefore().toInstant())
        .max(Instant::compareTo)
        .orElseThrow();
  }

  private static @Nullable String failureOf(Trial trial, Tls.Loaded files, String host) {
    try {
      TrustManagerFactory trust =
          trustAt(startOf(files), trial.authority() ? files.trusted() : files.chain());
      SSLEngine server =
          SslContextBuilder.forServer(files.key(), files.chain())
              .sslProvider(SslProvider.JDK)
              .trustManager(trust)
              .build()
              .newEngine(ByteBufAllocator.DEFAULT);
      server.setNeedClientAuth(trial.mutual());
      SSLEngine client =
          SslContextBuilder.forClient()
              .sslProvider(SslProvider.JDK)
              .keyManager(files.key(), files.chain())
              .trustManager(trust)
              .endpointIdentificationAlgorithm(trial.name() ? "HTTPS" : null)
              .build()
              .newEngine(ByteBufAllocator.DEFAULT, host, 0);
      shakeHands(client, server);
      return null;
    } catch (IOException | GeneralSecurityException e) {
      return String.valueOf(e.getMessage());
    }
  }

  /** Judges as of a date, or a certificate in force that has expired would waive every trial. */
  private static TrustManagerFactory trustAt(Instant date, List<X509Certificate> anchors)
      throws GeneralSecurityException {
    PKIXBuilderParameters rules =
        new PKIXBuilderParameters(
            anchors.stream().map(each -> new TrustAnchor(each, null)).collect(Collectors.toSet()),
            null);
    rules.setRevocationEnabled(false);
    rules.setDate(Date.from(date));
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(new CertPathTrustManagerParameters(rules));
    return trust;
  }

  private static void shakeHands(SSLEngine client, SSLEngine server) throws SSLException {
    ByteBuffer toServer = ByteBuffer.allocate(BUFFER_BYTES);
    ByteBuffer toClient = ByteBuffer.allocate(BUFFER_BYTES);
    client.beginHandshake();
    server.beginHandshake();
    for (int round = 0; round < MAX_ROUNDS; round++) {
      boolean clientDone = step(client, toClient, toServer);
      if (step(server, toServer, toClient) && clientDone) {
        return;
      }
    }
    throw new SSLException("the handshake does not end");
  }

  /** Returns whether this end has finished. */
  private static boolean step(SSLEngine engine, ByteBuffer in, ByteBuffer out) throws SSLException {
    HandshakeStatus status = engine.getHandshakeStatus();
    if (status == HandshakeStatus.NEED_TASK) {
      engine.getDelegatedTask().run();
    } else if (status == HandshakeStatus.NEED_WRAP) {
      engine.wrap(ByteBuffer.allocate(0), out);
    } else if (status == HandshakeStatus.NEED_UNWRAP) {
      engine.unwrap(in.flip(), ByteBuffer.allocate(engine.getSession().getApplicationBufferSize()));
      in.compact();
    }
    return status == HandshakeStatus.NOT_HANDSHAKING;
  }
}
