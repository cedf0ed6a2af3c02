package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.snapshot.Capture;
import io.psnode.shards.snapshot.SpareChunks;
import io.psnode.shards.table.TableMark;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Clones a table in the shards that this server is primary of. A key has the same shard in both
 * tables, so rows go from a snapshot straight into the staged table, as replicated writes.
 *
 * <pre>
 * cut each shard -> take rows and load them -> all copies have them -> again, shard by shard
 * </pre>
 *
 * Shards take turns, because one whose buffer of overwritten rows is not drained holds writes back.
 */
final class CloneTask extends WorkerTask {
  /** Some shards copy their next rows while others wait for their backups and the log. */
  private static final int SHARDS_AT_ONCE = 8;

  private static final int TAKE_BYTES = 1 << 20;

  /** While clients are at work, fewer row threads are taken, and each for less time. */
  private static final int GENTLE_SHARDS_AT_ONCE = 2;

  private static final int GENTLE_TAKE_BYTES = 256 << 10;

  /** Left to itself, the log would keep the disk idle for half of {@code --fsync}. */
  private static final long SYNC_BYTES = 16 << 20;

  /** {@code sections} is null if no key of the table has reached the shard. */
  private record Cut(
      int shard, Capture capture, @Nullable CloneSections sections, Map<Integer, Long> steps) {}

  private final WorkOrder.Clone clone;
  private final SpareChunks spare = new SpareChunks();
  private final List<CompletableFuture<Cut>> cuts = new ArrayList<>();
  private final ArrayDeque<Cut> waiting = new ArrayDeque<>();
  private final long postponedBefore;
  private int underWay;
  private int copied;
  private long bytesAtLastSync;

  CloneTask(CheckpointHost host, WorkOrder order) {
    super(host, order);
    this.clone = Objects.requireNonNull(order.cloning());
    this.postponedBefore = host.arena().postponedWrites();
  }

  @Override
  protected void begin() {
    order.shards().forEach(id -> cuts.add(host.onShard(id, shard -> cutAtSteps(id, shard))));
    cuts.forEach(cut -> await(cut, this::queue));
  }

  /** Runs in the shard. */
  private CompletableFuture<Cut> cutAtSteps(int id, Shard shard) {
    CompletableFuture<Cut> cut = new CompletableFuture<>();
    shard.cutAtSteps(
        clone.steps(), reached -> cut.completeAsync(() -> cut(id, shard, reached), Runnable::run));
    return cut;
  }

  private Cut cut(int id, Shard shard, Map<Integer, Long> steps) {
    boolean held = shard.releaseWrites();
    if (!shard.serving()) {
      throw ErrorCode.RETRY.refusal("shard " + id + " got another primary");
    }
    shard.requireSteps(clone.steps());
    if (!held) {
      throw ErrorCode.RETRY.refusal(
          "shard " + id + " was not cut within the second for which it holds writes");
    }
    Capture capture = shard.rows().capture(List.of(clone.source().id()), 0, List.of());
    List<TableMark> marks = capture.marks();
    return new Cut(
        id, capture, marks.isEmpty() ? null : new CloneSections(clone, marks.get(0)), steps);
  }

  private void queue(Cut cut) {
    waiting.add(cut);
    copyMore();
  }

  private void copyMore() {
    if (host.arena().postponedWrites() > postponedBefore) {
      throw ErrorCode.FULL.refusal(
          "tables that are being trained need the memory that the clone would take");
    }
    boolean gentle = host.servingClients();
    while (!waiting.isEmpty() && underWay < (gentle ? GENTLE_SHARDS_AT_ONCE : SHARDS_AT_ONCE)) {
      Cut cut = waiting.remove();
      int bytes = gentle ? GENTLE_TAKE_BYTES : TAKE_BYTES;
      underWay++;
      await(
          host.onShard(cut.shard(), shard -> copy(shard, cut, bytes)),
          loaded -> copied(cut, loaded));
    }
  }

  /** Runs in the shard. Completes with the bytes that all copies got, or with none at the end. */
  private CompletableFuture<Optional<Long>> copy(Shard shard, Cut cut, int wantedBytes) {
    List<byte[]> chunks = cut.capture().take(spare, wantedBytes);
    CloneSections converter = cut.sections();
    if (chunks == null || converter == null) {
      return shard
          .load(converter == null ? List.of() : List.of(converter.counters()))
          .thenApply(safe -> Optional.empty());
    }
    long bytes = chunks.stream().mapToLong(chunk -> chunk.length).sum();
    CompletableFuture<Void> loaded =
        shard.load(
            chunks.stream()
                .map(converter::convert)
                .filter(section -> Section.count(section, 0) > 0)
                .toList());
    chunks.forEach(spare::give);
    return loaded.thenApply(safe -> Optional.of(bytes));
  }

  private void copied(Cut cut, Optional<Long> bytes) {
    underWay--;
    advance(bytes.orElse(1L));
    if (bytes() - bytesAtLastSync >= SYNC_BYTES) {
      bytesAtLastSync = bytes();
      host.onShard(cut.shard(), shard -> CompletableFuture.completedFuture(shard.requestSync()));
    }
    if (bytes.isPresent()) {
      queue(cut);
    } else if (++copied < cuts.size()) {
      copyMore();
    } else {
      finish(
          new WorkReport.Result(
              cuts.stream().map(made -> made.join().steps()).distinct().toList(), null));
    }
  }

  @Override
  protected void cleanUp() {
    cuts.forEach(cut -> cut.thenAccept(made -> endCapture(made.shard(), made.capture())));
    super.cleanUp();
  }
}
