package io.psnode.trainer.run;

/**
 * The validation losses of the epochs so far, and what follows from them. Every trainer of a job
 * reads the same losses, so all stop after the same epoch. Immutable.
 *
 * @param epochs how many have been judged
 * @param bestEpoch counted from 1
 * @param progressEpoch the last that beat {@code progressLoss} by enough to count as progress
 */
public record LossHistory(
    int epochs,
    double firstLoss,
    int bestEpoch,
    double bestLoss,
    int progressEpoch,
    double progressLoss) {
  static final LossHistory EMPTY = new LossHistory(0, 0, 0, 0, 0, 0);

  /** A gain below this share of the first epoch's loss is not worth more epochs. */
  private static final double LEAST_PROGRESS = 5e-4;

  LossHistory then(double loss) {
    if (epochs == 0) {
      return new LossHistory(1, loss, 1, loss, 1, loss);
    }
    int epoch = epochs + 1;
    boolean best = loss < bestLoss;
    boolean progress = loss < progressLoss - LEAST_PROGRESS * firstLoss;
    return new LossHistory(
        epoch,
        firstLoss,
        best ? epoch : bestEpoch,
        best ? loss : bestLoss,
        progress ? epoch : progressEpoch,
        progress ? loss : progressLoss);
  }

  boolean lastIsBest() {
    return bestEpoch == epochs;
  }

  boolean stops(int maxEpochs, int patience) {
    return epochs >= maxEpochs || epochs - progressEpoch >= patience;
  }
}
