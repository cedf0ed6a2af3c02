package io.psnode.shards.storage;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.function.Function;

/**
 * Each request to a remote store costs a round trip, and there may be thousands, so they overlap.
 */
public final class ParallelRequests {
  private static final int AT_ONCE = 16;

  private ParallelRequests() {}

  /** Throws what the first request that failed has thrown. */
  public static <T, R> List<R> map(List<T> items, Function<T, R> request) {
    ExecutorService threads = Executors.newFixedThreadPool(AT_ONCE, daemons("ps-node-storage"));
    try {
      List<CompletableFuture<R>> results =
          items.stream()
              .map(item -> CompletableFuture.supplyAsync(() -> request.apply(item), threads))
              .toList();
      return results.stream().map(CompletableFuture::join).toList();
    } catch (CompletionException failed) {
      throw failed.getCause() instanceof RuntimeException cause ? cause : failed;
    } finally {
      threads.shutdownNow();
    }
  }

  /** A thread that hangs in a store must not keep the process alive. */
  public static ThreadFactory daemons(String name) {
    return task -> {
      Thread thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }
}
