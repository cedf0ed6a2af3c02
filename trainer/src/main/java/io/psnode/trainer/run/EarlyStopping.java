package io.psnode.trainer.run;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.Keys;
import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.model.BestWeights;
import io.psnode.trainer.model.Scorer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongPredicate;

/**
 * Judges each epoch on held-out rows, and keeps the best. Shared by the workers of one process.
 *
 * <p>Between two epochs no worker trains. One of them scores the held-out rows, copies the model if
 * it is the best so far, and then records the loss in the {@link JobLog}, from which all decide
 * whether to go on. After the last epoch one worker restores the copy. Both tasks can be repeated
 * from their start, so a worker's death or a checkpoint in the middle of them does no harm.
 */
final class EarlyStopping {
  /** Held-out rows of up to this many features are parsed once and kept, in about 30 MB. */
  static final long CACHED_ENTRIES = 1 << 21;

  private final PsClient ps;
  private final RunState run;
  private final JobLog log;
  private final Dataset heldOut;
  private final BestWeights best;
  private final int patience;
  private final List<MiniBatch> cached = new ArrayList<>();

  EarlyStopping(PsClient ps, RunState run, JobLog log, Dataset heldOut, int patience) {
    this.ps = ps;
    this.run = run;
    this.log = log;
    this.heldOut = heldOut;
    this.best = new BestWeights(ps, run.model());
    this.patience = patience;
  }

  /** Which rows are held out, by their number: spread evenly, however the files are sorted. */
  static LongPredicate heldOutRows(double fraction, long seed) {
    long salt = Keys.hash(~seed);
    long below = (long) (fraction * Long.MAX_VALUE);
    return row -> Keys.hash(salt + row) >>> 1 < below;
  }

  Dataset heldOut() {
    return heldOut;
  }

  BestWeights best() {
    return best;
  }

  boolean stops(LossHistory history) {
    return history.stops(run.job().epochs(), patience);
  }

  /** The epochs that have been judged, by this run of the job or an earlier one. */
  LossHistory recorded() {
    LossHistory history = LossHistory.EMPTY;
    while (!stops(history) && log.loss(history.epochs()).isPresent()) {
      history = withRecorded(history);
    }
    return history;
  }

  /** Adds the next epoch, which has been judged. */
  LossHistory withRecorded(LossHistory before) {
    return before.then(loss(before.epochs()));
  }

  private double loss(int epoch) {
    return log.loss(epoch)
        .orElseThrow(
            () ->
                new PsException(
                    "table %s has lost the validation loss of epoch %d"
                        .formatted(log.table().name(), epoch + 1),
                    Outcome.PARTLY_APPLIED));
  }

  /** Judges the epoch that all workers have just ended, and adds it. Every worker calls this. */
  LossHistory judge(GroupMember member, LossHistory before) {
    int epoch = before.epochs();
    once(
        member,
        "judge-" + (epoch + 1),
        () -> {
          double loss = new Scorer(run.model()).loss(this::forEachBatch);
          LossHistory after = before.then(loss);
          if (after.lastIsBest() && !stops(after)) {
            best.save();
          }
          log.setLoss(epoch, loss);
        });
    double loss = loss(epoch);
    run.endEpochs(epoch + 1, loss);
    return before.then(loss);
  }

  /** Returns the model to its best epoch. Every worker calls this. */
  void restore(GroupMember member, LossHistory history) {
    once(
        member,
        "restore",
        () -> {
          if (!history.lastIsBest()) {
            best.restore();
          }
          log.setStage(JobLog.Stage.BEST_RESTORED);
        });
  }

  /** A queue of one split picks a worker, holds the others back, and replaces one that dies. */
  private void once(GroupMember member, String name, Runnable task) {
    DataQueue queue = QueueWorker.open(member, run, name, log.job(), 1, 1);
    while (QueueWorker.next(ps, queue).isPresent()) {
      task.run();
    }
  }

  private synchronized void forEachBatch(Consumer<MiniBatch> action) {
    if (heldOut.entries() > CACHED_ENTRIES) {
      heldOut.forEachBatch(action);
      return;
    }
    if (cached.isEmpty()) {
      heldOut.forEachBatch(cached::add);
    }
    cached.forEach(action);
  }
}
