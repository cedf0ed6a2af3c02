package io.psnode.trainer.run;

import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.shuffle.BatchLoader;
import io.psnode.trainer.shuffle.Shuffle;
import io.psnode.trainer.shuffle.Shuffle.Piece;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A worker of an async or ssp group: it takes splits of the data from the group's queue. */
final class QueueWorker implements TrainingWorker {
  private static final int MAX_SPLITS = 1_024;

  private final RunState run;
  private final PsClient ps;
  private final Shuffle shuffle;
  private final String source;
  private final int splits;
  private final long stepsInEpoch;
  private final StepRunner stepRunner;

  private long highestPosition;
  private int plannedEpoch;
  private List<Piece> plan;

  QueueWorker(RunState run, PsClient ps, Shuffle shuffle, String source) {
    this.run = run;
    this.ps = ps;
    this.shuffle = shuffle;
    // An unfinished queue outlives its group, and must not be resumed for a model that is new.
    this.source = source + ", model " + Long.toHexString(run.model().identity());
    this.splits = Math.min(MAX_SPLITS, shuffle.pieces());
    this.plan = shuffle.epoch(0);
    this.stepsInEpoch = batches(plan);
    this.stepRunner = new StepRunner(run, stepsInEpoch * run.job().epochs());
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
    DataQueue queue = member.queue("train", source, splits, run.job().epochs());
    long lastPosition = -1;
    try (BatchLoader loader = new BatchLoader(shuffle)) {
      for (Optional<DataQueue.Split> next = queue.next(); next.isPresent(); next = queue.next()) {
        DataQueue.Split split = next.get();
        long position = (long) split.epoch() * splits + split.index();
        if (lastPosition >= 0) {
          run.endEpochs(split.epoch());
        } else if (position == 0 && highestPosition > 0) {
          run.note("the others finished the job meanwhile");
          return true;
        } else if (split.epoch() > 0) {
          run.note("joining the job in epoch " + (split.epoch() + 1));
        }
        highestPosition = Math.max(highestPosition, position);
        // Equally fast workers take splits in turn, so prefetch the split one stride ahead.
        long stride =
            lastPosition < 0 ? run.job().parallelism().workers() : position - lastPosition;
        lastPosition = position;
        if (!train(member, loader, split, position + Math.max(1, stride))) {
          return false;
        }
      }
    }
    return true;
  }

  private boolean train(
      GroupMember member, BatchLoader loader, DataQueue.Split split, long nextPosition) {
    List<Piece> pieces = plan(split.epoch());
    int end = firstPiece(split.index() + 1);
    for (int at = firstPiece(split.index()); at < end; at++) {
      Piece likelyNext = at + 1 < end ? pieces.get(at + 1) : firstPieceOf(nextPosition);
      // Counted from the place in the data, so that workers who come late agree on the rate.
      long before =
          Math.min(batches(pieces.subList(0, at)), stepsInEpoch - pieces.get(at).batches());
      long step = split.epoch() * stepsInEpoch + Math.max(0, before);
      if (!stepRunner.train(member, loader.load(pieces.get(at), likelyNext), step, call -> {})) {
        return false;
      }
    }
    return true;
  }

  private @Nullable Piece firstPieceOf(long position) {
    long epoch = position / splits;
    return epoch < run.job().epochs() ? plan((int) epoch).get(firstPiece(position % splits)) : null;
  }

  private int firstPiece(long split) {
    return (int) (split * shuffle.pieces() / splits);
  }

  private List<Piece> plan(int epoch) {
    if (epoch != plannedEpoch) {
      plan = shuffle.epoch(epoch);
      plannedEpoch = epoch;
    }
    return plan;
  }

  private static long batches(List<Piece> pieces) {
    return pieces.stream().mapToLong(Piece::batches).sum();
  }
}
