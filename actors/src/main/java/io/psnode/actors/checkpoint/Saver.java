package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.table.TableMark;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.Status;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The steps of a save. It is written under a hidden name, and becomes visible only in the last
 * step.
 */
final class Saver {
  private static final Logger LOG = LoggerFactory.getLogger(Saver.class);

  /** A restore reads the whole chain, and retention must keep all of it. */
  private static final int MAX_CHAIN = 64;

  private final NodeContext node;
  private final CheckpointFolder folder;
  private final CheckpointDecisions decisions;
  private final Consumer<String> alarm;

  Saver(
      NodeContext node,
      CheckpointFolder folder,
      CheckpointDecisions decisions,
      Consumer<String> alarm) {
    this.node = node;
    this.folder = folder;
    this.decisions = decisions;
    this.alarm = alarm;
  }

  /** One attempt. After a {@code retry} refusal, another may succeed. */
  Manifest save(CheckpointCalls.Save request, CheckpointLeader.Job job) {
    CheckpointFolder.Listing listing = folder.list();
    // The server that was first asked may have finished it, and died before it could say so.
    Optional<Manifest> done =
        listing.readable().stream().filter(saved -> saved.id() == request.requestId()).findAny();
    if (done.isPresent()) {
      return done.get();
    }
    if (request.name() != null && folder.exists(request.name())) {
      throw ErrorCode.CONFLICT.refusal(
          "checkpoint " + request.name() + " exists; choose another name, or delete it");
    }
    long attempt = ThreadLocalRandom.current().nextLong();
    decisions.begin(attempt, List.of());
    ClusterState state = node.state();
    List<TableDef> tables =
        Manifest.pick(
            state.catalog().tables(),
            Objects.requireNonNullElse(request.tables(), List.of()),
            "the cluster");
    requireIntact(state, tables);
    Manifest base =
        request.incremental() ? baseFor(listing, tables, state.placements().size()) : null;
    Path partial = folder.partial(attempt);
    folder.discardPartials();
    folder.create(partial);
    try {
      List<Integer> ids = tables.stream().map(TableDef::id).toList();
      var assignment =
          new CheckpointWorker.Assignment(
              attempt,
              state.version(),
              List.of(),
              ids,
              base == null ? null : base.name(),
              List.of(),
              Map.of(),
              state.nodes().stream().filter(NodeInfo::server).allMatch(NodeInfo::leaving));
      Map<String, Long> steps = write(state, assignment, job);
      List<Manifest.Part> parts = folder.collectParts(partial, state.placements().size());
      Manifest manifest = describe(request, listing, base, tables, training(state, steps), parts);
      folder.publish(partial, manifest);
      return manifest;
    } finally {
      folder.discard(partial);
    }
  }

  /**
   * Prunes old checkpoints and records the save as an event. A failure here does not fail the save.
   */
  void announce(Manifest saved) {
    CheckpointCalls.Info info = CheckpointLeader.infoOf(saved);
    String event =
        String.format(
            Locale.ROOT,
            "saved checkpoint %s: %,d rows, %.1f MB",
            saved.name(),
            info.rows(),
            info.bytes() / 1e6);
    try {
      folder.prune(node.settings().checkpointKeep(), CheckpointDecisions.damaged(node.state()));
    } catch (Refusal refusal) {
      LOG.warn("Older checkpoints stay: {}", refusal.getMessage());
    }
    try {
      decisions.saved(
          new CheckpointDecisions.Saved(
              saved.resumable() ? new Status.Checkpoint(saved.name(), saved.createdMillis()) : null,
              saved.tables().isEmpty(),
              event));
    } catch (Refusal noCoordinator) {
      LOG.info("{}", event);
    }
  }

  /** Saves this node's own copies, with no help from the cluster that has downed it. */
  Manifest rescue(ClusterState state) {
    long id = ThreadLocalRandom.current().nextLong();
    Path partial = folder.partialRescue(id);
    List<TableDef> tables = state.catalog().tables();
    folder.create(partial);
    try (ShardSaver saver = new ShardSaver(node, partial, new CheckpointWorker.Task())) {
      saver.saveAll(state.placements().size(), tables.stream().map(TableDef::id).toList());
      List<Manifest.Part> parts = folder.collectParts(partial, state.placements().size());
      long sequence = nextSequence(folder.list());
      String name = String.format(Locale.ROOT, "rescue-%06d-%04x", sequence, id & 0xFFFF);
      Manifest manifest =
          new Manifest(
              Manifest.Versions.CURRENT,
              id,
              name,
              Manifest.RESCUE,
              sequence,
              System.currentTimeMillis(),
              null,
              true,
              "",
              tables,
              training(state, Map.of()),
              parts);
      folder.publish(partial, manifest);
      return manifest;
    } finally {
      folder.discard(partial);
    }
  }

