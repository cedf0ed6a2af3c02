package io.psnode.trainer.run;

import io.psnode.api.PsException;
import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.shuffle.BatchLoader;
import io.psnode.trainer.shuffle.Shuffle;
import io.psnode.trainer.shuffle.Shuffle.Piece;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A worker of an async or ssp group: it takes splits of the data from the group's queue. A job that
 * holds out rows has a queue for each epoch, whose end makes all workers wait for the judgement.
 */
final class QueueWorker implements TrainingWorker {
  private static final int MAX_SPLITS = 1_024;

  /** A job that stops early, and where it records how far it is. */
  record Validated(EarlyStopping stopping, JobLog log) {}

  private final RunState run;
  private final PsClient ps;
  private final Shuffle shuffle;
  private final String description;
  private final @Nullable Validated validated;
  private final long stepsInEpoch;
  private final StepRunner stepRunner;

  private long highestPosition;

  QueueWorker(
      RunState run,
      PsClient ps,
      Shuffle shuffle,
      String description,
      @Nullable Validated validated) {
    this.run = run;
    this.ps = ps;
    this.shuffle = shuffle;
    this.description = description;
    this.validated = validated;
    this.stepsInEpoch = batches(shuffle.epoch(0));
    this.stepRunner = new StepRunner(run, stepsInEpoch * run.job().epochs());
  }

  /** An unfinished queue outlives its group, and must not be resumed for a model that is new. */
  static DataQueue open(
      GroupMember member, RunState run, String name, String job, int splits, int epochs) {
    return member.queue(
        name, job + ", model " + Long.toHexString(run.model().identity()), splits, epochs);
  }

  /** Waits for as long as a living member holds the last split, and the cluster answers. */
  static Optional<DataQueue.Split> next(PsClient ps, DataQueue queue) {
    while (true) {
      try {
        return queue.next();
      } catch (PsException.Timeout stillHeld) {
        // This times out in turn if the cause was the cluster.
        ps.tables();
      }
    }
  }

  @Override
  public GroupMember join() {
    Job.Parallelism parallelism = run.job().parallelism();
    return parallelism.rank() == Job.Parallelism.ALL_RANKS
        ? ps.join(parallelism.group(run.model().name()))
        : ps.join(parallelism.group(run.model().name()), parallelism.rank());
  }

  @Override
  public boolean work(GroupMember member) {
    try (Splits splits = new Splits(shuffle, run.job().epochs())) {
      return validated == null
          ? trainAllEpochs(member, splits)
          : trainWhileImproving(member, splits, validated.stopping(), validated.log());
    }
  }

  private boolean trainAllEpochs(GroupMember member, Splits splits) {
    DataQueue queue = open(member, run, "train", description, splits.count, run.job().epochs());
    for (Optional<DataQueue.Split> next = next(ps, queue);
        next.isPresent();
        next = next(ps, queue)) {
      DataQueue.Split split = next.get();
      long position = (long) split.epoch() * splits.count + split.index();
      if (splits.lastPosition >= 0) {
        run.endEpochs(split.epoch(), Double.NaN);
      } else if (position == 0 && highestPosition > 0) {
        run.note("the others finished the job meanwhile");
        return true;
      } else if (split.epoch() > 0) {
        run.note("joining the job in epoch " + (split.epoch() + 1));
      }
      highestPosition = Math.max(highestPosition, position);
      if (!splits.train(member, split.epoch(), split.index(), split.epoch() * stepsInEpoch)) {
        return false;
      }
    }
    return true;
  }

  private boolean trainWhileImproving(
      GroupMember member, Splits splits, EarlyStopping stopping, JobLog log) {
    LossHistory history = stopping.recorded();
    if (history.epochs() > 0) {
      run.note("joining the job after epoch " + history.epochs());
    }
    for (; !stopping.stops(history); history = stopping.judge(member, history)) {
      int epoch = history.epochs();
      if (!trainQueue(member, "epoch-" + (epoch + 1), splits, epoch, epoch * stepsInEpoch)) {
        return false;
      }
    }
    JobLog.Stage stage = log.stage();
    if (stage == JobLog.Stage.EPOCHS) {
      stopping.restore(member, history);
    }
    Shuffle heldOut = new Shuffle(stopping.heldOut(), run.job().seed(), run.job().batchRows(), 0);
    try (Splits last = new Splits(heldOut, 1)) {
      return stage == JobLog.Stage.FINISHED
          || trainQueue(member, "held-out", last, 0, history.epochs() * stepsInEpoch);
    }
  }

  private boolean trainQueue(
      GroupMember member, String name, Splits splits, int epoch, long firstStep) {
    DataQueue queue = open(member, run, name, description, splits.count, 1);
    for (Optional<DataQueue.Split> next = next(ps, queue);
        next.isPresent();
        next = next(ps, queue)) {
      if (!splits.train(member, epoch, next.get().index(), firstStep)) {
        return false;
      }
    }
    return true;
  }

  private static long batches(List<Piece> pieces) {
    return pieces.stream().mapToLong(Piece::batches).sum();
  }

  /** A shuffle's pieces, grouped into the splits of a queue. */
  private final class Splits implements AutoCloseable {
    private final Shuffle order;
    private final int epochs;
    private final int count;
    private final BatchLoader loader;

    /** The split that was trained last, counted over all epochs. */
    private long lastPosition = -1;

    private int plannedEpoch;
    private List<Piece> plan;

    Splits(Shuffle order, int epochs) {
      this.order = order;
      this.epochs = epochs;
      this.count = Math.min(MAX_SPLITS, order.pieces());
      this.loader = new BatchLoader(order);
      this.plan = order.epoch(0);
    }

    /** Trains on a split, and returns false if the run was stopped first. */
    boolean train(GroupMember member, int epoch, int split, long epochStart) {
      long position = (long) epoch * count + split;
      // Equally fast workers take splits in turn, so prefetch the split one stride ahead.
      long stride = lastPosition < 0 ? run.job().parallelism().workers() : position - lastPosition;
      lastPosition = position;
      List<Piece> pieces = plan(epoch);
      int end = firstPiece(split + 1);
      for (int at = firstPiece(split); at < end; at++) {
        Piece likelyNext =
            at + 1 < end ? pieces.get(at + 1) : firstPieceOf(position + Math.max(1, stride));
        // Counted from the place in the data, so that workers who come late agree on the rate.
        long before =
            Math.min(batches(pieces.subList(0, at)), stepsInEpoch - pieces.get(at).batches());
        List<MiniBatch> batches = loader.load(pieces.get(at), likelyNext);
        if (!stepRunner.train(member, batches, epochStart + Math.max(0, before), call -> {})) {
          return false;
        }
      }
      return true;
    }

    private @Nullable Piece firstPieceOf(long position) {
      long epoch = position / count;
      return epoch < epochs ? plan((int) epoch).get(firstPiece(position % count)) : null;
    }

    private int firstPiece(long split) {
      return (int) (split * order.pieces() / count);
    }

    private List<Piece> plan(int epoch) {
      if (epoch != plannedEpoch) {
        plan = order.epoch(epoch);
        plannedEpoch = epoch;
      }
      return plan;
    }

    @Override
    public void close() {
      loader.close();
    }
  }
}
