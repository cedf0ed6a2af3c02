package io.psnode.actors.checkpoint;

import io.psnode.actors.control.NodeContext;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.checkpoint.Manifest;
import io.psnode.shards.table.TableRules;
import io.psnode.transport.CheckpointCalls;
import io.psnode.transport.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;

/**
 * The steps of a restore. Rows are loaded into staged tables, which clients cannot see, and one
 * decision then swaps those in. So a failure at any point leaves the live tables as they were.
 */
final class Restorer {
  private final NodeContext node;
  private final CheckpointFolder folder;
  private final CheckpointDecisions decisions;

  Restorer(NodeContext node, CheckpointFolder folder, CheckpointDecisions decisions) {
    this.node = node;
    this.folder = folder;
    this.decisions = decisions;
  }

  /** One attempt. After a {@code retry} refusal, another may succeed. */
  Manifest restore(CheckpointCalls.Restore request, CheckpointLeader.Job job) {
    long attempt = ThreadLocalRandom.current().nextLong();
    decisions.begin(attempt, List.of());
    // An earlier attempt may have succeeded and lost its answer. Restoring again would undo the
    // writes since.
    CheckpointDecisions.LastRestore last = CheckpointDecisions.lastRestore(node.state());
    if (last != null && last.requestId() == request.requestId()) {
      return folder.read(last.name());
    }
    if (node.state().placements().isEmpty()) {
      throw ErrorCode.RETRY.refusal("the cluster is waiting for its servers");
    }
    String name =
        request.name() != null
            ? request.name()
            : folder.list().latest(CheckpointDecisions.damaged(node.state())).name();
    Manifest saved = folder.chain(name).last();
    List<String> names = Objects.requireNonNullElse(request.tables(), List.of());
    List<TableDef> tables = saved.pick(names).stream().map(TableRules::normalize).toList();
    load(attempt, saved, tables, job);
    boolean whole = names.isEmpty() && saved.allTables();
    String event =
        "restored checkpoint " + saved.name() + (names.isEmpty() ? "" : ", tables " + names);
    Status.Checkpoint latest =
        node.state().ready() || !saved.resumable()
            ? null
            : new Status.Checkpoint(saved.name(), saved.createdMillis());
    var restore = new CheckpointDecisions.LastRestore(request.requestId(), saved.name());
    job.version =
        decisions.restored(
            new CheckpointDecisions.Restored(
                attempt,
                restore,
                whole ? saved.training() : null,
                new CheckpointDecisions.Saved(latest, saved.tables().isEmpty(), event)));
    return saved;
  }

  private void load(long attempt, Manifest saved, List<TableDef> tables, CheckpointLeader.Job job) {
    CheckpointDecisions.Begun begun = decisions.begin(attempt, tables);
    List<Integer> savedIds = tables.stream().map(TableDef::id).toList();
    var assignment =
        new CheckpointWorker.Assignment(
            attempt,
            begun.version(),
            List.of(),
            begun.stagedIds(),
            saved.name(),
            savedIds,
            Map.of(),
            false);
    CheckpointAttempt workers = new CheckpointAttempt(node, node.state(), job);
    try {
      workers.prepare(assignment);
      workers.run(CheckpointWorker.LOAD, assignment);
    } catch (Refusal refusal) {
      workers.cancel(assignment);
      // The staged tables are gone if another server has taken over.
      boolean superseded =
          refusal.code() == ErrorCode.NOT_FOUND
              && !node.state().catalog().staged().stream()
                  .map(TableDef::id)
                  .toList()
                  .equals(begun.stagedIds());
      throw superseded ? ErrorCode.RETRY.refusal(refusal.getMessage()) : refusal;
    }
  }

  /** Frees the rows of a restore that failed, or whose server died. */
  void dropStaged() {
    if (!node.state().catalog().staged().isEmpty()) {
      decisions.begin(0, List.of());
    }
  }

  /**
   * Makes a new cluster ready, from the newest undamaged checkpoint. If there are checkpoints and
   * all are damaged, it refuses, since training from scratch would soon prune them. After any fault
   * other than damage it refuses too, and is called again, as that fault may be transient.
   */
  void coldStart(CheckpointLeader.Job job) {
    decisions.begin(0, List.of());
    if (node.state().ready()) {
      return;
    }
    CheckpointFolder.Listing listing = folder.list();
    List<Manifest> candidates = listing.resumable();
    List<String> faults = new ArrayList<>();
    listing.unreadable().forEach(fault -> faults.add(fault.getMessage()));
    faults.forEach(fault -> decisions.alarm("passing over a damaged checkpoint: " + fault, false));
    List<Long> damaged = new ArrayList<>();
    for (Manifest candidate : candidates) {
      // Record the skipped ones first: trainers resume from the latest checkpoint's blob, which
      // must match the restored rows.
      decisions.passedOver(damaged);
      try {
        restore(
            new CheckpointCalls.Restore(
                ThreadLocalRandom.current().nextLong(), candidate.name(), null),
            job);
        mentionRescue(listing, candidate.sequence());
        return;
      } catch (Refusal refusal) {
        if (!refusal.isDamage()) {
          throw refusal;
        }
        faults.add(refusal.getMessage());
        damaged.add(candidate.id());
        decisions.alarm(
            "passing over damaged checkpoint "
                + candidate.name()
                + ", so what it alone holds is lost: "
                + refusal.getMessage(),
            false);
      }
    }
    if (!faults.isEmpty()) {
      throw ErrorCode.FAILED.refusal(
          "no checkpoint can be restored. Repair one, or move them away to start empty: "
              + faults.get(0));
    }
    decisions.restored(
        new CheckpointDecisions.Restored(
            0,
            new CheckpointDecisions.LastRestore(0, ""),
            null,
            new CheckpointDecisions.Saved(null, false, "")));
    mentionRescue(listing, 0);
  }

  private void mentionRescue(CheckpointFolder.Listing listing, long restoredSequence) {
    listing.readable().stream()
        .filter(
            saved -> saved.kind().equals(Manifest.RESCUE) && saved.sequence() > restoredSequence)
        .reduce((older, newer) -> newer)
        .ifPresent(
            rescue ->
                decisions.alarm(
                    "a downed server left a newer checkpoint; to use it, run: restore --name "
                        + rescue.name(),
                    false));
  }
}
