package io.psnode.trainer.run;

import io.psnode.client.GroupMember;
import io.psnode.client.PsClient;
import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.shuffle.BatchLoader;
import io.psnode.trainer.shuffle.Shuffle.Piece;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A rank of a sync group. Its rows are a function of the step, so it can start at any step. */
final class SyncWorker implements TrainingWorker {
  private final RunState run;
  private final PsClient ps;
  private final SyncPlan plan;
  private final String source;
  private final int rank;
  private final StepCounter counter;
  private final StepRunner stepRunner;

  SyncWorker(RunState run, PsClient ps, SyncPlan plan, String source, int rank) {
    this.run = run;
    this.ps = ps;
    this.plan = plan;
    this.source = source;
    this.rank = rank;
    this.counter =
        new StepCounter(ps, run.model().name(), source, run.job().parallelism().workers(), rank);
    this.stepRunner = new StepRunner(run, plan.steps());
  }

  @Override
  public GroupMember join() {
    Job.Parallelism parallelism = run.job().parallelism();
    GroupMember member =
        ps.join(parallelism.group(run.model().name()).firstStep(counter.stepsDone()), rank);
    if (member.step() > 0 && (rank == 0 || parallelism.rank() == rank)) {
      run.note(
          member.step() < plan.steps()
              ? "resuming at step " + member.step() + " of " + plan.steps()
              : "the model already holds all steps of this job; raise --epochs to train it further");
    }
    return member;
  }

  @Override
  public boolean work(GroupMember member) {
    if (member.step() >= plan.steps()) {
      return true;
    }
    // The queue is empty. Opening it refuses a rank whose data or flags differ from the others'.
    member.queue("agreement", source, 0, run.job().epochs()).next();
    counter.start(member);
    int epochs = run.job().epochs();
    try (BatchLoader loader = new BatchLoader(plan.shuffle())) {
      for (int epoch = 0; epoch < epochs; epoch++) {
        if (member.step() >= plan.firstStep(epoch + 1)) {
          continue;
        }
        Piece following = epoch + 1 < epochs ? plan.share(epoch + 1, rank).get(0) : null;
        if (!trainEpoch(member, loader, epoch, following)) {
          return false;
        }
        if (following != null) {
          run.endEpochs(epoch + 1);
        }
      }
    }
    return true;
  }

  private boolean trainEpoch(
      GroupMember member, BatchLoader loader, int epoch, @Nullable Piece following) {
    List<Piece> pieces = plan.share(epoch, rank);
    long pieceStart = plan.firstStep(epoch);
    for (int at = 0; at < pieces.size(); at++) {
      Piece piece = pieces.get(at);
      long done = member.step() - pieceStart;
      if (done < piece.batches()) {
        Piece next = at + 1 < pieces.size() ? pieces.get(at + 1) : following;
        if (!train(member, loader.load(piece, next).subList((int) done, piece.batches()))) {
          return false;
        }
      }
      pieceStart += piece.batches();
    }
    int idleSteps = (int) (plan.firstStep(epoch + 1) - member.step());
    return train(member, Collections.nCopies(idleSteps, MiniBatch.EMPTY));
  }

  private boolean train(GroupMember member, List<MiniBatch> batches) {
    return stepRunner.train(
        member, batches, member.step(), call -> counter.addPush(call, member.step() + 1));
  }
}
