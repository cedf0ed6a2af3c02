package io.psnode.transport.netty;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.handler.ssl.SslContext;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A bound row port. It bounds, in number and in time, the callers that have not yet said hello. */
public final class RowListener {
  public static final int MAX_HANDSHAKES = 2_048;
  public static final int HANDSHAKE_SECONDS = 10;

  private final Channel server;
  private final @Nullable UserCheck users;
  private volatile Consumer<AcceptedSocket> acceptor = socket -> {};
  private final Map<Channel, Future<?>> handshakeDeadlines = new LinkedHashMap<>();

  RowListener(
      ServerBootstrap bootstrap,
      InetSocketAddress address,
      @Nullable Supplier<SslContext> tls,
      Consumer<Channel> track,
      boolean checksUser)
      throws IOException {
    ChannelFuture bound =
        bootstrap
            .option(ChannelOption.AUTO_READ, false)
            .childOption(ChannelOption.AUTO_READ, false)
            .childHandler(
                new ChannelInitializer<Channel>() {
                  @Override
                  protected void initChannel(Channel channel) {
                    if (tls != null) {
                      channel.pipeline().addLast(tls.get().newHandler(channel.alloc()));
                    }
                    track.accept(channel);
                    accept(channel);
                  }
                })
            .bind(address)
            .awaitUninterruptibly();
    if (!bound.isSuccess()) {
      throw bound.cause() instanceof IOException failure ? failure : new IOException(bound.cause());
    }
    server = bound.channel();
    users = checksUser ? UserCheck.of(server) : null;
  }

  public int port() {
    return ((InetSocketAddress) server.localAddress()).getPort();
  }

  /** Starts accepting. Until now, callers have waited in the system's backlog. */
  public void start(Consumer<AcceptedSocket> onAccepted) {
    acceptor = onAccepted;
    server.config().setAutoRead(true);
  }

  /** Lets callers wait in the backlog again, until the next {@link #start}. */
  public void pause() {
    server.config().setAutoRead(false);
  }

  /** Returns once no further socket can be accepted, unless the listener's thread is stuck. */
  void close() {
    server.close().awaitUninterruptibly(2, TimeUnit.SECONDS);
  }

  private void accept(Channel channel) {
    synchronized (handshakeDeadlines) {
      if (handshakeDeadlines.size() >= MAX_HANDSHAKES) {
        // Close the oldest, so that connections which never send a handshake cannot keep others
        // out.
        Channel oldest = handshakeDeadlines.keySet().iterator().next();
        handshakeEnded(oldest);
        oldest.close();
      }
      handshakeDeadlines.put(
          channel,
          channel.eventLoop().schedule(() -> channel.close(), HANDSHAKE_SECONDS, TimeUnit.SECONDS));
    }
    channel.closeFuture().addListener(closed -> handshakeEnded(channel));
    if (users == null) {
      acceptor.accept(new AcceptedSocket(channel, this, false));
    } else {
      users
          .admits(channel)
          .whenComplete(
              (admitted, failure) ->
                  RowNetwork.runOn(channel, () -> userChecked(channel, admitted)));
    }
  }

  /** {@code admitted} is null if the lookup failed. A refusal is final, but a close is not. */
  private void userChecked(Channel channel, @Nullable Boolean admitted) {
    if (admitted == null) {
      channel.close();
    } else {
      acceptor.accept(new AcceptedSocket(channel, this, !admitted));
    }
  }

  void handshakeEnded(Channel channel) {
    synchronized (handshakeDeadlines) {
      Future<?> deadline = handshakeDeadlines.remove(channel);
      if (deadline != null) {
        deadline.cancel(false);
      }
    }
  }
}
