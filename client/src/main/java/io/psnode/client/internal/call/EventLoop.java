package io.psnode.client.internal.call;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.HostPort;
import io.psnode.api.internal.Refusal;
import io.psnode.client.internal.connection.ClientLog;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.client.internal.connection.Dialer;
import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.NodeRegistry;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.transport.MalformedFrameException;
import java.io.IOException;
import java.nio.channels.SelectionKey;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs all calls of one client: sends their requests, reads the replies, and checks deadlines. It
 * has no thread of its own, because waking one costs as much as a small pull. A caller writes its
 * own request; then it runs the loop until its answer is in, unless another thread already does. A
 * background thread runs it while only asynchronous calls are open. One lock guards everything, and
 * is free while the loop waits for the sockets.
 */
public final class EventLoop {
  private static final long TICK_MILLIS = 20;
  private static final long TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(TICK_MILLIS);

  public final ClientThreads threads = new ClientThreads();
  public final NodeRegistry nodes;

  private final Dialer dialer;
  private final SocketSelector sockets = new SocketSelector();
  private final ReentrantLock lock = new ReentrantLock();
  private final AsyncLimiter asyncLimiter = new AsyncLimiter(lock.newCondition());
  private final Set<Call<?>> open = new LinkedHashSet<>();
  private boolean running;
  private boolean backgroundScheduled;
  private long tickedNanos = System.nanoTime();
  private boolean closed;

  public EventLoop(ClientSettings settings, @Nullable String clusterId) {
    dialer = new Dialer(settings);
    nodes = new NodeRegistry(HostPort.parseList(settings.seeds()), clusterId, this::dial);
  }

  public static PsException closedError(Outcome outcome) {
    return new PsException.Closed("the client is closed", outcome);
  }

  /** Runs a call to its end. */
  public <T> T run(Call<T> call) {
    lock.lock();
    try {
      start(call);
      while (!call.isDone() && !Thread.currentThread().isInterrupted()) {
        if (running) {
          follow(call);
        } else {
          sockets.sent(call.weightBytes());
          runWhile(() -> !call.isDone() && !Thread.currentThread().isInterrupted());
        }
      }
      if (!call.isDone()) {
        abandon(call);
      }
      return call.resultOrThrow();
    } finally {
      if (!call.isDone()) {
        call.fail(new PsException("the client failed", call.outcome()));
      }
      handOver();
      lock.unlock();
    }
  }

  private static void abandon(Call<?> call) {
    String awaited = call.awaited(System.nanoTime());
    call.fail(new PsException("interrupted while waiting for " + awaited, call.outcome()));
  }

  @SuppressWarnings("WaitNotInLoop") // The loop is in run.
  private void follow(Call<?> call) {
    Condition turn = lock.newCondition();
    call.waiter = turn;
    try {
      turn.await();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      call.waiter = null;
    }
  }

  /** Starts a call, once there is room for it. */
  public <T> CompletableFuture<T> submit(Call<T> call) {
    CompletableFuture<T> future = new CompletableFuture<>();
    lock.lock();
    try {
      asyncLimiter.awaitRoomFor(call);
      requireOpen();
      asyncLimiter.enter(call);
      call.future = future;
      start(call);
      return future;
    } finally {
      handOver();
      lock.unlock();
    }
  }

  /** Runs something that needs the lock. */
  public void locked(Runnable action) {
    lock.lock();
    try {
      action.run();
    } finally {
      lock.unlock();
    }
  }

  private void requireOpen() {
    if (closed) {
      throw closedError(Outcome.NOT_APPLIED);
    }
  }

  private void start(Call<?> call) {
    requireOpen();
    if (call.isDone() || Thread.currentThread().isInterrupted()) {
      call.fail(new PsException("interrupted before sending", Outcome.NOT_APPLIED));
      return;
    }
    long now = System.nanoTime();
    open.add(call);
    if (!running && now - tickedNanos > 2 * TICK_NANOS) {
      // The loop has been idle, so a socket may have closed unnoticed. Find out first: a write sent
      // into a closed socket would have an unknown outcome.
      sockets.poll();
      handleReady(now);
    }
    if (!call.isDone()) {
      call.advance(now);
    }
    settle(now);
  }

  /** Called by a call that has just succeeded or failed. */
  void ended(Call<?> call) {
    open.remove(call);
    call.release();
    if (call.waiter != null) {
      call.waiter.signal();
    } else if (call.future != null) {
      asyncLimiter.leave(call);
      threads.callbacks.execute(call::completeFuture);
    }
  }

