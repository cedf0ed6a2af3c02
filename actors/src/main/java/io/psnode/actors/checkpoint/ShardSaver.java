package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.checkpoint.ShardFileWriter;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.snapshot.Capture;
import io.psnode.shards.snapshot.SpareChunks;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Writes this server's shards to their files. It takes a little from each in turn, because a shard
 * whose buffer of overwritten rows is not drained holds its writes back.
 */
final class ShardSaver implements AutoCloseable {
  /** Shards pack their next rows while this thread writes the last ones. */
  private static final int TAKES_AHEAD = 3;

  private static final int TAKE_BYTES = 1 << 20;

  /** While clients are at work, a save takes less at a time, and rests in between. */
  private static final int GENTLE_TAKE_BYTES = 128 << 10;

  private static final long GENTLE_REST_NANOS = 500_000;

  private record Cut(Capture capture, long millis, Map<Integer, Long> steps) {}

  private record Open(int shard, Cut cut, ShardFileWriter file) {}

  private record Take(Open from, CompletableFuture<Optional<List<byte[]>>> chunks) {}

  private final NodeContext node;
  private final Path partial;
  private final CheckpointWorker.Task task;
  private final Map<Integer, CompletableFuture<Cut>> cuts = new TreeMap<>();
  private final SpareChunks spare = new SpareChunks();
  private final List<Open> files = new ArrayList<>();

  ShardSaver(NodeContext node, Path partial, CheckpointWorker.Task task) {
    this.node = node;
    this.partial = partial;
    this.task = task;
  }

  /**
   * Saves primaries once their sync groups reach the assignment's steps. Returns the steps reached.
   */
  List<Map<Integer, Long>> saveAtSteps(
      CheckpointWorker.Assignment assignment, @Nullable Manifest base) {
    for (int id : assignment.shards()) {
      Manifest.Part since = base == null ? null : base.shards().get(id);
      CompletableFuture<Cut> cut = new CompletableFuture<>();
      cuts.put(id, cut);
      node.onShard(
              id,
              shard -> {
                shard.cutAtSteps(
                    assignment.steps(),
                    reached ->
                        cut.completeAsync(
                            () -> cutPrimary(shard, assignment, since, reached), Runnable::run));
                return true;
              })
          .exceptionally(cut::completeExceptionally);
    }
    return write();
  }

  private Cut cutPrimary(
      Shard shard,
      CheckpointWorker.Assignment assignment,
      Manifest.@Nullable Part since,
      Map<Integer, Long> steps) {
    if (!shard.serving()) {
      throw ErrorCode.RETRY.refusal("a shard got another primary");
    }
    Capture capture =
        shard
            .rows()
            .capture(
                assignment.tableIds(),
                since == null ? 0 : since.storeId(),
                since == null ? List.of() : since.tables());
    // Seal the shard, or sync steps and deferred writes would be acknowledged after the last
    // checkpoint's snapshot.
    if (assignment.last()) {
      shard.rows().seal();
    }
    return new Cut(capture, System.currentTimeMillis(), steps);
  }

  /** Saves this server's copy of every shard as it is, be it a primary or a backup. */
  void saveAll(int shardCount, List<Integer> tableIds) {
    for (int id = 0; id < shardCount; id++) {
      cuts.put(
          id,
          node.onShard(
              id,
              shard ->
                  new Cut(
                      shard.rows().capture(tableIds, 0, List.of()),
                      System.currentTimeMillis(),
                      Map.of())));
    }
    write();
  }

  private List<Map<Integer, Long>> write() {
    cuts.forEach(
        (shard, cut) ->
            files.add(
                new Open(
                    shard,
                    Blocking.result(cut, "the cut of shard " + shard),
                    new ShardFileWriter(partial, shard))));
    ArrayDeque<Open> waiting = new ArrayDeque<>(files);
    ArrayDeque<Take> takes = new ArrayDeque<>();
    while (!waiting.isEmpty() || !takes.isEmpty()) {
      boolean gentle = node.servingClients();
      if (gentle) {
        LockSupport.parkNanos(GENTLE_REST_NANOS);
      }
      while (!waiting.isEmpty() && takes.size() < (gentle ? 1 : TAKES_AHEAD)) {
        takes.add(startTake(waiting.remove(), gentle ? GENTLE_TAKE_BYTES : TAKE_BYTES));
      }
      Take take = takes.remove();
      Optional<List<byte[]>> chunks =
          Blocking.result(take.chunks(), "the rows of shard " + take.from().shard());
      for (byte[] chunk : chunks.orElse(List.of())) {
        take.from().file().append(chunk);
        task.advance(chunk.length);
        spare.give(chunk);
      }
      chunks.ifPresent(more -> waiting.add(take.from()));
    }
    for (Open open : files) {
      open.file().finish(open.cut().capture(), open.cut().millis());
      // Syncing can take long, and must not look like a stall.
      task.advance(1);
    }
    return files.stream().map(open -> open.cut().steps()).distinct().toList();
  }

  private Take startTake(Open open, int bytes) {
    Capture capture = open.cut().capture();
    return new Take(
        open, node.onShard(open.shard(), shard -> Optional.ofNullable(capture.take(spare, bytes))));
  }

  /**
   * Also closes snapshots that are only taken later. The extra task makes each shard run the writes
   * that it deferred for its snapshot.
   */
  @Override
  public void close() {
    files.forEach(open -> open.file().close());
    cuts.forEach(
        (id, cut) ->
            cut.thenAccept(
                made -> {
                  made.capture().close();
                  node.onShard(id, Shard::serving);
                }));
  }
}
