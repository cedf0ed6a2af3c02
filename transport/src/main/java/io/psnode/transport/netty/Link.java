package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.handler.timeout.ReadTimeoutHandler;
import io.netty.util.concurrent.EventExecutor;
import io.netty.util.internal.ThreadExecutorMap;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake.Welcome;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An outgoing connection whose handshake is over. {@link RowNetwork#dial} gives only a future until
 * then, so nothing can be sent too early. Thread-safe.
 */
public final class Link implements AutoCloseable {
  /**
   * Whoever accepts a peer sends it an empty PEER frame this often. Nothing else travels in that
   * direction, so a heartbeat never waits behind rows.
   */
  static final int HEARTBEAT_MILLIS = 250;

  private static final int SILENCE_SECONDS = 5;

  private final Channel channel;
  private final Welcome welcome;
  private final Queue<ByteBuf> unsent = new ArrayDeque<>();
  private final AtomicBoolean heard = new AtomicBoolean(true);
  private final Runnable flush = this::flushOrClose;

  Link(Channel channel, Welcome welcome) {
    this.channel = channel;
    this.welcome = welcome;
  }

  public Welcome welcome() {
    return welcome;
  }

  void heartbeatArrived() {
    heard.set(true);
  }

  /** Whether the other end has been heard since this was last asked. */
  public boolean takeHeartbeat() {
    return heard.getAndSet(false);
  }

  /** Sends a PEER frame, whose body {@code fill} writes. A closed link drops it. */
  public void send(int bodyBytes, Consumer<ByteBuffer> fill) {
    int length = Frame.HEADER_BYTES + bodyBytes;
    ByteBuf pooled = channel.alloc().directBuffer(length, length).writerIndex(length);
    ByteBuffer frame = new FrameBuffer(pooled, null).bytes();
    Frame.putHeader(frame, length, Frame.PEER, 0);
    fill.accept(frame.position(Frame.HEADER_BYTES));
    boolean first;
    synchronized (unsent) {
      first = unsent.isEmpty();
      unsent.add(pooled);
    }
    if (first) {
      // Flush after the thread's queued tasks, so that the frames which other shards are about to
      // send share one system call.
      EventExecutor current = ThreadExecutorMap.currentExecutor();
      flushOn(current == null ? channel.eventLoop() : current);
    }
  }

  /**
   * Closes the link if a flush fails. Only a frame that finds the queue empty schedules a flush, so
   * frames left in the queue would stop the link from ever sending again.
   */
  private void flushOrClose() {
    try {
      flush();
    } catch (RuntimeException | Error failure) {
      close();
      dropUnsent();
      throw failure;
    }
  }

  private void flush() {
    if (!channel.eventLoop().inEventLoop()) {
      flushOn(channel.eventLoop());
      return;
    }
    for (ByteBuf frame = takeUnsent(); frame != null; frame = takeUnsent()) {
      channel.write(frame);
    }
    channel.flush();
  }

  private void flushOn(EventExecutor thread) {
    try {
      thread.execute(flush);
    } catch (RejectedExecutionException networkClosed) {
      dropUnsent();
    }
  }

  private void dropUnsent() {
    for (ByteBuf frame = takeUnsent(); frame != null; frame = takeUnsent()) {
      frame.release();
    }
  }

  private @Nullable ByteBuf takeUnsent() {
    synchronized (unsent) {
      return unsent.poll();
    }
  }

  /**
   * Closes the link when the peer's heartbeats stop. A connection that a NAT or firewall has
   * forgotten would otherwise take writes, and deliver none, for many minutes.
   */
  public void closeWhenSilent() {
    RowNetwork.runOn(
        channel, () -> channel.pipeline().addFirst(new ReadTimeoutHandler(SILENCE_SECONDS)));
  }

  /** Runs {@code action} once, also if the link has closed already. */
  public void whenClosed(Runnable action) {
    RowNetwork.runOn(
        channel, () -> channel.closeFuture().addListener(closed -> action.run()), action);
  }

  @Override
  public void close() {
    channel.close();
  }
}
