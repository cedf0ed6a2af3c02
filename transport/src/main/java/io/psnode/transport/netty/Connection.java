package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.handler.ssl.SslHandler;
import io.psnode.api.internal.ErrorCode;
import io.psnode.transport.Frame;
import java.nio.ByteBuffer;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.LongPredicate;
import javax.net.ssl.SSLPeerUnverifiedException;

/** An accepted socket whose frames go to a sink. Thread-safe. */
public final class Connection {
  /**
   * A connection is closed if, for this long, it is too slow to send the rest of a frame or to read
   * its replies: it holds buffers. If others need those, a {@link StallWatch} is much quicker.
   */
  private static final int STALL_SECONDS = 20;

  private static final int MIN_BYTES_PER_SECOND = 16 << 10;

  /** A merged sync step travels between servers as one frame. */
  public static final int MAX_PEER_FRAME_BYTES = 257 << 20;

  private final Channel channel;
  private final RowListener listener;
  private final boolean otherUser;
  private final FrameReader reader;
  private final WriteProgress writeProgress;
  private final StallWatch stalls;

  Connection(Channel channel, RowListener listener, boolean otherUser, FrameSink sink) {
    this.channel = channel;
    this.listener = listener;
    this.otherUser = otherUser;
    this.reader = new FrameReader(channel, sink);
    this.writeProgress = new WriteProgress(channel);
    this.stalls = new StallWatch(channel, newLagCheck());
    RowNetwork.runOn(channel, () -> startReading(sink), sink::closed);
  }

  private void startReading(FrameSink sink) {
    LongPredicate lagging = newLagCheck();
    repeatWhileOpen(STALL_SECONDS * 1_000, () -> closeIfStalled(lagging));
    channel
        .closeFuture()
        .addListener(
            done -> {
              reader.end();
              sink.closed();
            });
    if (channel.pipeline().get(SslHandler.class) == null) {
      channel.config().setRecvByteBufAllocator(new ReadBuffers(reader));
    }
    channel.pipeline().addFirst(writeProgress).addLast(reader);
    reader.pause(false);
  }

  /** Ends the handshake of a client, whose frames then count against {@code requests}. */
  public void admitClient(ByteBudget requests) {
    listener.handshakeEnded(channel);
    RowNetwork.runOn(channel, () -> reader.admit(Frame.MAX_BYTES, openAccount(requests)));
  }

  /**
   * This connection's share of a budget, which closes it if it stalls on bytes that others need.
   */
  public ByteBudget.Account openAccount(ByteBudget budget) {
    return stalls.openAccount(budget);
  }

  /** Ends the handshake of a peer. Its frames are never held back: they carry acknowledgements. */
  public void admitPeer() {
    listener.handshakeEnded(channel);
    RowNetwork.runOn(
        channel,
        () -> {
          reader.admit(MAX_PEER_FRAME_BYTES, null);
          repeatWhileOpen(
              Link.HEARTBEAT_MILLIS, () -> send(Frame.of(Frame.PEER, 0, new byte[0]), () -> {}));
        });
  }

  public void pause(boolean pause) {
    RowNetwork.runOn(channel, () -> reader.pause(pause));
  }

  /** A frame to fill and send. Its memory is not zeroed. */
  public FrameBuffer allocate(int bytes) {
    return new FrameBuffer(channel.alloc().directBuffer(bytes, bytes).writerIndex(bytes), null);
  }

  /** Sends a frame, and then the {@code tail} that its header counts. {@code done} always runs. */
  public void send(FrameBuffer frame, byte[] tail, Runnable done) {
    if (tail.length == 0) {
      write(frame.pooled(), done);
    } else {
      write(Unpooled.wrappedBuffer(frame.pooled(), Unpooled.wrappedBuffer(tail)), done);
    }
  }

  public void send(ByteBuffer frame, Runnable done) {
    write(Unpooled.wrappedBuffer(frame), done);
  }

  public void sendAndClose(ByteBuffer frame) {
    send(frame, this::close);
  }

  public void close() {
    channel.close();
  }

  /**
   * Throws a {@code Refusal} if the port's {@link UserCheck} failed, unless a certificate vouches.
   */
  public void requireOwnUser() {
    if (otherUser && !certified()) {
      throw ErrorCode.DENIED.refusal(UserCheck.REFUSAL);
    }
  }

  /** Whether the other end showed a certificate that this node trusts. */
  public boolean certified() {
    SslHandler tls = channel.pipeline().get(SslHandler.class);
    try {
      return tls != null && tls.engine().getSession().getPeerCertificates().length > 0;
    } catch (SSLPeerUnverifiedException none) {
      return false;
    }
  }

  @Override
  public String toString() {
    return String.valueOf(channel.remoteAddress());
  }

  private void write(ByteBuf bytes, Runnable done) {
    if (channel.eventLoop().inEventLoop()) {
      channel.writeAndFlush(bytes).addListener(written -> done.run());
      return;
    }
    RowNetwork.runOn(
        channel,
        () -> write(bytes, done),
        () -> {
          bytes.release();
          done.run();
        });
  }

  private LongPredicate newLagCheck() {
    LongPredicate reads = reader.newLagCheck();
    LongPredicate writes = writeProgress.newLagCheck();
    return minBytes -> {
      // Each measures from its own last call, so both are always asked.
      boolean readsLag = reads.test(minBytes);
      return writes.test(minBytes) || readsLag;
    };
  }

  private void closeIfStalled(LongPredicate lagging) {
    if (lagging.test((long) MIN_BYTES_PER_SECOND * STALL_SECONDS)) {
      channel.close();
    }
  }

  private void repeatWhileOpen(int millis, Runnable task) {
    Future<?> timer =
        channel.eventLoop().scheduleWithFixedDelay(task, millis, millis, TimeUnit.MILLISECONDS);
    channel.closeFuture().addListener(closed -> timer.cancel(false));
  }
}
