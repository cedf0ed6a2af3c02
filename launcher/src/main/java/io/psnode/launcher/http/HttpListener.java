package io.psnode.launcher.http;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.psnode.actors.settings.Tls;
import io.psnode.transport.netty.UserCheck;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An HTTP server on one thread, which knows no routes. A connection is either busy, while an answer
 * is being worked out for it, or idle, while the next move is the caller's. Idle ones are bounded
 * in time and in number, and the oldest gives way to a new one, so none can keep a probe out.
 */
final class HttpListener implements AutoCloseable {
  static final int MAX_IDLE = 256;

  private static final Logger LOG = LoggerFactory.getLogger(HttpListener.class);
  private static final int FIRST_REQUEST_SECONDS = 10;
  private static final int KEEP_ALIVE_SECONDS = 60;
  private static final int MAX_LINE_BYTES = 4 << 10;
  private static final int MAX_HEADER_BYTES = 32 << 10;
  private static final int MAX_BODY_BYTES = 256 << 10;
  private static final int MAX_PIPELINED = 16;

  private final EventLoopGroup thread =
      new MultiThreadIoEventLoopGroup(
          1, new DefaultThreadFactory("ps-node-http", true), NioIoHandler.newFactory());

  /** The idle connections, oldest first, each with its deadline. Only the thread touches it. */
  private final Map<Channel, Future<?>> idle = new LinkedHashMap<>();

  private final Channel server;
  private final @Nullable UserCheck users;
  private volatile Function<Request, CompletableFuture<Response>> handler =
      request -> CompletableFuture.completedFuture(Response.text(503, "starting"));

  /** Callers wait in the system's backlog until {@link #serve}. */
  HttpListener(InetSocketAddress address, @Nullable Tls tls, boolean checksUser)
      throws IOException {
    ChannelFuture bound =
        new ServerBootstrap()
            .group(thread)
            .channel(NioServerSocketChannel.class)
            .option(ChannelOption.AUTO_READ, false)
            .childHandler(
                new ChannelInitializer<Channel>() {
                  @Override
                  protected void initChannel(Channel channel) {
                    accept(channel, tls);
                  }
                })
            .bind(address)
            .awaitUninterruptibly();
    server = bound.channel();
    if (!bound.isSuccess()) {
      thread.shutdownGracefully(0, 2, TimeUnit.SECONDS);
      throw bound.cause() instanceof IOException failure ? failure : new IOException(bound.cause());
    }
    users = checksUser ? UserCheck.of(server) : null;
  }

  /** {@code routes} is called on the server's thread, so it must not block. */
  void serve(Function<Request, CompletableFuture<Response>> routes) {
    handler = routes;
    server.config().setAutoRead(true);
  }

  int port() {
    return ((InetSocketAddress) server.localAddress()).getPort();
  }

  private void accept(Channel channel, @Nullable Tls tls) {
    if (tls != null) {
      channel.pipeline().addLast(tls.accepting().newHandler(channel.alloc()));
    }
    channel
        .pipeline()
        .addLast(
            new HttpServerCodec(MAX_LINE_BYTES, MAX_HEADER_BYTES, MAX_BODY_BYTES),
            new HttpObjectAggregator(MAX_BODY_BYTES),
            new Exchanges());
    markIdle(channel, FIRST_REQUEST_SECONDS);
    channel.closeFuture().addListener(closed -> forget(channel));
  }

  private void markIdle(Channel channel, int seconds) {
    forget(channel);
    if (idle.size() >= MAX_IDLE) {
      Channel oldest = idle.keySet().iterator().next();
      forget(oldest);
      oldest.close();
    }
    idle.put(
        channel, channel.eventLoop().schedule(() -> channel.close(), seconds, TimeUnit.SECONDS));
  }

  private void forget(Channel channel) {
    Future<?> deadline = idle.remove(channel);
    if (deadline != null) {
      deadline.cancel(false);
    }
  }

