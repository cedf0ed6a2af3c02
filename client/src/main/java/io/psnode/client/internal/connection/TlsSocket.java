package io.psnode.client.internal.connection;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLEngineResult.HandshakeStatus;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.TrustManagerFactory;

/** The JDK's TLS on a socket that never blocks. Reads and writes move the handshake along. */
final class TlsSocket extends NonBlockingSocket {
  /** The buffers hold this many TLS records, so that one system call can move several. */
  private static final int RECORDS = 8;

  private final SSLEngine tls;
  private final ByteBuffer sealedIn;
  private final ByteBuffer sealedOut;
  private final ByteBuffer opened;
  private boolean starved = true;

  TlsSocket(SocketChannel channel, SSLContext context, HostPort to) throws SSLException {
    super(channel);
    tls = context.createSSLEngine(to.host(), to.port());
    tls.setUseClientMode(true);
    SSLParameters parameters = tls.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    tls.setSSLParameters(parameters);
    int recordBytes = tls.getSession().getPacketBufferSize();
    sealedIn = ByteBuffer.allocate(RECORDS * recordBytes).flip();
    sealedOut = ByteBuffer.allocate(RECORDS * recordBytes).flip();
    opened = ByteBuffer.allocate(2 * recordBytes).flip();
    tls.beginHandshake();
  }

  static SSLContext trusting(String pem) {
    try {
      KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
      trusted.load(null, null);
      var bytes = new ByteArrayInputStream(pem.getBytes(ISO_8859_1));
      for (Certificate one : CertificateFactory.getInstance("X.509").generateCertificates(bytes)) {
        trusted.setCertificateEntry("ca" + trusted.size(), one);
      }
      if (trusted.size() == 0) {
        throw new CertificateException("it is empty");
      }
      var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init(trusted);
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, trust.getTrustManagers(), null);
      return context;
    } catch (GeneralSecurityException | IOException e) {
      throw ErrorCode.INVALID.exception(
          "the TLS CA file holds no PEM certificates: " + e.getMessage());
    }
  }

  @Override
  int read(ByteBuffer into) throws IOException {
    int start = into.position();
    while (into.hasRemaining()) {
      if (opened.hasRemaining()) {
        int bytes = Math.min(opened.remaining(), into.remaining());
        into.put(opened.array(), opened.position(), bytes);
        opened.position(opened.position() + bytes);
        continue;
      }
      int progress = starved ? receive() : open();
      if (progress <= 0) {
        return into.position() > start ? into.position() - start : progress;
      }
    }
    return into.position() - start;
  }

  private int receive() throws IOException {
    int bytes = channel.read(sealedIn.compact());
    sealedIn.flip();
    starved = bytes <= 0;
    return bytes;
  }

  /** Returns 1 after a record or for more bytes, 0 when it must write first, and -1 at the end. */
  private int open() throws IOException {
    SSLEngineResult result = tls.unwrap(sealedIn, opened.clear());
    opened.flip();
    boolean worked = runTasks() || result.bytesConsumed() > 0;
    return switch (result.getStatus()) {
      case OK -> worked ? 1 : 0;
      case BUFFER_UNDERFLOW -> {
        starved = true;
        yield 1;
      }
      case CLOSED -> -1;
      case BUFFER_OVERFLOW -> throw new SSLException("a TLS record is too long");
    };
  }

  /** While the handshake waits for the server, this returns true and leaves {@code from} as is. */
  @Override
  boolean write(ByteBuffer from) throws IOException {
    while (super.write(sealedOut)) {
      sealedOut.clear();
      boolean worked = true;
      while (worked
          && (from.hasRemaining() || tls.getHandshakeStatus() == HandshakeStatus.NEED_WRAP)) {
        SSLEngineResult result = tls.wrap(from, sealedOut);
        if (result.getStatus() == SSLEngineResult.Status.CLOSED) {
          throw new SSLException("the server ended TLS");
        }
        worked = runTasks() || result.bytesProduced() > 0;
      }
      if (!sealedOut.flip().hasRemaining()) {
        return true;
      }
    }
    return false;
  }

  @Override
  boolean hasBuffered() {
    return opened.hasRemaining() || (!starved && sealedIn.hasRemaining());
  }

  private boolean runTasks() {
    boolean any = false;
    for (Runnable task = tls.getDelegatedTask(); task != null; task = tls.getDelegatedTask()) {
      task.run();
      any = true;
    }
    return any;
  }
}
