package io.psnode.transport.netty;

import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelInitializer;
import io.netty.handler.flush.FlushConsolidationHandler;
import io.netty.handler.ssl.SslContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.Handshake.Welcome;
import io.psnode.transport.Json;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The handshake of one outgoing connection. It ends in a {@link Link} or in a failure. */
final class OutgoingHandshake extends ChannelInitializer<Channel> {
  private final HostPort to;
  private final Hello hello;
  private final @Nullable SslContext tls;
  private final CompletableFuture<Link> result;

  OutgoingHandshake(
      HostPort to, Hello hello, @Nullable SslContext tls, CompletableFuture<Link> result) {
    this.to = to;
    this.hello = hello;
    this.tls = tls;
    this.result = result;
  }

  @Override
  protected void initChannel(Channel channel) {
    if (tls != null) {
      channel.pipeline().addLast(tls.newHandler(channel.alloc(), to.host(), to.port()));
    }
    Greeting greeting = new Greeting(channel);
    FrameReader reader = new FrameReader(channel, greeting);
    // Shards send one message each; this turns a request's worth of them into one system call.
    channel.pipeline().addLast(new FlushConsolidationHandler(256, true), greeting, reader);
    channel.closeFuture().addListener(closed -> reader.end());
    greeting.reader = reader;
    result.whenComplete(
        (link, failure) -> {
          if (failure != null) {
            channel.close();
          }
        });
  }

  private final class Greeting extends ChannelInboundHandlerAdapter implements FrameSink {
    private final Channel channel;
    private @Nullable FrameReader reader;
    private @Nullable Link link;

    Greeting(Channel channel) {
      this.channel = channel;
    }

    @Override
    public void channelActive(ChannelHandlerContext context) {
      context.writeAndFlush(
          Unpooled.wrappedBuffer(Frame.of(Frame.HELLO, 1, Json.write(hello)).array()));
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
      closed();
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      result.completeExceptionally(cause);
      context.close();
    }

    @Override
    public void frame(FrameBuffer frame) {
      try {
        int type = Frame.type(frame.bytes());
        if (type == Frame.RESULT && reader != null) {
          Welcome welcome = Json.read(Welcome.class, Frame.json(frame.bytes()));
          // Reading goes on, since that is how a closed socket is noticed.
          FrameReader admitted = reader;
          channel.eventLoop().execute(() -> admitted.admit(Frame.MAX_HELLO_BYTES, null));
          link = new Link(channel, welcome);
          result.complete(link);
        } else if (type == Frame.ERROR) {
          Calls.Failure failure = Json.read(Calls.Failure.class, Frame.json(frame.bytes()));
          result.completeExceptionally(
              ErrorCode.ofWireName(failure.code()).refusal(failure.message()));
        } else if (type == Frame.PEER && link != null) {
          link.heartbeatArrived();
        } else {
          malformed("a frame of type " + type);
        }
      } catch (Refusal unreadable) {
        malformed(unreadable.getMessage());
      } finally {
        frame.release();
      }
    }

    @Override
    public void malformed(String reason) {
      result.completeExceptionally(new IOException("its answer is garbage: " + reason));
      channel.close();
    }

    @Override
    public void closed() {
      result.completeExceptionally(new IOException("it closed the connection without answering"));
    }
  }
}