  /** One connection's requests, answered one after another. */
  private final class Exchanges extends SimpleChannelInboundHandler<FullHttpRequest> {
    private CompletableFuture<Void> lastSent = CompletableFuture.completedFuture(null);
    private @Nullable CompletableFuture<Boolean> ownUser;
    private int open;

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest message) {
      Channel channel = context.channel();
      if (++open > MAX_PIPELINED) {
        channel.close();
        return;
      }
      Request request = decode(message);
      boolean keepAlive = request != null && HttpUtil.isKeepAlive(message);
      HttpVersion version = request == null ? HttpVersion.HTTP_1_1 : message.protocolVersion();
      lastSent =
          lastSent
              .thenCompose(sent -> answer(channel, request))
              .thenComposeAsync(
                  response -> send(channel, encode(response, version, keepAlive)), onThread());
    }

    private CompletableFuture<Response> answer(Channel channel, @Nullable Request request) {
      forget(channel);
      if (request == null) {
        return CompletableFuture.completedFuture(Response.text(400, "malformed request"));
      }
      return admits(channel, request)
          .thenCompose(
              admitted ->
                  admitted
                      ? handler.apply(request)
                      : CompletableFuture.completedFuture(Response.text(403, UserCheck.REFUSAL)))
          .exceptionally(
              bug -> {
                LOG.warn("Cannot answer {} {}", request.method(), request.path(), bug);
                return Response.text(500, "failed; see the node's log");
              });
    }

    /** The caller is looked up once, and not at all for a probe or a scrape. */
    private CompletableFuture<Boolean> admits(Channel channel, Request request) {
      if (users == null || HttpAccess.isForAnyUser(request)) {
        return CompletableFuture.completedFuture(true);
      }
      if (ownUser == null) {
        ownUser = users.admits(channel).thenApplyAsync(Function.identity(), onThread());
      }
      return ownUser;
    }

    private CompletableFuture<Void> send(Channel channel, FullHttpResponse response) {
      boolean keepAlive = HttpUtil.isKeepAlive(response);
      if (channel.isActive()) {
        markIdle(channel, KEEP_ALIVE_SECONDS);
      }
      CompletableFuture<Void> sent = new CompletableFuture<>();
      channel
          .writeAndFlush(response)
          .addListener(
              written -> {
                open--;
                if (written.isSuccess() && keepAlive) {
                  sent.complete(null);
                } else {
                  channel.close();
                }
              });
      return sent;
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      LOG.debug("Closing the HTTP connection of {}", context.channel().remoteAddress(), cause);
      context.close();
    }
  }

  private Executor onThread() {
    return task -> {
      try {
        thread.execute(task);
      } catch (RejectedExecutionException closed) {
        // The connection has ended with the thread.
      }
    };
  }

  /** Null if it is malformed. */
  private static @Nullable Request decode(FullHttpRequest message) {
    try {
      QueryStringDecoder target = new QueryStringDecoder(message.uri());
      return message.decoderResult().isFailure()
          ? null
          : new Request(
              message.method().name(),
              target.path(),
              target.parameters(),
              message.headers(),
              ByteBufUtil.getBytes(message.content()));
    } catch (IllegalArgumentException badEscape) {
      return null;
    }
  }

  /** The codec leaves the body out of an answer to HEAD. */
  private static FullHttpResponse encode(
      Response response, HttpVersion version, boolean keepAlive) {
    FullHttpResponse message =
        new DefaultFullHttpResponse(
            version,
            HttpResponseStatus.valueOf(response.code()),
            Unpooled.wrappedBuffer(response.body()));
    message
        .headers()
        .set("Content-Type", response.type())
        .set("Content-Length", response.body().length)
        .set("X-Content-Type-Options", "nosniff")
        .set("Cache-Control", "no-store")
        .set("Content-Security-Policy", Dashboard.CONTENT_POLICY);
    response.headers().forEach(message.headers()::set);
    HttpUtil.setKeepAlive(message, keepAlive);
    return message;
  }

  @Override
  public void close() {
    if (!thread.isShuttingDown()) {
      server.close().awaitUninterruptibly(2, TimeUnit.SECONDS);
      thread.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly(5, TimeUnit.SECONDS);
    }
  }
}
