package io.psnode.actors.checkpoint;

import io.psnode.actors.runtime.NodeContext;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.Chain;
import io.psnode.shards.checkpoint.Loader;
import io.psnode.shards.storage.Records;
import io.psnode.shards.storage.SpareChunks;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads the files that this server's shards need, and applies them as replicated writes. */
final class ShardRestorer {
  private static final int MAX_READERS = 4;

  /** How many of a reader's sections, each of about 256 KiB, may be on their way to the copies. */
  private static final int OPEN_SECTIONS = 8;

  private final NodeContext node;
  private final Loader loader;
  private final Set<Integer> shards;
  private final Worker.Task task;
  private final SpareChunks spare = new SpareChunks();
  private final Queue<Integer> unread = new ConcurrentLinkedQueue<>();
  private final AtomicReference<@Nullable Refusal> failure = new AtomicReference<>();

  ShardRestorer(NodeContext node, Chain chain, Worker.Order order, Worker.Task task) {
    Map<Integer, Integer> newIds = new HashMap<>();
    for (int i = 0; i < order.savedIds().size(); i++) {
      newIds.put(order.savedIds().get(i), order.tableIds().get(i));
    }
    this.node = node;
    this.loader =
        new Loader(chain, newIds, node.state().placements().size(), System.currentTimeMillis());
    this.shards = Set.copyOf(order.shards());
    this.task = task;
    order.shards().stream().flatMapToInt(loader::savedShardsOf).distinct().forEach(unread::add);
  }

  void run(Executor threads) {
    int readers = Math.min(MAX_READERS, Runtime.getRuntime().availableProcessors());
    // Each reader's every wait has a deadline, so this one needs none.
    CompletableFuture.allOf(
            Stream.generate(() -> CompletableFuture.runAsync(this::read, threads))
                .limit(readers)
                .toArray(CompletableFuture<?>[]::new))
        .join();
    Refusal first = failure.get();
    if (first != null) {
      throw first;
    }
  }

  private void read() {
    ArrayDeque<CompletableFuture<Void>> open = new ArrayDeque<>();
    try {
      for (Integer saved = unread.poll(); saved != null; saved = unread.poll()) {
        loader.load(saved, shards, spare, (shard, section) -> submit(shard, section, open));
      }
      awaitUntil(open, 0);
    } catch (RuntimeException e) {
      failure.compareAndSet(null, Refusal.of(e));
      unread.clear();
    }
  }

  private void submit(int id, ByteBuffer section, ArrayDeque<CompletableFuture<Void>> open) {
    task.advance(section.capacity());
    awaitUntil(open, OPEN_SECTIONS - 1);
    open.add(
        node.onShard(id, shard -> shard.load(section.clear()))
            .thenCompose(safe -> safe)
            .thenRun(() -> spare.give(Records.unwrap(section))));
  }

  private static void awaitUntil(ArrayDeque<CompletableFuture<Void>> open, int left) {
    while (open.size() > left) {
      Waits.result(open.remove(), "the copies of a shard to take restored rows");
    }
  }
}
