package io.psnode.transport.netty;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.embedded.EmbeddedChannel;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake;
import io.psnode.transport.Json;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Slow and silent sockets, on a clock that the test moves. */
class ConnectionTest {
  /** A socket whose other end takes only the bytes that the test allows. */
  private static final class Socket extends EmbeddedChannel {
    private int allowedBytes;

    void take(int bytes) {
      allowedBytes = bytes;
      flush();
    }

    @Override
    protected void doWrite(ChannelOutboundBuffer unsent) {
      while (allowedBytes > 0 && unsent.current() instanceof ByteBuf next) {
        int bytes = Math.min(allowedBytes, next.readableBytes());
        handleOutboundMessage(next.copy(next.readerIndex(), bytes));
        allowedBytes -= bytes;
        unsent.removeBytes(bytes);
      }
    }
  }

  private static final class Discard implements FrameSink {
    @Override
    public void frame(FrameBuffer frame) {
      frame.release();
    }

    @Override
    public void malformed(String reason) {
      throw new AssertionError(reason);
    }

    @Override
    public void closed() {}
  }

  @AutoClose private static final RowNetwork NETWORK = new RowNetwork(1, null, null);

  private final ByteBudget budget = new ByteBudget(Frame.MAX_BYTES);
  private final Socket socket = new Socket();
  private final Connection connection;

  ConnectionTest() throws IOException {
    socket.freezeTime();
    connection = new Connection(socket, NETWORK.bind("127.0.0.1", 0), false, new Discard());
    socket.runPendingTasks();
  }

  @AfterEach
  void release() {
    socket.finishAndReleaseAll();
  }

  @ParameterizedTest
  @CsvSource({"0, false", "1, false", "15000, false", "17000, true"})
  void aFrameMustKeepComing(int bytesPerSecond, boolean staysOpen) {
    startFrame(Frame.MAX_BYTES);
    for (int second = 0; second < 60 && socket.isOpen(); second++) {
      feed(new byte[bytesPerSecond]);
      pass(1, socket);
    }
    assertThat(socket.isOpen()).isEqualTo(staysOpen);
    assertThat(budget.usedBytes()).isEqualTo(staysOpen ? Frame.MAX_BYTES : 0);
  }

  @ParameterizedTest
  @CsvSource({"0, false", "1, false", "15000, false", "17000, true"})
  void repliesMustKeepGoing(int bytesPerSecond, boolean staysOpen) {
    connection.send(ByteBuffer.allocate(2 << 20), () -> {});
    for (int second = 0; second < 60 && socket.isOpen(); second++) {
      socket.take(bytesPerSecond);
      pass(1, socket);
    }
    assertThat(socket.isOpen()).isEqualTo(staysOpen);
  }

  @ParameterizedTest
  @CsvSource({"0, false", "20000, false", "100000, true"})
  void aSenderThatStallsIsClosedOnceAnotherNeedsItsBytes(int bytesPerSecond, boolean staysOpen) {
    startFrame(Frame.MAX_BYTES);
    for (int second = 0; second < 5; second++) {
      feed(new byte[bytesPerSecond]);
      pass(1, socket);
    }
    assertThat(socket.isOpen()).isTrue();

    assertThat(budget.open(() -> {}, () -> {}).takeOrWait(1, () -> {})).isFalse();
    socket.runPendingTasks();

    assertThat(socket.isOpen()).isEqualTo(staysOpen);
    assertThat(budget.usedBytes()).isEqualTo(staysOpen ? Frame.MAX_BYTES : 0);
  }

