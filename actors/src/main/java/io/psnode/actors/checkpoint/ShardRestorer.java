package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.BlockBuffers;
import io.psnode.shards.checkpoint.Chain;
import io.psnode.shards.checkpoint.CheckpointLoader;
import io.psnode.shards.shard.Shard;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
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
  /** Independent of the number of cores, as readers also wait for the disk and for their shards. */
  private static final int READERS = 4;

  /** How many of a reader's batches may be on their way to the copies. */
  private static final int OPEN_BATCHES = 2;

  private final NodeContext node;
  private final CheckpointLoader loader;
  private final Set<Integer> shards;
  private final CheckpointWorker.Task task;

  /**
   * Sized for the worst case, one buffer for each open section. Usually only a third of them are
   * touched.
   */
  private final BlockBuffers buffers =
      new BlockBuffers(READERS * ((OPEN_BATCHES + 1) * CheckpointLoader.BATCH_SECTIONS + 1));

  private final Queue<Integer> unread = new ConcurrentLinkedQueue<>();
  private final AtomicReference<@Nullable Refusal> failure = new AtomicReference<>();

  ShardRestorer(
      NodeContext node,
      Chain chain,
      CheckpointWorker.Assignment assignment,
      CheckpointWorker.Task task) {
    Map<Integer, Integer> newIds = new HashMap<>();
    for (int i = 0; i < assignment.savedIds().size(); i++) {
      newIds.put(assignment.savedIds().get(i), assignment.tableIds().get(i));
    }
    this.node = node;
    this.loader =
        new CheckpointLoader(
            chain, newIds, node.state().placements().size(), System.currentTimeMillis());
    this.shards = Set.copyOf(assignment.shards());
    this.task = task;
    assignment.shards().stream()
        .flatMapToInt(loader::savedShardsOf)
        .distinct()
        .forEach(unread::add);
  }

  void run(Executor threads) {
    CompletableFuture<?>[] readers =
        Stream.generate(() -> CompletableFuture.runAsync(this::read, threads))
            .limit(READERS)
            .toArray(CompletableFuture<?>[]::new);
    try {
      // Each reader's every wait has a deadline, so this one needs none.
      CompletableFuture.allOf(readers).join();
    } finally {
      buffers.close();
    }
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
      batches.awaitUntil(0);
    } catch (RuntimeException e) {
      failure.compareAndSet(null, Refusal.of(e));
      unread.clear();
    }
  }

  /** Takes one reader's sections to their shards, in order. */
  private final class Batches implements CheckpointLoader.Sink {
    private final ArrayDeque<CompletableFuture<Void>> open = new ArrayDeque<>();

    @Override
    public void accept(int shard, List<ByteBuffer> sections) {
      sections.forEach(section -> task.advance(section.limit()));
      awaitUntil(OPEN_BATCHES - 1);
      sections.forEach(buffers::keep);
      open.add(node.onShard(shard, copy -> load(copy, sections)).thenCompose(safe -> safe));
    }

    private CompletableFuture<Void> load(Shard copy, List<ByteBuffer> sections) {
      try {
        return copy.load(sections);
      } finally {
        sections.forEach(buffers::give);
      }
    }

    void awaitUntil(int left) {
      while (open.size() > left) {
        Blocking.result(open.remove(), "the copies of a shard to take restored rows");
      }
    }
  }
}