  /**
   * Makes sure that some thread runs the loop while calls are open: a waiting caller if there is
   * one, or else a background thread.
   */
  private void handOver() {
    if (running || open.isEmpty()) {
      return;
    }
    for (Call<?> call : open) {
      if (call.waiter != null) {
        call.waiter.signal();
        return;
      }
    }
    if (!backgroundScheduled) {
      backgroundScheduled = true;
      threads.io.execute(this::runInBackground);
    }
  }

  private void runInBackground() {
    lock.lock();
    try {
      backgroundScheduled = false;
      if (!running) {
        runWhile(() -> !open.isEmpty());
      }
    } catch (RuntimeException | Error e) {
      for (Call<?> call : List.copyOf(open)) {
        call.fail(new PsException("the client failed: " + e, call.outcome()));
      }
      throw e;
    } finally {
      lock.unlock();
    }
  }

  private void runWhile(BooleanSupplier needed) {
    running = true;
    try {
      while (needed.getAsBoolean()) {
        lock.unlock();
        try {
          sockets.await(TICK_MILLIS);
        } finally {
          lock.lock();
        }
        long now = System.nanoTime();
        handleReady(now);
        if (now - tickedNanos >= TICK_NANOS) {
          tick(now);
        }
        settle(now);
      }
    } finally {
      running = false;
    }
  }

  private void handleReady(long now) {
    List<SelectionKey> ready = sockets.ready;
    for (int i = 0; i < ready.size(); i++) {
      SelectionKey key = ready.get(i);
      NodeConnection connection = (NodeConnection) key.attachment();
      try {
        if (key.isValid() && key.isReadable()) {
          connection.receive(now);
        }
        if (key.isValid() && key.isWritable()) {
          connection.writable(now);
        }
      } catch (IOException | MalformedFrameException | Refusal | PsException e) {
        nodes.broken(connection, e, now);
      }
    }
  }

  private void tick(long now) {
    tickedNanos = now;
    boolean slow = false;
    for (Call<?> call : List.copyOf(open)) {
      slow |= now - call.deadline.startNanos() > NodeRegistry.SLOW_NANOS;
      if (call.deadline.remainingNanos(now) <= 0) {
        call.fail(
            new PsException.Timeout(call.deadline.expired(call.awaited(now)), call.outcome()));
      }
    }
    if (!closed) {
      nodes.watch(now, slow);
      advanceAll(now);
    }
  }

  private void advanceAll(long now) {
    String denial = nodes.denial();
    for (Call<?> call : List.copyOf(open)) {
      if (denial != null && nodes.deniedSince(call.deadline.startNanos())) {
        call.fail(new PsException.Denied(denial, call.outcome()));
      } else if (!call.isDone()) {
        call.advance(now);
      }
    }
  }

  /** Lets calls react to what has changed, and writes what they have queued. */
  private void settle(long now) {
    if (closed) {
      return;
    }
    if (nodes.takeChanged()) {
      advanceAll(now);
    }
    nodes.listenIfWanted(now);
    List<RemoteNode> all = nodes.all();
    for (int i = 0; i < all.size(); i++) {
      NodeConnection connection = all.get(i).connection;
      if (connection != null) {
        try {
          connection.send();
        } catch (IOException e) {
          nodes.broken(connection, e, now);
        }
      }
    }
  }

  private void dial(RemoteNode node, @Nullable String clusterId) {
    threads.io.execute(
        () -> {
          try {
            adopt(node, dialer.dial(node.address, clusterId));
          } catch (IOException | RuntimeException e) {
            locked(() -> nodes.dialFailed(node, e, System.nanoTime()));
          }
          sockets.selector.wakeup();
        });
  }

  private void adopt(RemoteNode node, Dialer.Established established) throws IOException {
    lock.lock();
    try {
      requireOpen();
      long now = System.nanoTime();
      nodes.dialled(node, established, sockets.selector, now);
      // Send the connection's first layout request now. If no call is open, nothing else would, and
      // the node would later seem not to have answered it.
      settle(now);
    } catch (IOException | RuntimeException e) {
      established.wire().close();
      throw e;
    } finally {
      lock.unlock();
    }
  }

  /** Gives asynchronous pulls and writes a few seconds to end. */
  public void drain() {
    locked(asyncLimiter::drain);
  }

  public void close() {
    lock.lock();
    try {
      closed = true;
      for (Call<?> call : List.copyOf(open)) {
        call.fail(closedError(call.outcome()));
      }
      for (RemoteNode node : nodes.all()) {
        if (node.connection != null) {
          node.connection.close();
        }
      }
      sockets.selector.close();
    } catch (IOException e) {
      ClientLog.warn("Cannot close the client's selector: " + e);
    } finally {
      threads.close();
      lock.unlock();
    }
  }
}
