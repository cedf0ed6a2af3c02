package io.psnode.transport.netty;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundBuffer;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.util.function.LongPredicate;

/**
 * Measures how fast a socket takes what is written to it. It sits below TLS, which tells of a
 * frame's progress only at its end. Runs on the channel's thread only.
 */
final class WriteProgress extends ChannelOutboundHandlerAdapter {
  private final Channel channel;
  private long queuedBytes;

  WriteProgress(Channel channel) {
    this.channel = channel;
  }

  @Override
  public void write(ChannelHandlerContext context, Object bytes, ChannelPromise promise) {
    queuedBytes += ((ByteBuf) bytes).readableBytes();
    context.write(bytes, promise);
  }

  /**
   * Each call of the result says whether bytes have waited since the call before, and the reader
   * has taken fewer than so many.
   */
  LongPredicate newLagCheck() {
    return new LongPredicate() {
      private long queuedAtCheck;
      private long sentAtCheck;

      @Override
      public boolean test(long minBytes) {
        long sent = queuedBytes - unsentBytes();
        boolean lagging = sent < queuedAtCheck && sent - sentAtCheck < minBytes;
        queuedAtCheck = queuedBytes;
        sentAtCheck = sent;
        return lagging;
      }
    };
  }

  private long unsentBytes() {
    ChannelOutboundBuffer unsent = channel.unsafe().outboundBuffer();
    if (unsent == null) {
      return 0;
    }
    long[] total = {0};
    try {
      unsent.forEachFlushedMessage(
          bytes -> {
            total[0] += ((ByteBuf) bytes).readableBytes();
            return true;
          });
    } catch (Exception impossible) {
      throw new IllegalStateException(impossible);
    }
    return total[0];
  }
}
