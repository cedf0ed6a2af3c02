package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.CheckpointLoader;
import io.psnode.shards.checkpoint.CheckpointLoader.Batch;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.format.BlockBuffers;
import io.psnode.shards.checkpoint.format.Chain;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.shard.Shard;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Reads the files that this server's primaries need, and applies them as replicated writes. Each of
 * a few readers goes through one saved shard after another:
 *
 * <pre>
 * read batches on a file thread -> hand each to its shard -> all copies have it
 * </pre>
 */
final class LoadTask extends WorkerTask {
  /** Not fewer on few cores, as they also wait for the disk and for their shards. */
  private static final int READERS = 4;

  /** How many of a reader's batches may be on their way to the copies. */
  private static final int OPEN_BATCHES = 2;

  /** Enough even if no two sections share one. Mostly a third of them are ever touched. */
  private final BlockBuffers buffers =
      new BlockBuffers(READERS * ((OPEN_BATCHES + 1) * CheckpointLoader.BATCH_SECTIONS + 1));

  private final WorkOrder.Restore restore;
  private final boolean preferStaged;
  private final int shardCount;
  private final long postponedBefore;
  private final List<CheckpointLoader.Cursor> cursors = new ArrayList<>();
  private final List<Reader> readers = new ArrayList<>();
  private int nextCursor;

  /** With {@code preferStaged}, it reads from the data folder whatever was copied there. */
  LoadTask(CheckpointHost host, WorkOrder order, boolean preferStaged) {
    super(host, order);
    this.restore = Objects.requireNonNull(order.restore());
    this.preferStaged = preferStaged;
    this.shardCount = host.state().placements().size();
    this.postponedBefore = host.arena().postponedWrites();
  }

  @Override
  protected void begin() {
    await(
        onFiles(this::openCursors),
        opened -> {
          for (int i = 0; i < READERS; i++) {
            readers.add(new Reader());
          }
          readers.forEach(Reader::proceed);
        });
  }

  /** Runs on a file thread. */
  private void openCursors() {
    RestoreStaging staging = host.staging();
    RestoreStaging.Staged staged =
        staging != null && restore.inPlace() && preferStaged
            ? staging.find(restore.source().stagingId())
            : null;
    // A copy that this server got after the staging has its files only in the shared store.
    Chain chain =
        staged != null
                && staged
                    .savedShards()
                    .containsAll(savedShardsOf(staged.chain(), order.shards(), shardCount))
            ? staged.chain()
            : restore.source().in(host.store(order.namespace()));
    Map<Integer, Integer> newIds = new HashMap<>();
    for (int i = 0; i < restore.savedIds().size(); i++) {
      newIds.put(restore.savedIds().get(i), restore.stagedIds().get(i));
    }
    CheckpointLoader loader = new CheckpointLoader(chain, newIds, shardCount, host.nowMillis());
    Set<Integer> wanted = Set.copyOf(order.shards());
    savedShardsOf(chain, order.shards(), shardCount)
        .forEach(saved -> cursors.add(loader.open(saved, wanted, buffers)));
  }

  static Set<Integer> savedShardsOf(Chain chain, List<Integer> shards, int shardCount) {
    Set<Integer> saved = new TreeSet<>();
    shards.forEach(shard -> chain.savedShardsOf(shard, shardCount).forEach(saved::add));
    return saved;
  }

  private final class Reader {
    private final ArrayDeque<Batch> unsent = new ArrayDeque<>();
    private CheckpointLoader.@Nullable Cursor cursor;
    private boolean reading;
    private int open;

    void proceed() {
      while (!unsent.isEmpty() && open < OPEN_BATCHES) {
        send(unsent.remove());
      }
      if (cursor == null && nextCursor < cursors.size()) {
        cursor = cursors.get(nextCursor++);
      }
      if (cursor != null && !reading && unsent.isEmpty()) {
        read(cursor);
      } else if (readers.stream().allMatch(reader -> reader.cursor == null && reader.open == 0)) {
        finish(WorkReport.Result.DONE);
      }
    }

    private void read(CheckpointLoader.Cursor from) {
      reading = true;
      CompletableFuture<Boolean> more =
          host.onFiles(() -> Optional.ofNullable(from.next()))
              .thenApply(batches -> batches.map(this::keep).orElse(false));
      await(
          using(more),
          any -> {
            reading = false;
            cursor = any ? from : null;
            advance(any ? 1 : 0);
            proceed();
          });
    }

    /** Also runs after the end, so that every buffer is given back. */
    private boolean keep(List<Batch> batches) {
      batches.stream().filter(batch -> !batch.sections().isEmpty()).forEach(unsent::add);
      return true;
    }

    private void send(Batch batch) {
      // Beside the live tables, it is the restore that gives way when memory runs short.
      if (!restore.inPlace() && host.arena().postponedWrites() > postponedBefore) {
        giveBack(batch);
        throw ErrorCode.FULL.refusal(
            "tables that are being trained need the memory that the restore would take beside them");
      }
      open++;
      long bytes = batch.sections().stream().mapToLong(ByteBuffer::limit).sum();
      await(
          host.onShard(batch.shard(), shard -> load(shard, batch)),
          safe -> {
            open--;
            advance(bytes);
            proceed();
          });
    }
  }

  /** Runs in the shard. */
  private CompletableFuture<Void> load(Shard shard, Batch batch) {
    try {
      return shard.load(batch.sections());
    } finally {
      giveBack(batch);
    }
  }

  private void giveBack(Batch batch) {
    batch.sections().forEach(buffers::give);
  }

  @Override
  void closeFiles() {
    readers.forEach(reader -> reader.unsent.forEach(this::giveBack));
    try {
      cursors.forEach(CheckpointLoader.Cursor::close);
    } finally {
      buffers.close();
    }
  }
}
