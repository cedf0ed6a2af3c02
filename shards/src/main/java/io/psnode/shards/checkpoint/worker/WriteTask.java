package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.format.SectionWriter;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.rows.Records;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.snapshot.Capture;
import io.psnode.shards.snapshot.SpareChunks;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Writes the shards that this server is primary of to their files.
 *
 * <pre>
 * cut each shard -> open the files -> take rows and append them, shard by shard
 *                -> the writes in the cuts are committed -> sync each file
 * </pre>
 *
 * It takes a little from each shard in turn, because a shard whose buffer of overwritten rows is
 * not drained holds its writes back. Such a shard goes first. If the store is too slow for that,
 * the save fails.
 */
final class WriteTask extends WorkerTask {
  /** Some shards pack their next rows while the last ones are written. */
  private static final int SHARDS_AT_ONCE = 4;

  /** In a remote store, finishing a file takes several round trips. */
  private static final int SYNCS_AT_ONCE = 8;

  private static final int TAKE_BYTES = 1 << 20;

  /** While clients are at work, a save takes less at a time, and rests in between. */
  private static final int GENTLE_TAKE_BYTES = 128 << 10;

  /** Enough to drop a silent backup. A log that hangs for longer must not prevent a checkpoint. */
  private static final long COMMIT_MILLIS = 10_000;

  /** {@code committed} is completed in the shard, with false if its primary was deposed first. */
  private record Cut(
      int shard,
      Capture capture,
      long millis,
      Map<Integer, Long> steps,
      CompletableFuture<Boolean> committed) {}

  private final WorkOrder.Save save;
  private final SpareChunks spare = new SpareChunks();
  private final Map<Integer, SectionWriter> files = new HashMap<>();
  private final List<CompletableFuture<Cut>> cuts = new ArrayList<>();
  private final ArrayDeque<Cut> waiting = new ArrayDeque<>();
  private final ArrayDeque<Cut> written = new ArrayDeque<>();
  private final List<Capture> draining = new ArrayList<>();
  private final WritePace pace;
  private int underWay;

  WriteTask(CheckpointHost host, WorkOrder order) {
    super(host, order);
    this.save = Objects.requireNonNull(order.save());
    this.pace = new WritePace(host.monotonicMillis());
  }

  @Override
  protected void begin() {
    String base = save.base();
    if (base == null) {
      cutShards(List.of());
    } else {
      await(onStore(() -> host.store(order.namespace()).read(base).shards()), this::cutShards);
    }
  }

  private <T> CompletableFuture<T> onStore(Supplier<T> work) {
    return using(host.onFiles(() -> pace.timing(work)));
  }

  @Override
  void failIfStalled() {
    Set<Object> holds = new HashSet<>();
    draining.stream().map(Capture::hold).filter(Objects::nonNull).forEach(holds::add);
    if (cuts.isEmpty() && !save.steps().isEmpty()) {
      holds.add(save); // Sync groups stand still until their shards are cut.
    }
    Refusal tooSlow = pace.look(host.monotonicMillis(), bytes(), holds);
    if (tooSlow != null) {
      fail(tooSlow);
    }
    super.failIfStalled();
  }

  /** Runs on a file thread. */
  private boolean openFiles() {
    host.claimStore();
    order
        .shards()
        .forEach(
            shard -> files.put(shard, host.store(order.namespace()).write(order.attempt(), shard)));
    return true;
  }

  private void cutShards(List<Manifest.Part> base) {
    for (int id : order.shards()) {
      Manifest.Part since = base.isEmpty() ? null : base.get(id);
      cuts.add(
          host.onShard(
              id,
              shard -> {
                CompletableFuture<Cut> cut = new CompletableFuture<>();
                shard.cutAtSteps(
                    save.steps(),
                    reached ->
                        cut.completeAsync(() -> cut(id, shard, since, reached), Runnable::run));
                return cut;
              }));
    }
    CompletableFuture<Boolean> opened = onStore(this::openFiles);
    await(opened, done -> {});
    for (CompletableFuture<Cut> cut : cuts) {
      await(
          cut,
          made -> {
            draining.add(made.capture());
            await(opened, done -> queue(made));
          });
    }
  }