  @ParameterizedTest
  @CsvSource({"0, false", "100000, true"})
  void aReaderThatStallsWhileAnotherWaitsIsClosed(int bytesPerSecond, boolean staysOpen) {
    ByteBudget.Account replies = connection.openAccount(budget);
    assertThat(replies.takeOrWait(Frame.MAX_BYTES, () -> {})).isTrue();
    connection.send(ByteBuffer.allocate(2 << 20), () -> replies.giveBack(Frame.MAX_BYTES));
    CompletableFuture<Void> woken = new CompletableFuture<>();
    assertThat(budget.open(() -> {}, () -> {}).takeOrWait(1, () -> woken.complete(null))).isFalse();

    for (int second = 0; second < 4 && socket.isOpen(); second++) {
      socket.take(bytesPerSecond);
      pass(1, socket);
    }

    assertThat(socket.isOpen()).isEqualTo(staysOpen);
    assertThat(woken.isDone()).isEqualTo(!staysOpen);
  }

  @ParameterizedTest
  @CsvSource({"4, 16384, 8192", "4, 1024, 8192", "100, 1024, 256", "1000, 64, 16"})
  void connectionsThatTakeAllTheyCanLeaveRoomForAnother(int greedy, int frameKib, int leftKib) {
    ByteBudget shared = new ByteBudget(128 << 20);
    List<ByteBudget.Account> accounts =
        Stream.generate(() -> shared.open(() -> {}, () -> {})).limit(greedy).toList();
    for (int round = 0; round < 200; round++) {
      accounts.forEach(account -> account.takeOrWait(frameKib << 10, () -> {}));
    }

    assertThat(shared.usedBytes()).isBetween(64L << 20, 128L << 20);
    assertThat(shared.open(() -> {}, () -> {}).takeOrWait(leftKib << 10, () -> {})).isTrue();
  }

  @Test
  void aQuietClientMayBeInMidFrameAtEveryCheck() {
    for (int check = 0; check < 4; check++) {
      startFrame(Frame.HEADER_BYTES + 1);
      connection.send(ByteBuffer.allocate(100), () -> {});
      pass(20, socket);
      feed(new byte[1]);
      socket.take(100);
    }
    assertThat(socket.isOpen()).isTrue();
  }

  @Test
  void aPauseIsNotHeldAgainstTheClient() {
    startFrame(Frame.MAX_BYTES);
    pass(21, socket);
    connection.pause(true);
    pass(18, socket);
    connection.pause(false);
    pass(2, socket);
    assertThat(socket.isOpen()).isTrue();
  }

  @Test
  void anIdleLinkLivesAsLongAsHeartbeatsReachIt() {
    var node = new Handshake.Node(1, "127.0.0.1:1", "127.0.0.1:2", Map.of());
    var hello = new Handshake.Hello(Handshake.PEER, null, null, null, node);
    var welcome = new Handshake.Welcome("name", "id", node, false);
    CompletableFuture<Link> link = new CompletableFuture<>();
    var dialler =
        new EmbeddedChannel(
            new OutgoingHandshake(HostPort.parse(node.address()), hello, null, link));
    dialler.freezeTime();
    dialler.writeInbound(Unpooled.wrappedBuffer(Frame.of(Frame.RESULT, 1, Json.write(welcome))));
    assertThat(link).isCompleted();
    link.join().closeWhenSilent();
    connection.admitPeer();
    socket.take(Integer.MAX_VALUE);

    for (int second = 0; second < 30; second++) {
      pass(1, socket);
      pass(1, dialler);
      while (!socket.outboundMessages().isEmpty()) {
        dialler.writeInbound(socket.outboundMessages().remove());
      }
    }
    assertThat(dialler.isOpen()).isTrue();
    pass(11, dialler);
    assertThat(dialler.isOpen()).isFalse();
    dialler.finishAndReleaseAll();
  }

  private void startFrame(int length) {
    connection.admitClient(budget);
    socket.runPendingTasks();
    feed(Frame.of(Frame.ROWS, 1, new byte[0]).putInt(Frame.LENGTH_AT, length).array());
  }

  private void feed(byte[] bytes) {
    socket.writeInbound(Unpooled.wrappedBuffer(bytes));
  }

  private static void pass(int seconds, EmbeddedChannel channel) {
    for (int second = 0; second < seconds; second++) {
      channel.runPendingTasks();
      channel.advanceTimeBy(1, SECONDS);
      channel.runPendingTasks();
    }
  }
}
