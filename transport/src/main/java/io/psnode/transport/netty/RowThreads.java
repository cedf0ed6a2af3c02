package io.psnode.transport.netty;

import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.EventLoop;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.nio.channels.spi.SelectorProvider;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The threads of a {@link RowNetwork}. A socket goes to the one that has the fewest, and of those
 * to the one whose last socket is oldest. Netty's own round robin also advances with every task and
 * timer, so it could put all sockets on one thread.
 */
final class RowThreads extends MultiThreadIoEventLoopGroup {
  private record Reader(EventLoop thread, AtomicInteger sockets) {}

  private final List<Reader> readers = new ArrayList<>();

  RowThreads(int threads) {
    super(
        threads,
        new DefaultThreadFactory("psnode-rows", true),
        NioIoHandler.newFactory(SelectorProvider.provider(), PollingStrategy::new));
    forEach(thread -> readers.add(new Reader((EventLoop) thread, new AtomicInteger())));
  }

  @Override
  public ChannelFuture register(Channel channel) {
    Reader reader = choose();
    ChannelFuture registered = reader.thread().register(channel);
    channel.closeFuture().addListener(closed -> reader.sockets().decrementAndGet());
    return registered;
  }

  private synchronized Reader choose() {
    Reader reader = Collections.min(readers, Comparator.comparingInt(r -> r.sockets().get()));
    readers.remove(reader);
    readers.add(reader);
    reader.sockets().incrementAndGet();
    return reader;
  }
}
