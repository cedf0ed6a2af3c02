package io.psnode.shards.checkpoint.protocol;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.ClosedNamespaces;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.CurrentAttempt;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.Latest;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.PendingRestore;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes.RestoreOutcome;
import io.psnode.shards.groups.TornStep;
import io.psnode.shards.groups.TornSteps;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.Notes;
import io.psnode.shards.state.Policy;
import io.psnode.shards.state.WriteFence;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What checkpoints ask the coordinator to commit. It may run on a node that sees no checkpoints, so
 * it only hears of results. A decision may arrive twice, or long after its sender gave up.
 */
public sealed interface CheckpointDecision {
  /** Changes the draft, or refuses. */
  void apply(ClusterState.Draft draft, long nowMillis);

  /**
   * Ends the attempt numbered {@code previous}, drops what it staged, and starts the next. A {@code
   * token} of 0 starts none.
   */
  record Begin(long previous, long token) implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      CurrentAttempt current = CheckpointNotes.attempt(draft.notes);
      if (current.number() == previous) {
        endAttempt(draft);
        Notes.write(draft, CheckpointNotes.ATTEMPT, new CurrentAttempt(previous + 1, token));
      } else if (current.token() != token) {
        throw superseded();
      }
    }
  }

  /** Creates the hidden tables that a restore or a clone fills. */
  record Stage(long token, List<TableDef> tables) implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      requireCurrent(draft, token);
      if (draft.catalog.staged().isEmpty() && !tables.isEmpty()) {
        draft.catalog =
            draft.catalog.withStaged(
                tables.stream().map(table -> table.withId(draft.takeId())).toList());
      }
      if (draft.catalog.withStagedPublished().tables().size() > Limits.MAX_TABLES) {
        throw ErrorCode.INVALID.refusal(
            "a cluster holds at most " + Limits.MAX_TABLES + " tables; drop some first");
      }
      List<TableDef> replaced = draft.catalog.replacedBy(tables);
      if (!replaced.stream()
          .map(TableDef::id)
          .collect(Collectors.toSet())
          .containsAll(draft.catalog.freed())) {
        throw ErrorCode.CONFLICT.refusal(
            "another restore has yet to finish; wait for it, restore all of its tables, or drop them");
      }
    }
  }

  /**
   * The point of no return of a restore in place: frees the rows of the tables that it replaces.
   */
  record Free(long token, PendingRestore restore, List<Long> shardBytes)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      requireMayRestore(draft, token, restore.request().requestId());
      if (!restore.equals(CheckpointNotes.pending(draft.catalog, draft.notes))) {
        endPending(draft, restore.request().requestId());
        draft.catalog = draft.catalog.withReplacedFreed(shardBytes);
        Notes.write(draft, CheckpointNotes.PENDING, restore);
        draft.record(
            nowMillis,
            false,
            "restoring checkpoint "
                + restore.source().name()
                + Namespaces.suffix(restore.request().namespace())
                + " in place; calls on its tables wait");
      }
    }
  }

  /**
   * Ends a restore: the staged tables take the place of the live ones.
   *
   * @param filledIds the staged tables as they were loaded. A loss of writes gives them new ids,
   *     and empties them
   * @param name of the checkpoint
   * @param training absent unless all tables were restored
   * @param torn the steps that the staged tables have in some shards only
   */
  record Swap(
      long token,
      List<Integer> filledIds,
      RestoreRequest request,
      String name,
      Manifest.@Nullable Training training,
      List<TornStep> torn,
      @Nullable Latest latest)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      requireMayRestore(draft, token, request.requestId());
      requireWhole(
          draft, filledIds, filledIds.stream().min(Integer::compare).orElse(Integer.MAX_VALUE));
      String namespace = request.namespace();
      if (draft.catalog.freed().isEmpty()) {
        request.requireNewNamesFree(draft.catalog, draft.catalog.staged());
      }
      endPending(draft, request.requestId());
      draft.catalog = draft.catalog.withStagedPublished();
      endAttempt(draft);
      addOutcome(draft, new RestoreOutcome(request.requestId(), 0, name));
      if (training != null) {
        // A sync group counts steps that the tables no longer have, so it must form again.
        draft.groups.removeIf(group -> group.def().isSyncIn(namespace));
        Notes.write(
            draft,
            Notes.nameIn(namespace, CheckpointNotes.STEPS),
            new Manifest.Training(training.groupSteps(), List.of()));
        draft.queues.removeIf(queue -> queue.namespace().equals(namespace));
        training.queues().forEach(saved -> draft.queues.add(queueOf(namespace, saved)));
      }
      if (latest != null) {
        Notes.write(draft, Notes.nameIn(namespace, CheckpointNotes.LATEST), latest);
      }
      String picked = request.tables().isEmpty() ? "" : ", tables " + request.tables();
      String renamed = request.rename().isEmpty() ? "" : " as " + new TreeMap<>(request.rename());
      draft.record(
          nowMillis,
          false,
          "restored checkpoint " + name + Namespaces.suffix(namespace) + picked + renamed);
      ClosedNamespaces.open(draft, namespace);
      TornSteps.add(draft, torn);
      for (TornStep step : torn) {
        draft.record(
            nowMillis,
            true,
            "checkpoint %s has step %d of group '%s' in some shards only"
                .formatted(name, step.step(), step.group()));
      }
    }

    private static DataQueueState queueOf(String namespace, Manifest.SavedQueue saved) {
      List<DataQueueState.Lease> open =
          saved.open().stream().map(ticket -> new DataQueueState.Lease(ticket, 0)).toList();
      return new DataQueueState(
          namespace,
          saved.group(),
          0,
          saved.name(),
          saved.source(),
          saved.splits(),
          saved.epochs(),
          saved.next(),
          open);
    }
  }

  /**
   * Makes sure that a request never restores anything, before its client is told so. It does
   * nothing if the request has got past its point of no return after all.
   */
  record Refuse(long token, RestoreOutcome outcome, boolean alarming)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      PendingRestore pending = CheckpointNotes.pending(draft.catalog, draft.notes);
      if (CheckpointNotes.outcome(draft.notes, outcome.requestId()) != null
          || (pending != null && pending.request().requestId() == outcome.requestId())) {
        return;
      }
      if (CheckpointNotes.attempt(draft.notes).token() == token) {
        endAttempt(draft);
      }
      addOutcome(draft, outcome);
      if (alarming) {
        draft.record(nowMillis, true, outcome.text());
      }
    }
  }

  /**
   * Lets a new cluster serve its clients.
   *
   * @param restored the namespaces that got tables, which they must still have
   * @param lostBefore the ids of the tables that had lost a shard before this start began. It has
   *     replaced all that the store can, so another start would not mend those that are left
   * @param damaged the namespaces with no sound checkpoint, each with a fault
   */
  record Ready(
      long token, List<String> restored, List<Integer> lostBefore, Map<String, String> damaged)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      requireMayRestore(draft, token, token);
      if (!draft.ready
          && (!Set.copyOf(lostBefore).containsAll(draft.build().incompleteTableIds())
              || restored.stream()
                  .anyMatch(namespace -> draft.catalog.tablesIn(namespace).isEmpty()))) {
        throw ErrorCode.RETRY.refusal("loaded rows were lost meanwhile");
      }
      if (!draft.ready) {
        damaged.forEach((namespace, fault) -> ClosedNamespaces.close(draft, namespace, fault));
      }
      draft.ready = true;
      if (draft.catalog.freed().isEmpty()) {
        draft.notes.remove(CheckpointNotes.PROBLEM);
      }
      endAttempt(draft);
    }
  }

  /** Ends a clone: clients see the staged table, which was {@code filledId} as it was loaded. */
  record Cloned(long token, CloneRequest request, int sourceId, int filledId)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      requireMayRestore(draft, token, request.requestId());
      // A shard that was lost before the clone was staged has given it no rows either.
      requireWhole(draft, List.of(filledId), sourceId);
      Tables.requireFree(draft.catalog, draft.catalog.staged().get(0));
      draft.catalog = draft.catalog.withStagedPublished();
      endAttempt(draft);
      addOutcome(draft, new RestoreOutcome(request.requestId(), 0, ""));
      draft.record(
          nowMillis,
          false,
          "cloned table '%s'%s as '%s'%s"
              .formatted(
                  request.table(),
                  Namespaces.suffix(request.namespace()),
                  request.newName(),
                  Namespaces.suffix(request.newNamespace())));
    }
  }

  /** Removes all that the state has of a namespace, once its checkpoints are gone. */
  record DropNamespace(long token, long requestId, String namespace) implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      requireMayRestore(draft, token, requestId);
      draft.catalog =
          draft.catalog.withTables(
              draft.catalog.tables().stream()
                  .filter(table -> !table.namespace().equals(namespace))
                  .toList());
      draft.groups.removeIf(group -> group.def().namespace().equals(namespace));
      draft.queues.removeIf(queue -> queue.namespace().equals(namespace));
      for (String note :
          List.of(CheckpointNotes.LATEST, CheckpointNotes.STEPS, CheckpointNotes.DAMAGED)) {
        draft.notes.remove(Notes.nameIn(namespace, note));
      }
      endAttempt(draft);
      addOutcome(draft, new RestoreOutcome(requestId, 0, ""));
      ClosedNamespaces.open(draft, namespace);
      draft.record(nowMillis, false, "dropped namespace '" + namespace + "'");
    }
  }

  /** Announces a published checkpoint. */
  record Saved(long token, String namespace, @Nullable Latest latest, String event)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      if (CheckpointNotes.attempt(draft.notes).token() == token) {
        endAttempt(draft);
      }
      if (latest != null) {
        Notes.write(draft, Notes.nameIn(namespace, CheckpointNotes.LATEST), latest);
      }
      SaveFailures.clear(draft, namespace, latest != null);
      draft.record(nowMillis, false, event);
    }
  }

  /** Raises a warning that lasts until a save works. See {@link SaveFailures}. */
  record SaveFailed(@Nullable String namespace, boolean picked, String event)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      SaveFailures.add(draft, namespace, picked, nowMillis, event);
      draft.record(nowMillis, true, event);
    }
  }

  /** The latest checkpoint is gone. A save may have replaced it since, and then nothing changes. */
  record Vanished(String namespace, Latest gone, @Nullable Latest before)
      implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      String note = Notes.nameIn(namespace, CheckpointNotes.LATEST);
      if (!gone.equals(Notes.read(draft.notes, note, Latest.class))) {
        return;
      } else if (before == null) {
        draft.notes.remove(note);
      } else {
        Notes.write(draft, note, before);
      }
    }
  }

  /** Names the checkpoints that a new cluster found damaged. */
  record PassOver(String namespace, List<Long> ids) implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      if (!draft.ready) {
        Notes.write(
            draft,
            Notes.nameIn(namespace, CheckpointNotes.DAMAGED),
            new CheckpointNotes.Damaged(ids));
      }
    }
  }

  /** {@code blocking} says that this is what holds up a restore that clients wait for. */
  record Alarm(String event, boolean blocking) implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      if (!blocking || !event.equals(draft.notes.put(CheckpointNotes.PROBLEM, event))) {
        draft.record(nowMillis, true, event);
      }
    }
  }

  /** A stopping server that sees no other stay raises the {@link WriteFence}. */
  record RaiseFence(long node, long requestId) implements CheckpointDecision {
    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      if (draft.nodes.stream().anyMatch(other -> other.id() == node && other.leaving())) {
        WriteFence.raise(draft, requestId);
        if (!draft.catalog.staged().isEmpty()) {
          endAttempt(draft); // That restore can no longer end, and the save must not wait for it.
        }
      }
    }
  }

  /**
   * A server that stays lifts the {@link WriteFence}, once no shard depends on the memory of a
   * stopping one. If shards have gone with those servers, the last checkpoint has all their writes,
   * so the cluster starts from it as a new one would.
   */
  record LiftFence(long node) implements CheckpointDecision {
    /** Whether this decision would change the state. */
    public boolean isDue(ClusterState state) {
      return WriteFence.isUp(state) && !WriteFence.isUp(state.edit(draft -> apply(draft, 0)));
    }

    @Override
    public void apply(ClusterState.Draft draft, long nowMillis) {
      WriteFence fence = WriteFence.in(draft.notes);
      if (fence == null
          || draft.nodes.stream()
              .noneMatch(other -> other.id() == node && other.server() && !other.leaving())) {
        return;
      }
      if (draft.placements.stream().anyMatch(shard -> shard.lostBelowId() > fence.id())) {
        WriteFence.lift(draft);
        if (Policy.of(draft.nodes).checkpoints() && !survivesOnDisk(draft, fence)) {
          draft.ready = false;
          draft.catalog = draft.catalog.withAllRolledBack();
          draft.record(
              nowMillis,
              true,
              "shards went with the servers that stopped, so the cluster starts again from the latest checkpoint");
        }
        return;
      }
      Set<Long> keepers =
          draft.nodes.stream()
              .filter(other -> !other.leaving() || other.durable())
              .map(NodeInfo::id)
              .collect(Collectors.toSet());
      if (draft.placements.stream()
          .allMatch(
              shard -> shard.inSync().stream().anyMatch(copy -> keepers.contains(copy.node())))) {
        WriteFence.lift(draft);
      }
    }

    /** Rows in a data folder are never given up for a checkpoint, which may not have been taken. */
    private static boolean survivesOnDisk(ClusterState.Draft draft, WriteFence fence) {
      return draft.placements.stream()
          .filter(shard -> shard.lostBelowId() <= fence.id())
          .flatMap(shard -> shard.inSync().stream())
          .map(copy -> draft.node(copy.node()))
          .anyMatch(holder -> holder != null && holder.durable());
    }
  }

  private static Refusal superseded() {
    return ErrorCode.RETRY.refusal("another server took over");
  }

  private static void requireCurrent(ClusterState.Draft draft, long token) {
    if (CheckpointNotes.attempt(draft.notes).token() != token) {
      throw superseded();
    }
  }

  private static void requireMayRestore(ClusterState.Draft draft, long token, long requestId) {
    requireCurrent(draft, token);
    if (CheckpointNotes.outcome(draft.notes, requestId) != null) {
      throw superseded();
    } else if (WriteFence.in(draft.notes) != null) {
      throw ErrorCode.RETRY.refusal(WriteFence.REASON);
    }
  }

  /** Refuses if the staged tables were emptied, or a shard was lost since this id was given. */
  private static void requireWhole(
      ClusterState.Draft draft, List<Integer> filledIds, int oldestId) {
    if (!filledIds.equals(draft.catalog.stagedIds())
        || draft.placements.stream().anyMatch(placement -> placement.lostBelowId() > oldestId)) {
      throw ErrorCode.RETRY.refusal("loaded rows were lost meanwhile");
    }
  }

  private static void endAttempt(ClusterState.Draft draft) {
    long number = CheckpointNotes.attempt(draft.notes).number();
    Notes.write(draft, CheckpointNotes.ATTEMPT, new CurrentAttempt(number, 0));
    if (!draft.catalog.staged().isEmpty()) {
      draft.catalog = draft.catalog.withStaged(List.of());
    }
  }

  /** A restore that cannot finish, as when all its files are lost, gives way to another. */
  private static void endPending(ClusterState.Draft draft, long successor) {
    PendingRestore pending = CheckpointNotes.pending(draft.catalog, draft.notes);
    if (pending != null && pending.request().requestId() != successor) {
      addOutcome(
          draft,
          new RestoreOutcome(
              pending.request().requestId(),
              ErrorCode.CONFLICT.number(),
              "a later restore replaced the tables before this one had finished"));
    }
    draft.notes.remove(CheckpointNotes.PENDING);
    draft.notes.remove(CheckpointNotes.PROBLEM);
  }

  /** A client repeats its request for seconds, so the outcomes of the last few suffice. */
  private static void addOutcome(ClusterState.Draft draft, RestoreOutcome outcome) {
    List<RestoreOutcome> kept =
        Stream.concat(Stream.of(outcome), CheckpointNotes.outcomes(draft.notes).stream())
            .limit(16)
            .toList();
    Notes.write(draft, CheckpointNotes.OUTCOMES, new CheckpointNotes.Outcomes(kept));
  }
}
