package io.psnode.transport.netty;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.EventExecutor;
import io.netty.util.concurrent.FastThreadLocal;
import io.netty.util.internal.ThreadExecutorMap;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Frame;
import io.psnode.transport.Handshake.Hello;
import io.psnode.transport.TokenRules;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.function.Supplier;
import javax.net.ssl.SSLEngine;
import org.jspecify.annotations.Nullable;

/** One node's row plane: a fixed set of threads, its listener, and the links that it dials. */
public final class RowNetwork implements AutoCloseable {
  private static final int MAX_READ_BYTES = 256 << 10;

  private static final FastThreadLocal<@Nullable WorkStealingQueue> SHARED =
      new FastThreadLocal<>();

  private static final PooledByteBufAllocator BUFFERS =
      new PooledByteBufAllocator(
          true,
          PooledByteBufAllocator.defaultNumHeapArena(),
          PooledByteBufAllocator.defaultNumDirectArena(),
          PooledByteBufAllocator.defaultPageSize(),
          PooledByteBufAllocator.defaultMaxOrder(),
          PooledByteBufAllocator.defaultSmallCacheSize(),
          PooledByteBufAllocator.defaultNormalCacheSize(),
          PooledByteBufAllocator.defaultUseCacheForAllThreads(),
          PooledByteBufAllocator.isDirectMemoryCacheAlignmentSupported() ? Frame.ALIGNMENT : 0);

  private final EventLoopGroup loops;
  private final Map<EventExecutor, WorkStealingQueue> backlogs = new HashMap<>();
  private final ExecutorService resolver =
      Executors.newCachedThreadPool(new DefaultThreadFactory("psnode-resolver", true));
  private final @Nullable Supplier<SslContext> accepting;
  private final @Nullable Supplier<SslContext> dialling;
  private final boolean insecure;
  private final List<RowListener> listeners = new CopyOnWriteArrayList<>();
  private final Set<Channel> tlsChannels = ConcurrentHashMap.newKeySet();
  private boolean closing;

  public RowNetwork(
      int threads,
      @Nullable Supplier<SslContext> accepting,
      @Nullable Supplier<SslContext> dialling) {
    this(threads, accepting, dialling, false);
  }

  /**
   * Each new connection asks for its TLS context, since certificates are renewed.
   *
   * @param insecure whether a token may leave this machine without TLS
   */
  public RowNetwork(
      int threads,
      @Nullable Supplier<SslContext> accepting,
      @Nullable Supplier<SslContext> dialling,
      boolean insecure) {
    this.insecure = insecure;
    this.loops = new RowThreads(threads);
    loops.forEach(thread -> backlogs.put(thread, new WorkStealingQueue(thread)));
    this.accepting = accepting;
    this.dialling = dialling;
  }

  public RowListener bind(String host, int port) throws IOException {
    return bind(host, port, false);
  }

  /**
   * With {@code checksUser}, {@link Connection#requireOwnUser} refuses the machine's other users.
   */
  public RowListener bind(String host, int port, boolean checksUser) throws IOException {
    ServerBootstrap bootstrap =
        new ServerBootstrap()
            .group(loops)
            .channel(NioServerSocketChannel.class)
            .childOption(ChannelOption.ALLOCATOR, BUFFERS)
            .childOption(ChannelOption.SO_KEEPALIVE, true)
            .childOption(
                ChannelOption.RECVBUF_ALLOCATOR,
                new AdaptiveRecvByteBufAllocator(512, 2048, MAX_READ_BYTES));
    RowListener listener =
        new RowListener(
            bootstrap,
            new InetSocketAddress(InetAddress.getByName(host), port),
            accepting,
            this::track,
            checksUser);
    listeners.add(listener);
    return listener;
  }

  /** Fails with a {@code Refusal} if the other end says no, and otherwise with why it did not. */
  public CompletableFuture<Link> dial(HostPort to, Hello hello, Duration timeout) {
    CompletableFuture<Link> result = new CompletableFuture<>();
    try {
      var deadline =
          loops.schedule(
              () ->
                  result.completeExceptionally(
                      new IOException("no answer within " + timeout.toMillis() + " ms")),
              timeout.toMillis(),
              TimeUnit.MILLISECONDS);
      result.whenComplete((link, failure) -> deadline.cancel(false));
      // A slow name server must not stall the threads that serve rows.
      resolver.execute(() -> resolveAndConnect(to, hello, result));
    } catch (RejectedExecutionException closed) {
      result.completeExceptionally(shuttingDown());
    }
    return result;
  }

  private static IOException shuttingDown() {
    return new IOException("this node is shutting down");
  }

  private void resolveAndConnect(HostPort to, Hello hello, CompletableFuture<Link> result) {
    try {
      InetAddress address = InetAddress.getByName(to.host());
      if (!insecure && TokenRules.exposesToken(hello, dialling != null, address)) {
        result.completeExceptionally(
            new IOException(
                "not dialled, since the token would leave this machine in the clear. Give the"
                    + " --tls- flags, or --insecure on a network that you trust"));
      } else if (!connectUnlessClosing(address, to, hello, result)) {
        result.completeExceptionally(shuttingDown());
      }
    } catch (UnknownHostException unknown) {
      result.completeExceptionally(unknown);
    }
  }

