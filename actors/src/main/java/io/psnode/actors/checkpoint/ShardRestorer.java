package io.psnode.actors.checkpoint;

import io.psnode.actors.runtime.NodeContext;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.Chain;
import io.psnode.shards.checkpoint.Loader;
import io.psnode.shards.storage.BlockBuffers;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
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
  /** Not fewer on few cores, as they also wait for the disk and for their shards. */
  private static final int READERS = 4;

  /** Sections, each of about 256 KiB, go to a shard in batches, since waking it has a cost. */
  private static final int BATCH_SECTIONS = 3;

  /** How many of a reader's batches may be on their way to the copies. */
  private static final int OPEN_BATCHES = 2;

  private final NodeContext node;
  private final Loader loader;
  private final Set<Integer> shards;
  private final Worker.Task task;
  private final BlockBuffers buffers =
      new BlockBuffers(READERS * (OPEN_BATCHES + 1) * BATCH_SECTIONS);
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
    // Each reader's every wait has a deadline, so this one needs none.
    CompletableFuture.allOf(
            Stream.generate(() -> CompletableFuture.runAsync(this::read, threads))
                .limit(READERS)
                .toArray(CompletableFuture<?>[]::new))
        .join();
    buffers.close();
    Refusal first = failure.get();
    if (first != null) {
      throw first;
    }
  }

  private void read() {
    Batches batches = new Batches();
    try {
      for (Integer saved = unread.poll(); saved != null; saved = unread.poll()) {
        loader.load(saved, shards, buffers, batches);
      }
      batches.finish();
    } catch (RuntimeException e) {
      failure.compareAndSet(null, Refusal.of(e));
      unread.clear();
    }
  }

  /** Takes one reader's sections to their shards, in order. */
  private final class Batches implements Loader.Sink {
    private final ArrayDeque<CompletableFuture<Void>> open = new ArrayDeque<>();
    private final List<ByteBuffer> waiting = new ArrayList<>();
    private int waitingFor;

    @Override
    public void accept(int shard, ByteBuffer section) {
      task.advance(section.limit());
      if (shard != waitingFor) {
        send();
      }
      waitingFor = shard;
      waiting.add(section);
      if (waiting.size() == BATCH_SECTIONS) {
        send();
      }
    }

    void finish() {
      send();
      awaitUntil(0);
    }

    private void send() {
      if (waiting.isEmpty()) {
        return;
      }
      List<ByteBuffer> batch = List.copyOf(waiting);
      waiting.clear();
      awaitUntil(OPEN_BATCHES - 1);
      open.add(
          node.onShard(waitingFor, shard -> shard.load(batch))
              .thenCompose(safe -> safe)
              .thenRun(() -> batch.forEach(buffers::give)));
    }

    private void awaitUntil(int left) {
      while (open.size() > left) {
        Waits.result(open.remove(), "the copies of a shard to take restored rows");
      }
    }
  }
}
