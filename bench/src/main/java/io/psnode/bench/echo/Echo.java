package io.psnode.bench.echo;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.Locale;
import java.util.stream.LongStream;

/**
 * Trades the bytes of 64 keys for those of their 64 rows, over a blocking loopback socket and with
 * no table behind it. Runs as a source file: {@code java Echo.java} prints a port and serves one
 * connection, and {@code java Echo.java PORT SECONDS} times it. A third argument makes it take
 * turns; see {@code bench/turns.py}.
 */
final class Echo {
  private static final int REQUEST_BYTES = 64 * Long.BYTES;
  private static final int REPLY_BYTES = 64 * 16 * Float.BYTES;
  private static final int TURNS_A_RUN = 10;

  private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private final ByteBuffer request = ByteBuffer.allocateDirect(REQUEST_BYTES);
  private final ByteBuffer reply = ByteBuffer.allocateDirect(REPLY_BYTES);
  private final SocketChannel socket;

  private Echo(SocketChannel socket) throws IOException {
    this.socket = socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
  }

  public static void main(String[] args) throws IOException {
    int port = args.length == 0 ? 0 : Integer.parseInt(args[0]);
    var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    if (args.length == 0) {
      try (ServerSocketChannel listener = ServerSocketChannel.open().bind(address)) {
        System.out.println(listener.socket().getLocalPort());
        new Echo(listener.accept()).serve();
      }
    } else {
      try (SocketChannel socket = SocketChannel.open(address)) {
        new Echo(socket).report(Double.parseDouble(args[1]), args.length > 2);
      }
    }
  }

  private void serve() throws IOException {
    while (fill(request)) {
      socket.write(reply.clear());
    }
  }

  private void report(double seconds, boolean takesTurns) throws IOException {
    time(3, seconds, takesTurns);
    long[] nanos = time(3, seconds, takesTurns);
    awaitTurn(takesTurns);
    System.out.printf(
        Locale.ROOT,
        "{\"p50_us\": %f, \"p99_us\": %f}%n",
        nanos[nanos.length / 2] / 1e3,
        nanos[(int) (nanos.length * 0.99)] / 1e3);
  }

  private long[] time(int runs, double seconds, boolean takesTurns) throws IOException {
    LongStream.Builder durations = LongStream.builder();
    for (int turn = 0; turn < runs * TURNS_A_RUN; turn++) {
      awaitTurn(takesTurns);
      long start = System.nanoTime();
      for (long last = start; last - start < seconds * 1e9 / TURNS_A_RUN; ) {
        socket.write(request.clear());
        if (!fill(reply)) {
          throw new EOFException("the echo server has gone");
        }
        long now = System.nanoTime();
        durations.add(now - last);
        last = now;
      }
    }
    return durations.build().sorted().toArray();
  }

  private void awaitTurn(boolean takesTurns) throws IOException {
    if (takesTurns) {
      System.out.println("ready");
      input.readLine();
    }
  }

  private boolean fill(ByteBuffer buffer) throws IOException {
    buffer.clear();
    while (buffer.hasRemaining()) {
      if (socket.read(buffer) < 0) {
        return false;
      }
    }
    return true;
  }
}
