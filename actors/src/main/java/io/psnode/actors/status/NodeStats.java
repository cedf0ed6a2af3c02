package io.psnode.actors.status;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.control.NodeDisk;
import io.psnode.actors.session.Traffic;
import io.psnode.shards.load.KeySample;
import io.psnode.shards.load.StepWaits;
import io.psnode.shards.log.LogStatus;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.storage.ClaimReport;
import io.psnode.shards.table.TableStats;
import io.psnode.transport.Status;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One node's figures: its rows, memory, disk and traffic.
 *
 * @param shards those that it serves as primary, which {@code tables} adds up
 * @param loading the shards whose copies are replaying their log
 * @param wholeTables the ids of the tables that every one of {@code shards} has
 * @param folder null on an ephemeral node
 * @param warnings what only the node itself knows to be amiss. Each reads on from its name
 * @param claim null unless it has tried to claim a checkpoint store
 */
public record NodeStats(
    List<Integer> shards,
    List<Table> tables,
    long memoryUsed,
    long memoryBudget,
    int sessions,
    long requests,
    long rowsMoved,
    long latencyMicros,
    long uptimeMillis,
    NodeLoad load,
    List<Integer> loading,
    List<Integer> wholeTables,
    Status.@Nullable Folder folder,
    String diskFault,
    List<String> warnings,
    @Nullable ClaimReport claim) {
  static final NodeStats UNKNOWN =
      new NodeStats(
          List.of(),
          List.of(),
          0,
          0,
          0,
          0,
          0,
          0,
          0,
          NodeLoad.UNKNOWN,
          List.of(),
          List.of(),
          null,
          "",
          List.of(),
          null);

  /** One table's figures on this node. The digest is 0 unless it was asked for. */
  public record Table(
      int id,
      long rows,
      long bytes,
      long skipped,
      long evicted,
      long step,
      int syncGroup,
      long syncStep,
      long changes,
      long fingerprint,
      long digest) {
    static Table none(int id) {
      return new Table(id, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    }

    Table plus(Table other) {
      Table ahead =
          step > other.step || (step == other.step && syncStep >= other.syncStep) ? this : other;
      return new Table(
          id,
          rows + other.rows,
          bytes + other.bytes,
          skipped + other.skipped,
          evicted + other.evicted,
          ahead.step,
          ahead.syncGroup,
          ahead.syncStep,
          changes + other.changes,
          fingerprint + other.fingerprint,
          digest + other.digest);
    }
  }

  private record Share(
      boolean serving,
      boolean loading,
      List<Table> tables,
      @Nullable KeySample keys,
      List<StepWaits.Report> steps) {}

  public static CompletableFuture<NodeStats> collect(
      NodeContext node, Traffic traffic, @Nullable ClaimReport claim, boolean digest) {
    List<Share> shares = new ArrayList<>();
    // One shard at a time, so that a digest never keeps the row threads for longer than one takes.
    CompletableFuture<?> done = CompletableFuture.completedFuture(true);
    int shardCount = node.settings().server() ? node.settings().shards() : 0;
    for (int shard : IntStream.range(0, shardCount).toArray()) {
      done =
          done.thenComposeAsync(
              previous -> node.onShard(shard, copy -> shares.add(shareOf(copy, digest))),
              node.executor());
    }
    return done.thenApplyAsync(
        all -> {
          Map<Integer, Table> tables = new HashMap<>();
          shares.forEach(
              share ->
                  share.tables().forEach(table -> tables.merge(table.id(), table, Table::plus)));
          return new NodeStats(
              IntStream.range(0, shardCount)
                  .filter(shard -> shares.get(shard).serving())
                  .boxed()
                  .toList(),
              List.copyOf(tables.values()),
              node.arena().used(),
              node.settings().server() ? node.arena().budget() : 0,
              traffic.sessions.get(),
              traffic.requests.sum(),
              traffic.keys.sum(),
              traffic.nanos.sum() / 1_000,
              traffic.uptimeMillis(),
              loadOf(shares),
              IntStream.range(0, shardCount)
                  .filter(shard -> shares.get(shard).loading())
                  .boxed()
                  .toList(),
              wholeTables(shares),
              folderOf(node.disk()),
              node.disk().fault(),
              node.handshaker().warnings(),
              claim);
        },
        node.executor());
  }

  private static NodeLoad loadOf(List<Share> shares) {
    Map<Integer, KeySample> samples = new HashMap<>();
    for (int shard = 0; shard < shares.size(); shard++) {
      KeySample keys = shares.get(shard).keys();
      if (keys != null) {
        samples.put(shard, keys);
      }
    }
    return NodeLoad.of(samples, shares.stream().flatMap(share -> share.steps().stream()).toList());
  }

  private static List<Integer> wholeTables(List<Share> shares) {
    long serving = shares.stream().filter(Share::serving).count();
    Map<Integer, Long> counts =
        shares.stream()
            .flatMap(share -> share.tables().stream())
            .collect(Collectors.groupingBy(Table::id, Collectors.counting()));
    counts.values().removeIf(count -> count != serving);
    return List.copyOf(counts.keySet());
  }

  private static Status.@Nullable Folder folderOf(NodeDisk disk) {
    LogStatus log = disk.status();
    return log == null
        ? null
        : new Status.Folder(
            String.valueOf(disk.path()),
            log.logBytes(),
            log.limitBytes(),
            log.snapshotBytes(),
            log.freeBytes(),
            log.unsyncedBytes(),
            log.waitedMillis(),
            log.slow(),
            log.damagedCopies());
  }

  private static Share shareOf(Shard shard, boolean digest) {
    List<Table> tables = new ArrayList<>();
    boolean serving = shard.serving() && !shard.loading();
    if (serving) {
      for (TableStats table : shard.rows().stats()) {
        long hash = digest ? shard.rows().digest(table.tableId()) : 0;
        tables.add(
            new Table(
                table.tableId(),
                table.rows(),
                table.bytes(),
                table.skipped(),
                table.evicted(),
                table.step(),
                table.lastSyncStep().group(),
                table.lastSyncStep().number(),
                table.changes(),
                table.lastWrite(),
                hash));
      }
    }
    return new Share(
        serving,
        shard.loading(),
        tables,
        serving ? shard.recentKeys() : null,
        serving ? shard.stepWaits() : List.of());
  }
}