  /** Does not block. The lock keeps the threads running until the new socket is handed to one. */
  private synchronized boolean connectUnlessClosing(
      InetAddress address, HostPort to, Hello hello, CompletableFuture<Link> result) {
    if (closing) {
      return false;
    }
    new Bootstrap()
        .group(loops)
        .channel(NioSocketChannel.class)
        .option(ChannelOption.ALLOCATOR, BUFFERS)
        .handler(new OutgoingHandshake(to, hello, dialling == null ? null : dialling.get(), result))
        .connect(address, to.port())
        .addListener(
            (ChannelFuture connected) -> {
              if (connected.isSuccess()) {
                track(connected.channel());
              } else {
                result.completeExceptionally(connected.cause());
              }
            });
    return true;
  }

  private void track(Channel channel) {
    if (channel.pipeline().get(SslHandler.class) != null) {
      tlsChannels.add(channel);
      channel.closeFuture().addListener(closed -> tlsChannels.remove(channel));
    }
  }

  /** Asks about each TLS connection, accepted or dialled, on the calling thread. */
  public void closeTlsLinksIf(Predicate<SSLEngine> unwanted) {
    for (Channel channel : tlsChannels) {
      SslHandler tls = channel.pipeline().get(SslHandler.class);
      if (tls != null && unwanted.test(tls.engine())) {
        runOn(channel, channel::close);
      }
    }
  }

  /**
   * Runs a task on the calling thread, after its current one, if that is one of this network's
   * threads; otherwise on any of them. Work that starts from a socket thus wakes no other thread.
   */
  public void execute(Runnable task) {
    WorkStealingQueue shared = SHARED.get();
    EventExecutor thread = ThreadExecutorMap.currentExecutor();
    if (shared != null) {
      shared.add(task);
    } else {
      (thread != null && loops.equals(thread.parent()) ? thread : loops).execute(task);
    }
  }

  /**
   * Like {@link #execute}, but the thread reads its sockets first. A closed network drops the task.
   */
  public void executeAfterReading(Runnable task) {
    try {
      // Netty takes up the timers that are due only after it has served its sockets.
      execute(() -> ThreadExecutorMap.currentExecutor().schedule(task, 0, TimeUnit.NANOSECONDS));
    } catch (RejectedExecutionException closed) {
      // The node is stopping.
    }
  }

  /** Tells the calling thread that another small request may be close behind the one it serves. */
  public void smallRequestPassed() {
    PollingStrategy.smallRequestPassed();
  }

  /**
   * Runs {@code work} at once, and shares the tasks that it starts between the calling thread and
   * up to so many others.
   */
  public void share(int helpers, Runnable work) {
    EventExecutor thread = ThreadExecutorMap.currentExecutor();
    WorkStealingQueue backlog = thread == null ? null : backlogs.get(thread);
    SHARED.set(backlog);
    try {
      work.run();
    } finally {
      SHARED.set(null);
    }
    for (int asked = 0; backlog != null && asked < Math.min(helpers, backlogs.size() - 1); ) {
      EventExecutor helper = loops.next();
      if (!helper.equals(thread)) {
        asked++;
        backlog.askForHelp(helper);
      }
    }
  }

  static void runOn(Channel channel, Runnable task) {
    runOn(channel, task, () -> {});
  }

  /**
   * Runs {@code task} on the channel's thread. If that thread has ended, the channel is closed, and
   * {@code otherwise} runs at once on the caller's.
   *
   * <p>Add listeners to a channel's futures only from its own thread. Netty hands a listener to
   * that thread, and if it ends meanwhile, drops the listener and logs an error.
   */
  static void runOn(Channel channel, Runnable task, Runnable otherwise) {
    try {
      channel.eventLoop().execute(task);
    } catch (RejectedExecutionException threadEnded) {
      otherwise.run();
    }
  }

  /** A socket that was just accepted or dialled may still be queued for its thread. */
  private static void awaitQueuedTasks(EventExecutor thread) {
    try {
      if (!thread.inEventLoop()) {
        thread.submit(() -> {}).awaitUninterruptibly(1, TimeUnit.SECONDS);
      }
    } catch (RejectedExecutionException closedBefore) {
      // An ended thread has nothing queued.
    }
  }

  /** Whether {@link #close} has begun, after which a failed dial says nothing of the other end. */
  public synchronized boolean isClosing() {
    return closing;
  }

  /** Closes every socket at once. */
  @Override
  public void close() {
    // Dialling and accepting end first: Netty logs an error for a socket whose thread has ended.
    synchronized (this) {
      closing = true;
    }
    resolver.shutdownNow();
    listeners.forEach(RowListener::close);
    loops.forEach(RowNetwork::awaitQueuedTasks);
    loops.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly(5, TimeUnit.SECONDS);
  }
}
