package io.psnode.transport.netty;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.transport.Frame;
import java.io.ByteArrayOutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;

/** Real threads and sockets. */
@SuppressWarnings("ByteBufferBackingArray") // Each of these buffers spans its whole array.
class RowNetworkTest {
  private static final int TASKS = 20;

  @AutoClose private final RowNetwork network = new RowNetwork(2, null, null);
  private final CompletableFuture<Void> release = new CompletableFuture<>();
  private final CountDownLatch done = new CountDownLatch(TASKS);
  private final AtomicInteger closings = new AtomicInteger();
  private final AtomicInteger runs = new AtomicInteger();

  @Test
  void aHelperDoesTheWorkOfAThreadThatIsHeldUp() throws InterruptedException {
    network.execute(
        () -> {
          shareTasks();
          release.join();
        });
    assertEachTaskRanOnce();
  }

  @Test
  void aHelperThatIsHeldUpHoldsUpNoWork() throws InterruptedException {
    network.execute(release::join);
    network.execute(() -> shareTasks());
    assertEachTaskRanOnce();
  }

  private void shareTasks() {
    Runnable task =
        () -> {
          runs.incrementAndGet();
          done.countDown();
        };
    network.share(
        1,
        () -> {
          for (int i = 0; i < TASKS; i++) {
            network.execute(task);
          }
        });
  }

  private void assertEachTaskRanOnce() throws InterruptedException {
    boolean whileHeldUp = done.await(30, SECONDS);
    release.complete(null);
    network.close();
    assertThat(whileHeldUp).isTrue();
    assertThat(runs).hasValue(TASKS);
  }

  @Test
  void framesOfAnySizeCrossASocketWhole() throws Exception {
    ByteBudget budget = new ByteBudget(Frame.MAX_BYTES);
    BlockingQueue<byte[]> received = new LinkedBlockingQueue<>();
    RowListener listener = network.bind(InetAddress.getLoopbackAddress().getHostAddress(), 0);
    listener.start(socket -> socket.open(sinkOf(received::add)).admitClient(budget));

    Random random = new Random(1);
    List<byte[]> bodies = new ArrayList<>();
    ByteArrayOutputStream stream = new ByteArrayOutputStream();
    for (int i = 0; i < 120; i++) {
      byte[] body = new byte[i == 0 ? 0 : random.nextInt(1 << random.nextInt(22))];
      random.nextBytes(body);
      bodies.add(body);
      stream.writeBytes(Frame.of(Frame.RESULT, i, body).array());
    }
    byte[] bytes = stream.toByteArray();
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), listener.port())) {
      socket.setTcpNoDelay(true);
      for (int at = 0, size; at < bytes.length; at += size) {
        size = Math.min(bytes.length - at, 1 + random.nextInt(1 << random.nextInt(19)));
        socket.getOutputStream().write(bytes, at, size);
      }
      for (byte[] body : bodies) {
        assertThat(received.poll(30, SECONDS)).isEqualTo(body);
      }
    }
    assertThat(budget.usedBytes()).isZero();
  }

  @Test
  void workThatAlwaysHasMoreToDoLetsASocketBeReadBetweenItsTurns() throws Exception {
    try (RowNetwork oneThread = new RowNetwork(1, null, null)) {
      BlockingQueue<Integer> turnsAtFrames = new LinkedBlockingQueue<>();
      RowListener listener = oneThread.bind(InetAddress.getLoopbackAddress().getHostAddress(), 0);
      listener.start(
          socket -> socket.open(sinkOf(body -> turnsAtFrames.add(runs.get()))).admitPeer());
      try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), listener.port())) {
        byte[] frame = Frame.of(Frame.PEER, 1, new byte[0]).array();
        socket.setTcpNoDelay(true);
        socket.getOutputStream().write(frame);
        assertThat(turnsAtFrames.poll(30, SECONDS)).isZero();
        CompletableFuture<Void> holding = new CompletableFuture<>();
        oneThread.execute(
            () -> {
              holding.complete(null);
              release.join();
              takeTurns(oneThread);
            });
        holding.get(30, SECONDS);
        socket.getOutputStream().write(frame);
        release.complete(null);

        assertThat(turnsAtFrames.poll(30, SECONDS)).isLessThan(10_000);
      }
    }
  }

  private void takeTurns(RowNetwork on) {
    if (runs.incrementAndGet() < 10_000) {
      on.executeAfterReading(() -> takeTurns(on));
    }
  }

  @RepeatedTest(10)
  void everySendIsReportedDoneWhileTheNetworkCloses() throws Exception {
    CompletableFuture<Connection> opened = new CompletableFuture<>();
    RowListener listener = network.bind(InetAddress.getLoopbackAddress().getHostAddress(), 0);
    listener.start(socket -> opened.complete(socket.open(sinkOf(body -> {}))));
    try (Socket unused = new Socket(InetAddress.getLoopbackAddress(), listener.port())) {
      Connection connection = opened.get(30, SECONDS);
      CompletableFuture<Void> closed = CompletableFuture.runAsync(network::close);
      int sent = 0;
      for (; !closed.isDone() && sent < 100_000; sent++) {
        connection.send(ByteBuffer.allocate(1), runs::incrementAndGet);
      }
      closed.join();
      connection.send(ByteBuffer.allocate(1), runs::incrementAndGet);
      int expected = sent + 1;
      await().until(() -> runs.get() == expected);
    }
  }

  @Test
  void aSocketThatIsOpenedAfterTheNetworkHasClosedReportsThat() throws Exception {
    CompletableFuture<AcceptedSocket> accepted = new CompletableFuture<>();
    RowListener listener = network.bind(InetAddress.getLoopbackAddress().getHostAddress(), 0);
    listener.start(accepted::complete);
    try (Socket unused = new Socket(InetAddress.getLoopbackAddress(), listener.port())) {
      AcceptedSocket socket = accepted.get(30, SECONDS);
      network.close();
      socket.open(sinkOf(body -> {}));
      assertThat(closings).hasValue(1);
    }
  }

  private FrameSink sinkOf(Consumer<byte[]> bodies) {
    return new FrameSink() {
      @Override
      public void frame(FrameBuffer frame) {
        byte[] body = Frame.json(frame.bytes());
        frame.release();
        bodies.accept(body);
      }

      @Override
      public void malformed(String reason) {
        throw new AssertionError(reason);
      }

      @Override
      public void closed() {
        closings.incrementAndGet();
      }
    };
  }
}
