package io.psnode.trainer.model;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.trainer.dataset.MiniBatch;
import java.util.Arrays;

/**
 * Scores and gradients of all three models. Not thread-safe.
 *
 * <pre>score = bias + sum of w[i] x[i] + sum over i &lt; j of (v[i] . v[j]) x[i] x[j]
 * </pre>
 *
 * A class's log-odds are offset + score, and a number is offset + labelScale * score.
 *
 * <p>The pairs are summed in linear time, as half of (sum of v x)² less the sum of (v x)². Sums
 * have a fixed order and functions come from {@link StrictMath}, so that every machine gets the
 * same bits.
 */
public final class ModelMath {
  private final boolean regression;
  private final boolean learnsBias;
  private final int dim;
  private final float offset;
  private final float labelScale;

  /** The sum of v x over the row that was scored last. */
  private final float[] sums;

  private final float[] squares;

  public ModelMath(ModelSettings settings) {
    this.regression = settings.regression();
    // Ids that training never saw get the mean rating, with no bias on top.
    this.learnsBias = settings.kind() != ModelKind.MF;
    this.labelScale = settings.labelScale();
    this.dim = settings.dim();
    this.offset = settings.offset();
    this.sums = new float[dim];
    this.squares = new float[dim];
  }

  /** The log-odds of the positive class, or a number's distance from the mean in deviations. */
  public float score(MiniBatch batch, int row, Parameters model) {
    float[] weights = model.weights();
    int[] slots = batch.slots();
    float[] values = batch.values();
    float score = (regression ? 0 : offset) + weights[batch.keys().length];
    for (int at = batch.starts()[row], end = batch.starts()[row + 1]; at < end; at++) {
      score += weights[slots[at]] * values[at];
    }
    return dim == 0 ? score : score + pairs(batch, row, model.factors());
  }

  private float pairs(MiniBatch batch, int row, float[] factors) {
    Arrays.fill(sums, 0);
    Arrays.fill(squares, 0);
    for (int at = batch.starts()[row], end = batch.starts()[row + 1]; at < end; at++) {
      int first = batch.slots()[at] * dim;
      float value = batch.values()[at];
      for (int k = 0; k < dim; k++) {
        float term = factors[first + k] * value;
        sums[k] += term;
        squares[k] += term * term;
      }
    }
    float twice = 0;
    for (int k = 0; k < dim; k++) {
      twice += sums[k] * sums[k] - squares[k];
    }
    return twice / 2;
  }

  /** What users are given: a number, or the probability of the positive class. */
  public float prediction(float score) {
    return regression ? offset + labelScale * score : (float) (1 / (1 + StrictMath.exp(-score)));
  }

  /** Squared error or logloss. */
  public double loss(float score, float label) {
    if (regression) {
      double error = (double) labelScale * error(score, label);
      return error * error;
    }
    double wrongness = label > 0 ? -score : score;
    return Math.max(wrongness, 0) + StrictMath.log1p(StrictMath.exp(-Math.abs(wrongness)));
  }

  /** The derivative by the score of logloss, or of half the squared error in deviations. */
  private float error(float score, float label) {
    return regression ? score - (label - offset) / labelScale : prediction(score) - label;
  }

  /**
   * Adds up the gradient of each row's logloss (or half its squared error), plus {@code l2 / 2}
   * times the squares of the row's parameters, all times the row's weight and {@code scale}.
   *
   * @return the sum of the rows' losses
   */
  public double addGradients(
      MiniBatch batch, Parameters model, float l2, float scale, Parameters gradients) {
    int[] slots = batch.slots();
    float[] values = batch.values();
    float[] weights = model.weights();
    float[] weightGradients = gradients.weights();
    double loss = 0;
    for (int row = 0; row < batch.rows(); row++) {
      float score = score(batch, row, model);
      loss += loss(score, batch.labels()[row]);
      float weight = batch.weights()[row] * scale;
      float decay = l2 * weight;
      float error = error(score, batch.labels()[row]) * weight;
      if (learnsBias) {
        weightGradients[batch.keys().length] += error;
      }
      for (int at = batch.starts()[row], end = batch.starts()[row + 1]; at < end; at++) {
        weightGradients[slots[at]] += error * values[at] + decay * weights[slots[at]];
        if (dim > 0) {
          addFactorGradients(slots[at] * dim, values[at], error, decay, model, gradients);
        }
      }
    }
    if (!Double.isFinite(loss)) {
      throw overflow();
    }
    return loss;
  }

  static PsException overflow() {
    return new PsException("a score overflowed; train with a lower --lr", Outcome.NOT_APPLIED);
  }

  private void addFactorGradients(
      int first, float value, float error, float decay, Parameters model, Parameters gradients) {
    float[] factors = model.factors();
    float[] into = gradients.factors();
    for (int k = 0; k < dim; k++) {
      float factor = factors[first + k];
      into[first + k] += error * value * (sums[k] - factor * value) + decay * factor;
    }
  }
}
