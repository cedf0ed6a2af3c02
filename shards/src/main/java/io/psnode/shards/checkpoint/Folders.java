package io.psnode.shards.checkpoint;

import io.psnode.shards.storage.Location;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;

/** Lists and removes folders, and looks at many files at once. */
final class Folders {
  private static final int REQUESTS_AT_ONCE = 16;

  private Folders() {}

  /** Removes what it can; whoever tidies up next tries again. */
  static void remove(Location folder) {
    try {
      folder.deleteFolder();
    } catch (IOException ignored) {
      // A server that has not heard of the failure may still be writing to it.
    }
  }

  static List<String> names(Location folder) {
    try {
      return folder.list();
    } catch (IOException e) {
      throw FileFaults.cannot("list", folder, e);
    }
  }

  /** Each look at a remote file costs a round trip, and there may be thousands, so they overlap. */
  static <T, R> List<R> inParallel(List<T> items, Function<T, R> look) {
    ExecutorService threads =
        Executors.newFixedThreadPool(
            REQUESTS_AT_ONCE,
            task -> {
              Thread thread = new Thread(task, "ps-node-checkpoint-files");
              thread.setDaemon(true);
              return thread;
            });
    try {
      List<CompletableFuture<R>> results =
          items.stream()
              .map(item -> CompletableFuture.supplyAsync(() -> look.apply(item), threads))
              .toList();
      return results.stream().map(CompletableFuture::join).toList();
    } catch (CompletionException failed) {
      throw failed.getCause() instanceof RuntimeException cause ? cause : failed;
    } finally {
      threads.shutdownNow();
    }
  }
}
