package io.psnode.shards.disk;

import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;

/** Disk work that runs once after any number of requests, so that they share one system call. */
public final class CoalescedTask {
  private final Executor executor;
  private final Runnable task;
  private final AtomicBoolean queued = new AtomicBoolean();

  /** The executor must run one task at a time. */
  public CoalescedTask(Executor executor, Runnable work) {
    this.executor = executor;
    this.task =
        () -> {
          queued.set(false);
          work.run();
        };
  }

  /** A run starts after this call. Any thread may make it. */
  public void request() {
    if (queued.compareAndSet(false, true)) {
      executor.execute(task);
    }
  }
}
