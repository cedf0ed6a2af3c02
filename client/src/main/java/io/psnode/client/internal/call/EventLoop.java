package io.psnode.client.internal.call;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.HostPort;
import io.psnode.client.internal.connection.ClientLog;
import io.psnode.client.internal.connection.ClientSettings;
import io.psnode.client.internal.connection.Dialer;
import io.psnode.client.internal.connection.NodeConnection;
import io.psnode.client.internal.connection.RemoteNode;
import io.psnode.client.internal.connection.SelectedSocket;
import java.io.IOException;
import java.nio.channels.SelectionKey;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Drives the {@link CallScheduler} with real sockets and a real clock. It has no thread of its own,
 * because waking one costs as much as a small pull. A caller writes its own request; then it runs
 * the loop until its answer is in, unless another thread already does. A background thread runs it
 * while only asynchronous calls are open. One lock guards everything, and is free while the loop
 * waits for the sockets.
 */
public final class EventLoop extends CallScheduler {
  private static final long TICK_MILLIS = 20;
  private static final long TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(TICK_MILLIS);

  public final ClientThreads threads = new ClientThreads();

  private final Dialer dialer;
  private final SocketSelector sockets = new SocketSelector();
  private final ReentrantLock lock = new ReentrantLock();
  private final AsyncLimiter asyncLimiter = new AsyncLimiter(lock.newCondition());
  private boolean running;
  private boolean backgroundScheduled;
  private long tickedNanos = System.nanoTime();
  private boolean closing;
  private boolean closed;

  public EventLoop(ClientSettings settings, @Nullable String clusterId) {
    super(HostPort.parseList(settings.seeds()), clusterId);
    dialer = new Dialer(settings);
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
    if (!running && now - tickedNanos > 2 * TICK_NANOS) {
      // The loop has been idle, so a socket may have closed unnoticed. Find out first: a write sent
      // into a closed socket would have an unknown outcome.
      sockets.poll();
      handleReady(now);
    }
    start(call, now);
    settle(now);
  }

  @Override
  protected void ended(Call<?> call) {
    if (call.waiter != null) {
      call.waiter.signal();
    } else if (call.future != null) {
      asyncLimiter.leave(call);
      PsException failure = call.failure();
      if (closing && failure != null && call.writes()) {
        // A program that is ending may never read the future.
        warn("A write failed while its client was closing: " + failure.getMessage());
      }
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
        if (closed) {
          return;
        }
        long now = System.nanoTime();
        handleReady(now);
        if (now - tickedNanos >= TICK_NANOS) {
          tickedNanos = now;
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
      if (key.isValid()) {
        ready((NodeConnection) key.attachment(), key.isReadable(), key.isWritable(), now);
      }
    }
  }

  @Override
  public void warn(String message) {
    ClientLog.warn(message);
  }

  @Override
  public void dial(RemoteNode node, @Nullable String clusterId) {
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
      var wire = new SelectedSocket(established.wire(), sockets.selector);
      wire.attach(nodes.dialled(node, established.welcome().clusterId(), wire, now));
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

  /**
   * Waits for asynchronous writes to end, and gives pulls a few seconds. A sync step, which has no
   * weight, is not awaited: the other ranks may be waiting for this one to go.
   */
  public void drain() {
    locked(
        () -> {
          closing = true;
          asyncLimiter.drain(
              open.stream()
                  .filter(call -> call.future != null && call.writes() && call.weightBytes() > 0)
                  .toList());
        });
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