  private static void requireIntact(ClusterState state, List<TableDef> tables) {
    if (!state.ready()) {
      throw ErrorCode.RETRY.refusal("the cluster is not ready");
    }
    for (int shard : state.lostShards()) {
      for (TableDef table : tables) {
        if (table.id() < state.placements().get(shard).lostBelowId()) {
          throw ErrorCode.SHARD_LOST.refusal(
              "every copy of shard %d was lost, so table '%s' is incomplete; restore it, or drop it"
                  .formatted(shard, table.name()));
        }
      }
    }
  }

  /** The newest sound checkpoint that has these tables, if its chain may grow. */
  private @Nullable Manifest baseFor(
      CheckpointFolder.Listing listing, List<TableDef> tables, int shardCount) {
    Set<Integer> ids = tables.stream().map(TableDef::id).collect(Collectors.toSet());
    Manifest newest =
        listing.readable().stream()
            .filter(
                saved ->
                    !saved.kind().equals(Manifest.RESCUE) && saved.shards().size() == shardCount)
            .filter(
                saved ->
                    saved.allTables()
                        || saved.tables().stream().map(TableDef::id).toList().containsAll(ids))
            .reduce((older, newer) -> newer)
            .orElse(null);
    try {
      return newest != null && folder.chain(newest.name()).links().size() < MAX_CHAIN
          ? newest
          : null;
    } catch (Refusal damaged) {
      LOG.warn("Saving in full, as {}", damaged.getMessage());
      return null;
    }
  }

  /**
   * Stops sync groups, lets each shard catch up with the furthest, and takes the snapshots at that
   * step.
   */
  private Map<String, Long> write(
      ClusterState state, CheckpointWorker.Assignment unscheduled, CheckpointLeader.Job job) {
    CheckpointAttempt workers = new CheckpointAttempt(node, state, job);
    workers.prepare(unscheduled);
    CheckpointWorker.Assignment assignment = unscheduled;
    List<Map<Integer, Long>> reached;
    try {
      if (state.groups().stream().anyMatch(group -> group.def().sync())) {
        assignment =
            assignment.atSteps(
                merge(workers.run(CheckpointWorker.STOP_STEPS, assignment), Math::max));
      }
      reached = workers.run(CheckpointWorker.WRITE, assignment);
    } catch (Refusal refusal) {
      workers.cancel(assignment);
      throw refusal;
    }
    Map<String, Long> steps = new TreeMap<>(CheckpointDecisions.restoredSteps(state));
    Map<Integer, Long> highest = merge(reached, Math::max);
    merge(reached, Math::min)
        .forEach(
            (id, step) -> {
              Group group = node.state().group(id);
              if (group != null) {
                steps.put(group.def().name(), step);
                if (!step.equals(highest.get(id))) {
                  alarm.accept(
                      "group '%s' is stuck within step %d: the checkpoint has that step in some shards only"
                          .formatted(group.def().name(), step));
                }
              }
            });
    return steps;
  }

  private static Map<Integer, Long> merge(
      List<Map<Integer, Long>> ofShards, BiFunction<Long, Long, Long> pick) {
    Map<Integer, Long> merged = new HashMap<>();
    ofShards.forEach(steps -> steps.forEach((group, step) -> merged.merge(group, step, pick)));
    return merged;
  }

  /**
   * Data queues are saved as they were before the snapshot, so a restore may repeat a split but
   * never skips one.
   */
  private static Manifest.Training training(ClusterState state, Map<String, Long> steps) {
    return new Manifest.Training(
        steps,
        state.queues().stream()
            .map(
                queue ->
                    new Manifest.SavedQueue(
                        queue.group(),
                        queue.name(),
                        queue.source(),
                        queue.splits(),
                        queue.epochs(),
                        queue.next(),
                        queue.open().stream().map(lease -> lease.ticket()).toList()))
            .toList());
  }

  private Manifest describe(
      CheckpointCalls.Save request,
      CheckpointFolder.Listing listing,
      @Nullable Manifest base,
      List<TableDef> tables,
      Manifest.Training training,
      List<Manifest.Part> parts) {
    long sequence = nextSequence(listing);
    while (folder.exists(automaticName(sequence))) {
      sequence++;
    }
    boolean buildsOnBase =
        parts.stream().flatMap(part -> part.tables().stream()).anyMatch(TableMark::changesOnly);
    return new Manifest(
        Manifest.Versions.CURRENT,
        request.requestId(),
        Objects.requireNonNullElse(request.name(), automaticName(sequence)),
        request.name() == null ? Manifest.AUTOMATIC : Manifest.NAMED,
        sequence,
        System.currentTimeMillis(),
        base != null && buildsOnBase ? new Manifest.Base(base.name(), base.id()) : null,
        request.tables() == null || request.tables().isEmpty(),
        Objects.requireNonNullElse(request.blob(), ""),
        tables,
        training,
        parts);
  }

  private static long nextSequence(CheckpointFolder.Listing listing) {
    return 1 + listing.readable().stream().mapToLong(Manifest::sequence).max().orElse(0);
  }

  private static String automaticName(long sequence) {
    return String.format(Locale.ROOT, "auto-%06d", sequence);
  }
}
