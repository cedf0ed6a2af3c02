package io.psnode.trainer.run;

import io.psnode.client.DataQueue;
import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.data.Loader;
import io.psnode.trainer.data.Shuffle;
import io.psnode.trainer.data.Shuffle.Piece;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A worker of an async or ssp group: it takes splits of the data from the group's queue. */
final class QueueWorker implements Worker {
  private static final int MAX_SPLITS = 1_024;

  private final Run run;
  private final PsClient ps;
  private final Shuffle shuffle;
  private final String source;
  private final int splits;
  private final long stepsInEpoch;
  private final Stepper stepper;

  private long highestTicket;
  private int plannedEpoch;
  private List<Piece> plan;

  QueueWorker(Run run, PsClient ps, Shuffle shuffle, String source) {
    this.run = run;
    this.ps = ps;
    this.shuffle = shuffle;
    // An unfinished queue outlives its group, and must not be resumed for a model that is new.
    this.source = source + ", model " + Long.toHexString(run.model().identity());
    this.splits = Math.min(MAX_SPLITS, shuffle.pieces());
    this.plan = shuffle.epoch(0);
    this.stepsInEpoch = batches(plan);
    this.stepper = new Stepper(run, stepsInEpoch * run.job().epochs());
  }

  @Override
  public GroupMember join() {
    Job.Team team = run.job().team();
    return team.rank() == Job.Team.ALL_RANKS
        ? ps.join(team.group(run.model().name()))
        : ps.join(team.group(run.model().name()), team.rank());
  }

  @Override
  public boolean work(GroupMember member) {
    DataQueue queue = member.queue("train", source, splits, run.job().epochs());
    long lastTicket = -1;
    try (Loader loader = new Loader(shuffle)) {
      for (Optional<DataQueue.Split> next = queue.next(); next.isPresent(); next = queue.next()) {
        DataQueue.Split split = next.get();
        long ticket = (long) split.epoch() * splits + split.index();
        if (lastTicket >= 0) {
          run.endEpochs(split.epoch());
        } else if (ticket == 0 && highestTicket > 0) {
          run.note("the others finished the job meanwhile");
          return true;
        } else if (split.epoch() > 0) {
          run.note("joining the job in epoch " + (split.epoch() + 1));
        }
        highestTicket = Math.max(highestTicket, ticket);
        // Workers of one speed take turns, so the last stride is the best guess at the next.
        long stride = lastTicket < 0 ? run.job().team().workers() : ticket - lastTicket;
        lastTicket = ticket;
        if (!train(member, loader, split, ticket + Math.max(1, stride))) {
          return false;
        }
      }
    }
    return true;
  }

  private boolean train(GroupMember member, Loader loader, DataQueue.Split split, long nextTicket) {
    List<Piece> pieces = plan(split.epoch());
    int end = firstPiece(split.index() + 1);
    for (int at = firstPiece(split.index()); at < end; at++) {
      Piece likelyNext = at + 1 < end ? pieces.get(at + 1) : firstPieceOf(nextTicket);
      // Counted from the place in the data, so that workers who come late agree on the rate.
      long before =
          Math.min(batches(pieces.subList(0, at)), stepsInEpoch - pieces.get(at).batches());
      long step = split.epoch() * stepsInEpoch + Math.max(0, before);
      if (!stepper.train(member, loader.load(pieces.get(at), likelyNext), step, call -> {})) {
        return false;
      }
    }
    return true;
  }

  private @Nullable Piece firstPieceOf(long ticket) {
    long epoch = ticket / splits;
    return epoch < run.job().epochs() ? plan((int) epoch).get(firstPiece(ticket % splits)) : null;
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
