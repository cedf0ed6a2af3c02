package io.psnode.shards.checkpoint.worker;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.RestoreSize;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.table.TableStats;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * The orders that touch no checkpoint file. Each visits all its shards, and does so again for a few
 * seconds while one of them has yet to hear of the order's version, or to level with its backups.
 */
final class ShardsTask extends WorkerTask {
  private static final long CATCH_UP_MILLIS = 3_000;
  private static final long REVISIT_MILLIS = 20;

  private record Replaced(long bytes, long rowBytes) {}

  private final long giveUpMillis;
  private final CompletableFuture<Boolean> previousReleased;

  ShardsTask(CheckpointHost host, WorkOrder order, CompletableFuture<Boolean> previousReleased) {
    super(host, order);
    this.giveUpMillis = host.monotonicMillis() + CATCH_UP_MILLIS;
    this.previousReleased = previousReleased;
  }

  @Override
  protected void begin() {
    switch (order.kind()) {
      case PREPARE -> visit(shard -> shard.load(List.of()), safe -> finish(WorkReport.Result.DONE));
      case STOP_STEPS ->
          visit(
              shard -> CompletableFuture.completedFuture(shard.stopSteps(order.namespace())),
              steps -> finish(new WorkReport.Result(steps, null)));
      case MEASURE, RESERVE ->
          visit(shard -> CompletableFuture.completedFuture(measure(shard)), this::reportMemory);
      case SIZE ->
          visit(shard -> CompletableFuture.completedFuture(sizeOfClone(shard)), this::reportSizes);
      case HOLD_WRITES -> visit(this::holdWrites, held -> finish(WorkReport.Result.DONE));
      case SYNC -> {
        expectSync();
        visit(shard -> CompletableFuture.completedFuture(shard.requestSync()), this::awaitSync);
      }
      case CANCEL -> await(previousReleased, released -> finish(WorkReport.Result.DONE));
      default -> throw new IllegalArgumentException(order.kind() + " has a task of its own");
    }
  }

  private <T> void visit(Function<Shard, CompletableFuture<T>> work, Consumer<List<T>> next) {
    Function<Shard, CompletableFuture<T>> checked =
        shard -> {
          shard.requireVersion(order.version());
          return work.apply(shard);
        };
    await(
        all(order.shards().stream().map(id -> host.onShard(id, checked)).toList()),
        next,
        refusal -> {
          if (refusal.code() != ErrorCode.RETRY || host.monotonicMillis() > giveUpMillis) {
            throw refusal;
          }
          after(REVISIT_MILLIS, this::begin);
        });
  }

  private void awaitSync(List<Long> positions) {
    List<CompletableFuture<Boolean>> answers = new ArrayList<>();
    for (int i = 0; i < positions.size(); i++) {
      long position = positions.get(i);
      answers.add(
          host.onShard(
              order.shards().get(i),
              shard -> CompletableFuture.completedFuture(shard.isSynced(position))));
    }
    await(
        all(answers),
        synced -> {
          if (synced.contains(false)) {
            after(REVISIT_MILLIS, () -> awaitSync(positions));
          } else {
            finish(WorkReport.Result.DONE);
          }
        });
  }

  /** Runs in the shard. */
  private CompletableFuture<Boolean> holdWrites(Shard shard) {
    shard.holdWritesTo(Objects.requireNonNull(order.cloning()).source().id());
    return CompletableFuture.completedFuture(true);
  }

  /** Runs in the shard. */
  private long sizeOfClone(Shard shard) {
    WorkOrder.Clone clone = Objects.requireNonNull(order.cloning());
    if (!shard.serving()) {
      throw ErrorCode.RETRY.refusal("a shard got another primary");
    }
    return CloneSections.bytesFor(shard.rows().usedTable(clone.source().id()), clone.target());
  }

  private void reportSizes(List<Long> sizes) {
    Map<Integer, Long> byShard = new HashMap<>();
    for (int i = 0; i < sizes.size(); i++) {
      byShard.put(order.shards().get(i), sizes.get(i));
    }
    finish(new WorkReport.Result(List.of(), null, byShard));
  }

  /** Runs in the shard. */
  private Replaced measure(Shard shard) {
    WorkOrder.Clone clone = order.cloning();
    if (clone != null) {
      if (order.kind() == WorkOrder.Kind.RESERVE) {
        shard.reserve(List.of(clone.target().id()), List.of(), clone.shardBytes());
      }
      return new Replaced(0, 0);
    }
    WorkOrder.Restore restore = Objects.requireNonNull(order.restore());
    if (order.kind() == WorkOrder.Kind.RESERVE) {
      // A restore in place checks the disk as it stages its files, and frees the old rows first.
      if (!restore.inPlace()) {
        shard.requireDiskRoom(order.shards().stream().mapToLong(restore.shardBytes()::get).sum());
      }
      shard.reserve(
          restore.stagedIds(),
          restore.inPlace() ? restore.replacedIds() : List.of(),
          restore.shardBytes());
    }
    Set<Integer> ids = Set.copyOf(restore.replacedIds());
    Map<Integer, TableDef> tables = new HashMap<>();
    shard.rows().tables().forEach(table -> tables.put(table.id(), table));
    long bytes = 0;
    long rowBytes = 0;
    for (TableStats stats : shard.rows().stats()) {
      if (ids.contains(stats.tableId())) {
        bytes += stats.bytes();
        rowBytes +=
            RestoreSize.ofRows(Objects.requireNonNull(tables.get(stats.tableId())), stats.rows());
      }
    }
    return new Replaced(bytes, shard.serving() ? rowBytes : 0);
  }

  private void reportMemory(List<Replaced> copies) {
    var memory =
        new WorkReport.MemoryUse(
            host.arena().budget(),
            host.arena().used(),
            copies.stream().mapToLong(Replaced::bytes).sum(),
            copies.stream().mapToLong(Replaced::rowBytes).sum(),
            host.staging() != null);
    finish(new WorkReport.Result(List.of(), memory));
  }
}
