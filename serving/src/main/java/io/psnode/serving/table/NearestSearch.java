package io.psnode.serving.table;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.psnode.api.internal.ErrorCode;
import io.psnode.transport.ServingCalls;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs searches, oldest first, each on as many of its threads as are free. Thread-safe. */
public final class NearestSearch implements AutoCloseable {
  private static final int MAX_OPEN = 256;

  /** A thread takes so many neighbouring pages at a time, which keeps its reads sequential. */
  private static final int PAGES_PER_TURN = 16;

  private final int threadCount;
  private final ExecutorService threads;
  private final Semaphore room = new Semaphore(MAX_OPEN);

  public NearestSearch(int threadCount) {
    this.threadCount = threadCount;
    this.threads =
        Executors.newFixedThreadPool(threadCount, new DefaultThreadFactory("ps-node-search", true));
  }

  /** The caller need hold the table only until this returns. */
  public CompletableFuture<ServingCalls.Found> start(WeightTable table, NearestQuery query) {
    if (!room.tryAcquire()) {
      throw ErrorCode.RETRY.refusal("this replica has " + MAX_OPEN + " searches open");
    }
    long turns = table.size() / ((long) PAGES_PER_TURN * table.pages.rowsPerPage);
    CompletableFuture<?>[] shares =
        new CompletableFuture<?>[(int) Math.min(threadCount, 1 + turns)];
    AtomicInteger nextPage = new AtomicInteger();
    TopRows best = new TopRows(query.k);
    table.retain();
    for (int i = 0; i < shares.length; i++) {
      try {
        shares[i] = CompletableFuture.runAsync(() -> search(table, query, nextPage, best), threads);
      } catch (RejectedExecutionException closed) {
        shares[i] =
            CompletableFuture.failedFuture(ErrorCode.RETRY.refusal("this replica is stopping"));
      }
    }
    return CompletableFuture.allOf(shares)
        .whenComplete(
            (done, failure) -> {
              table.release();
              room.release();
            })
        .thenApply(done -> best.result());
  }

  private static void search(
      WeightTable table, NearestQuery query, AtomicInteger nextPage, TopRows best) {
    try (PageSearch share = new PageSearch(table, query)) {
      for (boolean more = true; more; ) {
        int first = nextPage.getAndAdd(PAGES_PER_TURN);
        for (int page = first; more && page < first + PAGES_PER_TURN; page++) {
          more = share.search(page);
        }
      }
      synchronized (best) {
        best.offerAll(share.best);
      }
    }
  }

  @Override
  public void close() {
    threads.shutdown();
  }
}
