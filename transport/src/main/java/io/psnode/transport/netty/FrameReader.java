package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.psnode.transport.Frame;
import java.util.ArrayDeque;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a connection's bytes into frames. It stops after the first frame until it is admitted, and
 * later while it is paused or the node's budget has no room for the next frame. Memory follows the
 * bytes that arrive, not the length that a header claims. Runs on the channel's thread only.
 */
final class FrameReader extends ChannelInboundHandlerAdapter {
  /** Frames this small skip the budget, so that heartbeats never queue behind bulk traffic. */
  private static final int UNBUDGETED_BYTES = 16 << 10;

  private final Channel channel;
  private final FrameSink sink;
  private final Runnable wake;
  private final ArrayDeque<ByteBuf> unread = new ArrayDeque<>();
  private final ByteBuf header = Unpooled.buffer(Frame.HEADER_BYTES, Frame.HEADER_BYTES);

  private int maxFrameBytes = Frame.MAX_HELLO_BYTES;
  private ByteBudget.@Nullable Account budget;
  private boolean admitted;
  private boolean awaitingAdmission;
  private boolean awaitingBudget;
  private boolean paused;
  private boolean ended;

  private @Nullable ByteBuf partial;
  private int partialLength;
  private int filledBytes;
  private int lastFrameBytes;
  private int longestFrameBytes;
  private long bytesRead;

  /** How often a frame has ended, or reading was paused or resumed. */
  private long breaks;

  FrameReader(Channel channel, FrameSink sink) {
    this.channel = channel;
    this.sink = sink;
    this.wake =
        () ->
            RowNetwork.runOn(
                channel,
                () -> {
                  awaitingBudget = false;
                  drain();
                });
  }

  void admit(int frameLimitBytes, ByteBudget.@Nullable Account requests) {
    maxFrameBytes = frameLimitBytes;
    budget = requests;
    admitted = true;
    awaitingAdmission = false;
    drain();
  }

  void pause(boolean pause) {
    paused = pause;
    breaks++;
    drain();
  }

  /**
   * Each call of the result says whether one frame has been incomplete since the call before, and
   * fewer than so many bytes have arrived in that time.
   */
  LongPredicate newLagCheck() {
    return new LongPredicate() {
      private long owedAtBreaks = -1;
      private long bytesAtCheck;

      @Override
      public boolean test(long minBytes) {
        boolean lagging = owedAtBreaks == breaks && bytesRead - bytesAtCheck < minBytes;
        owedAtBreaks = partial != null && !blocked() ? breaks : -1;
        bytesAtCheck = bytesRead;
        return lagging;
      }
    };
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object chunk) {
    ByteBuf frame = partial;
    if (frame != null && chunk == frame) {
      bytesRead += frame.writerIndex() - filledBytes;
      frame.release();
      deliverIfWhole(frame);
    } else {
      bytesRead += ((ByteBuf) chunk).readableBytes();
      unread.add((ByteBuf) chunk);
    }
    drain();
  }

  /** The unfinished frame, with room for more, if the socket's next bytes belong in it. */
  @Nullable ByteBuf frameToFill() {
    if (partial == null || !unread.isEmpty()) {
      return null;
    }
    filledBytes = partial.writerIndex();
    return partial.isWritable()
        ? partial
        : partial.capacity(Math.min(partialLength, 2 * filledBytes));
  }

  int lastFrameBytes() {
    return lastFrameBytes;
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }

  /** Frees what was read of frames that will never be whole. */
  void end() {
    ended = true;
    if (partial != null) {
      partial.release();
      partial = null;
      ByteBudget.Account taken = budgetFor(partialLength);
      if (taken != null) {
        taken.giveBack(partialLength);
      }
    }
    while (!unread.isEmpty()) {
      unread.remove().release();
    }
  }

  private boolean blocked() {
    return ended || paused || awaitingAdmission || awaitingBudget;
  }

  private void drain() {
    while (!blocked()) {
      ByteBuf chunk = unread.peek();
      if (partial == null && !header.isWritable()) {
        startFrame(chunk == null ? 0 : chunk.readableBytes());
      } else if (chunk == null) {
        break;
      } else if (!chunk.isReadable()) {
        unread.remove().release();
      } else if (partial != null) {
        partial.writeBytes(
            chunk, Math.min(chunk.readableBytes(), partialLength - partial.writerIndex()));
        deliverIfWhole(partial);
      } else if (!sliceWholeFrame(chunk)) {
        header.writeBytes(chunk, Math.min(chunk.readableBytes(), header.writableBytes()));
      }
    }
    if (ended) {
      end();
    }
    channel.config().setAutoRead(!blocked());
  }

  /** The usual case for small frames, which needs no copy. */
  private boolean sliceWholeFrame(ByteBuf chunk) {
    if (header.isReadable() || chunk.readableBytes() < Frame.HEADER_BYTES) {
      return false;
    }
    int length = chunk.getIntLE(chunk.readerIndex());
    if (length > chunk.readableBytes() || budgetFor(length) != null || fault(chunk) != null) {
      return false;
    }
    deliver(chunk.readRetainedSlice(length));
    return true;
  }

  private void startFrame(int bytesAtHand) {
    String fault = fault(header);
    if (fault != null) {
      ended = true;
      sink.malformed(fault);
      return;
    }
    int length = header.getIntLE(Frame.LENGTH_AT);
    ByteBudget.Account needed = budgetFor(length);
    if (needed != null && !needed.takeOrWait(length, wake)) {
      awaitingBudget = true;
      return;
    }
    int trustedBytes = Math.max(longestFrameBytes, Frame.HEADER_BYTES + bytesAtHand);
    partialLength = length;
    partial = channel.alloc().directBuffer((int) Math.min(length, 2L * trustedBytes), length);
    partial.writeBytes(header);
    header.clear();
    deliverIfWhole(partial);
  }

  private @Nullable String fault(ByteBuf start) {
    long length = start.getUnsignedIntLE(start.readerIndex() + Frame.LENGTH_AT);
    int version = start.getUnsignedByte(start.readerIndex() + Frame.VERSION_AT);
    if (version != Frame.VERSION) {
      return "not a frame of ps-node's protocol version "
          + Frame.VERSION
          + " (it says "
          + version
          + ")";
    }
    if (length < Frame.HEADER_BYTES || length > maxFrameBytes) {
      return "a frame of "
          + length
          + " bytes; the limits are "
          + Frame.HEADER_BYTES
          + " and "
          + maxFrameBytes;
    }
    return null;
  }

  private void deliverIfWhole(ByteBuf frame) {
    if (frame.writerIndex() == partialLength) {
      partial = null;
      breaks++;
      longestFrameBytes = Math.max(longestFrameBytes, partialLength);
      deliver(frame);
    }
  }

  private void deliver(ByteBuf frame) {
    awaitingAdmission = !admitted;
    lastFrameBytes = frame.readableBytes();
    sink.frame(new FrameBuffer(frame, budgetFor(frame.readableBytes())));
  }

  private ByteBudget.@Nullable Account budgetFor(int length) {
    return length > UNBUDGETED_BYTES ? budget : null;
  }
}
