package io.psnode.serving.source;

import io.psnode.transport.ServingCalls;

/** Fills a replica's model, and keeps it up to date if it can change. */
public interface ModelSource extends AutoCloseable {
  /**
   * Blocks until there is nothing more to do, or the source is closed. It throws only before the
   * replica is first ready: from then on, serving old rows is better than serving none.
   */
  void run() throws InterruptedException;

  /** Tells the cluster, if there is one, how the replica is doing. Any thread may call it. */
  default void report(ServingCalls.Report report) {}

  @Override
  default void close() {}
}
