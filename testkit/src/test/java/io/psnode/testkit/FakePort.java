package io.psnode.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** A loopback port that misbehaves, or forwards to another. */
final class FakePort implements AutoCloseable {
  private interface Conduct {
    void meet(Socket caller) throws IOException, InterruptedException;
  }

  private interface Task {
    void run() throws IOException, InterruptedException;
  }

  private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
  private final List<Socket> callers = new CopyOnWriteArrayList<>();

  private FakePort(Conduct conduct) throws IOException {
    inBackground(
        () -> {
          while (true) {
            Socket caller = server.accept();
            callers.add(caller);
            inBackground(() -> conduct.meet(caller));
          }
        });
  }

  static FakePort silent() throws IOException {
    return new FakePort(caller -> {});
  }

  static FakePort resetting() throws IOException {
    return new FakePort(
        caller -> {
          caller.setSoLinger(true, 0);
          caller.close();
        });
  }

  static FakePort babbling() throws IOException {
    return new FakePort(
        caller ->
            caller.getOutputStream().write("HTTP/1.1 400 Bad Request\r\n\r\n".getBytes(UTF_8)));
  }

  static FakePort forwardingTo(int port, Duration delay) throws IOException {
    return new FakePort(
        caller -> {
          Thread.sleep(delay.toMillis());
          try (caller;
              Socket target = new Socket(InetAddress.getLoopbackAddress(), port)) {
            inBackground(
                () -> {
                  try (caller) {
                    target.getInputStream().transferTo(caller.getOutputStream());
                  }
                });
            caller.getInputStream().transferTo(target.getOutputStream());
          }
        });
  }

  int port() {
    return server.getLocalPort();
  }

  int calls() {
    return callers.size();
  }

  @Override
  public void close() throws IOException {
    server.close();
    for (Socket caller : callers) {
      caller.close();
    }
  }

  private static void inBackground(Task task) {
    Thread thread =
        new Thread(
            () -> {
              try {
                task.run();
              } catch (IOException | InterruptedException e) {
                // One end has closed.
              }
            });
    thread.setDaemon(true);
    thread.start();
  }
}
