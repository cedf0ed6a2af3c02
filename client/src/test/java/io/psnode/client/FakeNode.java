package io.psnode.client;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import javax.net.ServerSocketFactory;
import javax.net.ssl.SSLContext;

/** A loopback listener for a {@link FakeCluster} that misbehaves on request. */
@SuppressWarnings("ByteBufferBackingArray") // All come from ByteBuffer.allocate.
final class FakeNode implements AutoCloseable {
  /** Applies the frame, and then hangs up instead of answering. */
  static final UnaryOperator<ByteBuffer> HANG_UP = reply -> null;

  /** What becomes of the next replies to ROWS frames, which are applied all the same. */
  final Queue<UnaryOperator<ByteBuffer>> script = new ConcurrentLinkedQueue<>();

  final AtomicInteger rowsFrames = new AtomicInteger();
  final AtomicInteger callFrames = new AtomicInteger();
  final AtomicInteger handshakes = new AtomicInteger();
  final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
  volatile String token;

  private final FakeCluster cluster;
  private final ServerSocket listener;
  private volatile CountDownLatch thawed = new CountDownLatch(0);

  FakeNode(FakeCluster cluster, int port, SSLContext tls) {
    this.cluster = cluster;
    var factory = tls == null ? ServerSocketFactory.getDefault() : tls.getServerSocketFactory();
    try {
      listener = factory.createServerSocket(port, 500, InetAddress.getLoopbackAddress());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    daemon(this::accept);
  }

  int port() {
    return listener.getLocalPort();
  }

  String address() {
    return "127.0.0.1:" + port();
  }

  /** Stops reading and answering, and keeps every socket open. */
  void freeze() {
    thawed = new CountDownLatch(1);
  }

  void thaw() {
    thawed.countDown();
  }

  private void accept() {
    try {
      while (true) {
        Socket socket = listener.accept();
        sockets.add(socket);
        daemon(() -> serve(socket));
      }
    } catch (IOException e) {
      // The listener was closed.
    }
  }

  private void serve(Socket socket) {
    try (socket) {
      socket.setTcpNoDelay(true);
      var in = new DataInputStream(socket.getInputStream());
      while (!listener.isClosed()) {
        int length = Integer.reverseBytes(in.readInt());
        ByteBuffer frame = FakeCluster.allocate(length).putInt(0, length);
        in.readFully(frame.array(), 4, length - 4);
        thawed.await();
        ByteBuffer reply = answer(frame);
        if (reply == null) {
          return;
        }
        socket.getOutputStream().write(reply.array());
      }
    } catch (IOException | InterruptedException e) {
      // The client has gone.
    } finally {
      sockets.remove(socket);
    }
  }

  private ByteBuffer answer(ByteBuffer frame) {
    if (Frame.type(frame) == Frame.ROWS) {
      rowsFrames.incrementAndGet();
      ByteBuffer reply = cluster.rows(this, frame);
      UnaryOperator<ByteBuffer> fate = script.poll();
      return fate == null ? reply : fate.apply(reply);
    }
    callFrames.addAndGet(Frame.type(frame) == Frame.HELLO ? 0 : 1);
    try {
      Object result =
          Frame.type(frame) == Frame.HELLO
              ? welcome(Json.read(Handshake.Hello.class, Frame.json(frame)))
              : cluster.call(Frame.method(frame), Frame.json(frame));
      return Frame.of(Frame.RESULT, Frame.id(frame), Json.write(result));
    } catch (Refusal refusal) {
      var failure = new Calls.Failure(refusal.code().wireName(), refusal.getMessage());
      return Frame.of(Frame.ERROR, Frame.id(frame), Json.write(failure));
    }
  }

  private Handshake.Welcome welcome(Handshake.Hello hello) {
    handshakes.incrementAndGet();
    if (token != null && !token.equals(hello.token())) {
      throw ErrorCode.DENIED.refusal("wrong token");
    }
    var node = new Handshake.Node(port(), address(), "", Map.of());
    return new Handshake.Welcome("fake", cluster.id, node, false);
  }

  void hangUp() {
    for (Socket socket : sockets) {
      try {
        socket.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private static void daemon(Runnable task) {
    Thread thread = new Thread(task, "fake-node");
    thread.setDaemon(true);
    thread.start();
  }

  @Override
  public void close() {
    try {
      listener.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    hangUp();
    thaw();
  }
}
