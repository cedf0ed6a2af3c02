package io.psnode.client.internal.call;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** One client's threads. All are daemons, and none exists before it has work. */
public final class ClientThreads {
  private static final long IDLE_SECONDS = 10;

  /** Dials, and runs the event loop while only asynchronous calls are open. */
  final ExecutorService io =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          IDLE_SECONDS,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          daemons("psnode-client-io"));

  /**
   * Completes futures, so that users' code never runs in the event loop. This kind of pool grows
   * when a callback joins another future.
   */
  final ForkJoinPool callbacks =
      new ForkJoinPool(
          2,
          pool -> {
            ForkJoinWorkerThread thread =
                ForkJoinPool.defaultForkJoinWorkerThreadFactory.newThread(pool);
            thread.setName("psnode-client-callback");
            return thread;
          },
          null,
          true);

  public final ScheduledThreadPoolExecutor heartbeats =
      new ScheduledThreadPoolExecutor(1, daemons("psnode-client-heartbeat"));

  ClientThreads() {
    heartbeats.setRemoveOnCancelPolicy(true);
  }

  private static ThreadFactory daemons(String name) {
    return task -> {
      Thread thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }

  void close() {
    heartbeats.shutdownNow();
    io.shutdownNow();
    callbacks.shutdown();
  }
}