  /** Runs in the shard. */
  private Cut cut(int id, Shard shard, Manifest.@Nullable Part since, Map<Integer, Long> steps) {
    if (!shard.serving()) {
      throw ErrorCode.RETRY.refusal("shard " + id + " got another primary");
    } else if (!save.lastChance()) {
      shard.requireSteps(save.steps());
    }
    Capture capture =
        shard
            .rows()
            .capture(
                save.tableIds(),
                since == null ? 0 : since.storeId(),
                since == null ? List.of() : since.tables());
    CompletableFuture<Boolean> committed =
        shard.whenCommitted().handle((done, deposed) -> deposed == null);
    return new Cut(id, capture, host.nowMillis(), steps, committed);
  }

  private void queue(Cut cut) {
    waiting.add(cut);
    takeMore();
  }

  private void takeMore() {
    boolean gentle = host.servingClients();
    while (!waiting.isEmpty() && underWay < (gentle ? 1 : SHARDS_AT_ONCE)) {
      Cut cut =
          waiting.stream()
              .filter(next -> next.capture().hold() != null)
              .findFirst()
              .orElse(waiting.element());
      waiting.removeIf(next -> next.shard() == cut.shard());
      int bytes = gentle ? GENTLE_TAKE_BYTES : TAKE_BYTES;
      underWay++;
      await(
          host.onShard(
              cut.shard(),
              shard ->
                  CompletableFuture.completedFuture(
                      Optional.ofNullable(cut.capture().take(spare, bytes)))),
          chunks -> chunks.ifPresentOrElse(some -> append(cut, some, gentle), () -> drained(cut)));
    }
  }

  private void append(Cut cut, List<byte[]> chunks, boolean gentle) {
    SectionWriter file = fileOf(cut);
    Supplier<Long> write =
        () -> {
          long bytes = 0;
          for (byte[] chunk : chunks) {
            file.append(Records.wrap(chunk));
            bytes += chunk.length;
            spare.give(chunk);
          }
          return bytes;
        };
    Supplier<Long> timed = () -> pace.timing(write);
    await(
        using(gentle ? host.onFilesGently(timed) : host.onFiles(timed)),
        bytes -> {
          advance(bytes);
          underWay--;
          queue(cut);
        });
  }

  private void drained(Cut cut) {
    underWay--;
    draining.remove(cut.capture());
    written.add(cut);
    if (written.size() < order.shards().size()) {
      takeMore();
    } else {
      awaitCommits();
    }
  }

  private void awaitCommits() {
    List<CompletableFuture<Boolean>> open =
        written.stream()
            .filter(cut -> !cut.committed().isDone())
            .map(cut -> host.onShard(cut.shard(), shard -> cut.committed()))
            .toList();
    if (open.isEmpty()) {
      syncNext();
      return;
    }
    CompletableFuture<List<Boolean>> late = host.after(COMMIT_MILLIS).thenApply(due -> List.of());
    await(all(open).applyToEither(late, either -> true), waited -> syncNext());
  }

  private void syncNext() {
    Cut cut = written.poll();
    if (cut == null && underWay > 0) {
      return;
    } else if (cut == null) {
      finish(
          new WorkReport.Result(
              cuts.stream().map(made -> made.join().steps()).distinct().toList(), null));
      return;
    }
    // A client must not take the syncs for a stall.
    advance(1);
    expectSync();
    underWay++;
    SectionWriter file = fileOf(cut);
    long storeId =
        cut.committed().getNow(false) ? cut.capture().storeId() : Manifest.Part.UNCOMMITTED;
    await(
        onFiles(() -> file.finish(cut.millis(), storeId, cut.capture().marks())),
        synced -> {
          underWay--;
          syncNext();
        });
    if (underWay < SYNCS_AT_ONCE && !written.isEmpty()) {
      syncNext();
    }
  }

  private SectionWriter fileOf(Cut cut) {
    return Objects.requireNonNull(files.get(cut.shard()));
  }

  /** Also ends cuts that come late. */
  @Override
  protected void cleanUp() {
    cuts.forEach(cut -> cut.thenAccept(made -> endCapture(made.shard(), made.capture())));
    super.cleanUp();
  }

  @Override
  void closeFiles() {
    files.values().forEach(SectionWriter::close);
  }
}
