package io.psnode.client.internal.connection;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import io.psnode.transport.MalformedFrameException;
import java.io.EOFException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.security.cert.CertificateException;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;
import org.jspecify.annotations.Nullable;

/** Opens a socket to a node and makes the handshake. This blocks, so it runs off the event loop. */
public final class Dialer {
  private static final int TIMEOUT_SECONDS = 10;
  private static final int MAX_WELCOME_BYTES = 64 << 10;

  /** A socket whose handshake is over. */
  public record Established(NonBlockingSocket wire, Handshake.Welcome welcome) {}

  private final ClientCredentials credentials;
  private final @Nullable String clusterName;
  private final @Nullable String namespace;

  public Dialer(ClientSettings settings) {
    credentials = new ClientCredentials(settings);
    clusterName = settings.clusterName();
    namespace = Namespaces.unlessDefault(settings.namespace());
  }

  /** Throws a {@code Refusal} when the node says no, or shows a certificate that is not trusted. */
  public Established dial(HostPort to, @Nullable String clusterId) throws IOException {
    return dial(to, clusterId, true);
  }

  private Established dial(HostPort to, @Nullable String clusterId, boolean first)
      throws IOException {
    String token = credentials.tokenFor(to);
    SSLContext tls = credentials.tls();
    var hello =
        new Handshake.Hello(Handshake.CLIENT, token, clusterName, clusterId, null, namespace);
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(TIMEOUT_SECONDS);
    SocketChannel channel = connect(to, hello);
    InetAddress dialled = channel.socket().getInetAddress();
    Established established = null;
    try (Selector selector = Selector.open()) {
      channel.configureBlocking(false);
      NonBlockingSocket wire =
          tls == null ? new NonBlockingSocket(channel) : new TlsSocket(channel, tls, to);
      ByteBuffer request = Frame.of(Frame.HELLO, 1, Json.write(hello));
      established = new Established(wire, welcome(exchange(wire, selector, request, deadline)));
      return established;
    } catch (Refusal refusal) {
      if (first && credentials.learnOwnerToken(to, dialled, String.valueOf(refusal.getMessage()))) {
        return dial(to, clusterId, false);
      }
      throw refusal;
    } catch (SSLHandshakeException e) {
      if (e.getCause() instanceof CertificateException) {
        throw ErrorCode.DENIED.refusal("its TLS certificate is not trusted: " + e.getMessage());
      }
      throw e;
    } finally {
      if (established == null) {
        channel.close();
      }
    }
  }

  /** Tries every address of the name, since "localhost" may list ::1 before 127.0.0.1. */
  private SocketChannel connect(HostPort to, Handshake.Hello hello) throws IOException {
    IOException failure = new IOException("the name has no address");
    for (InetAddress address : InetAddress.getAllByName(to.host())) {
      credentials.requireSafe(hello, address);
      SocketChannel channel = SocketChannel.open();
      try {
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        channel.socket().connect(new InetSocketAddress(address, to.port()), 3_000);
        return channel;
      } catch (IOException e) {
        channel.close();
        failure = e;
      }
    }
    throw failure;
  }

  private static ByteBuffer exchange(
      NonBlockingSocket wire, Selector selector, ByteBuffer request, long deadline)
      throws IOException {
    SelectionKey key = wire.channel.register(selector, 0);
    ByteBuffer answer = ByteBuffer.allocate(MAX_WELCOME_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    while (true) {
      if (wire.read(answer) < 0) {
        throw new EOFException(
            "it hung up during the handshake; does it "
                + (wire instanceof TlsSocket ? "run without TLS?" : "expect TLS?"));
      }
      if (answer.position() >= Frame.HEADER_BYTES
          && answer.position() >= NodeConnection.checkedLength(answer, 0, MAX_WELCOME_BYTES)) {
        return answer;
      }
      boolean written = wire.write(request);
      long millis = TimeUnit.NANOSECONDS.toMillis(deadline - System.nanoTime());
      if (millis <= 0) {
        throw new SocketTimeoutException("no answer to the handshake in " + TIMEOUT_SECONDS + " s");
      }
      if (!written || !wire.hasBuffered()) {
        key.interestOps(SelectionKey.OP_READ | (written ? 0 : SelectionKey.OP_WRITE));
        selector.select(ready -> {}, millis);
      }
      if (Thread.currentThread().isInterrupted()) {
        throw new InterruptedIOException("the client was closed");
      }
    }
  }

  private Handshake.Welcome welcome(ByteBuffer frame) {
    if (Frame.type(frame) == Frame.ERROR) {
      Calls.Failure failure = Json.read(Calls.Failure.class, Frame.json(frame));
      throw ErrorCode.ofWireName(failure.code()).refusal(failure.message());
    }
    if (Frame.type(frame) != Frame.RESULT) {
      throw new MalformedFrameException("it answered the handshake with another kind of frame");
    }
    Handshake.Welcome welcome = Json.read(Handshake.Welcome.class, Frame.json(frame));
    if (namespace != null && !namespace.equals(welcome.namespace())) {
      throw ErrorCode.DENIED.refusal(
          "its release has no namespaces; upgrade the servers to use '" + namespace + "'");
    }
    return welcome;
  }
}
