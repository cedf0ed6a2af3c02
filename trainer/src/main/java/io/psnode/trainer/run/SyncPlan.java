package io.psnode.trainer.run;

import io.psnode.trainer.shuffle.Shuffle;
import io.psnode.trainer.shuffle.Shuffle.Piece;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Which rows each rank of a sync group trains on at each step. Every epoch lasts as long as its
 * largest share, so all ranks end it at the same step. Immutable.
 */
final class SyncPlan {
  private final Shuffle shuffle;
  private final int ranks;
  private final long[] firstSteps;

  SyncPlan(Shuffle shuffle, int ranks, int epochs, long firstStep) {
    this.shuffle = shuffle;
    this.ranks = ranks;
    this.firstSteps = new long[epochs + 1];
    firstSteps[0] = firstStep;
    for (int epoch = 0; epoch < epochs; epoch++) {
      List<Piece> pieces = shuffle.epoch(epoch);
      long longest =
          IntStream.range(0, ranks)
              .mapToLong(rank -> share(pieces, rank).stream().mapToLong(Piece::batches).sum())
              .max()
              .orElseThrow();
      firstSteps[epoch + 1] = firstSteps[epoch] + longest;
    }
  }

  Shuffle shuffle() {
    return shuffle;
  }

  int epochs() {
    return firstSteps.length - 1;
  }

  long firstStep(int epoch) {
    return firstSteps[epoch];
  }

  long steps() {
    return firstSteps[firstSteps.length - 1];
  }

  List<Piece> share(int epoch, int rank) {
    return share(shuffle.epoch(epoch), rank);
  }

  private List<Piece> share(List<Piece> pieces, int rank) {
    int each = pieces.size() / ranks;
    return pieces.subList(rank * each, (rank + 1) * each);
  }
}
