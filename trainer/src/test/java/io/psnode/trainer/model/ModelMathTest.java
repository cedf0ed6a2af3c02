package io.psnode.trainer.model;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.trainer.dataset.MiniBatch;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.feature.Schema;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ModelMathTest {
  private static final float LABEL_SCALE = 3;
  private static final MiniBatch BATCH =
      new MiniBatch(
          new long[] {10, 20, 30},
          new int[] {0, 3, 5},
          new int[] {0, 1, 2, 2, 0},
          new float[] {1, 2, -0.5f, 1, 1.5f},
          new float[] {1, 0},
          new float[] {2, 0.5f});

  @Test
  void aScoreIsTheSumOverFeaturesAndPairs() {
    Parameters model = new Parameters(new float[] {1, 2, 4, 8}, new float[] {1, 0, 2, 1, -1, 3});
    float linear = 1 + 2 * 2 - 0.5f * 4 + 8;
    float pairs = 2 * 2 - 0.5f * -1 + 2 * -0.5f * (-2 + 3);
    assertThat(arithmetic(ModelKind.FM).score(BATCH, 0, model)).isEqualTo(linear + pairs);
  }

  @ParameterizedTest
  @EnumSource
  void gradientsMatchFiniteDifferences(ModelKind kind) {
    int dim = kind.hasFactors() ? 2 : 0;
    Parameters model = Parameters.zeros(3, dim);
    Random random = new Random(3);
    for (float[] values : List.of(model.weights(), model.factors())) {
      for (int at = 0; at < values.length; at++) {
        values[at] = random.nextFloat() - 0.5f;
      }
    }
    Parameters gradients = Parameters.zeros(3, dim);
    arithmetic(kind).addGradients(BATCH, model, 0.3f, 0.5f, gradients);

    // Ratings have a fixed mean in place of a bias.
    for (int at = 0; at < (kind == ModelKind.MF ? 3 : 4); at++) {
      assertThat(gradients.weights()[at])
          .isCloseTo(0.5f * slope(kind, model, model.weights(), at), within(1e-3f));
    }
    for (int at = 0; at < 3 * dim; at++) {
      assertThat(gradients.factors()[at])
          .isCloseTo(0.5f * slope(kind, model, model.factors(), at), within(1e-3f));
    }
  }

  @Test
  void loglossStaysFiniteForCertainScores() {
    assertThat(arithmetic(ModelKind.LR).loss(-1_000, 1)).isEqualTo(1_000);
    assertThat(arithmetic(ModelKind.LR).loss(1_000, 1)).isZero();
    assertThat(arithmetic(ModelKind.LR).loss(0, 0)).isCloseTo(Math.log(2), within(1e-12));
  }

  @Test
  void aucMatchesCountingEveryPair() {
    Random random = new Random(4);
    float[] positives = new float[700];
    float[] negatives = new float[700];
    Auc auc = new Auc();
    for (int at = 0; at < positives.length; at++) {
      // A third of the scores are whole numbers, which makes many ties.
      positives[at] = at % 3 == 0 ? random.nextInt(4) - 1 : (float) random.nextGaussian() + 1;
      negatives[at] = at % 3 == 0 ? random.nextInt(4) - 2 : (float) random.nextGaussian();
      auc.add(positives[at], true, 1);
      auc.add(negatives[at], false, 1);
    }
    double inOrder = 0;
    for (float positive : positives) {
      for (float negative : negatives) {
        inOrder += (Math.signum(positive - negative) + 1) / 2;
      }
    }
    assertThat(auc.value()).isCloseTo(inOrder / 700 / 700, within(5e-5));
  }

  private static float slope(ModelKind kind, Parameters model, float[] values, int at) {
    float middle = values[at];
    values[at] = middle + 0.01f;
    double above = objective(kind, model);
    values[at] = middle - 0.01f;
    double below = objective(kind, model);
    values[at] = middle;
    return (float) ((above - below) / 0.02);
  }

  private static double objective(ModelKind kind, Parameters model) {
    ModelMath arithmetic = arithmetic(kind);
    double sum = 0;
    for (int row = 0; row < BATCH.rows(); row++) {
      double loss = arithmetic.loss(arithmetic.score(BATCH, row, model), BATCH.labels()[row]);
      sum +=
          BATCH.weights()[row]
              * (kind == ModelKind.MF ? loss / 2 / (LABEL_SCALE * LABEL_SCALE) : loss);
    }
    int dim = model.factors().length / 3;
    for (int at = 0; at < BATCH.slots().length; at++) {
      int slot = BATCH.slots()[at];
      double l2 = 0.3 * BATCH.weights()[at < BATCH.starts()[1] ? 0 : 1];
      sum += l2 / 2 * Math.pow(model.weights()[slot], 2);
      for (int k = 0; k < dim; k++) {
        sum += l2 / 2 * Math.pow(model.factors()[slot * dim + k], 2);
      }
    }
    return sum;
  }

  private static ModelMath arithmetic(ModelKind kind) {
    Schema schema = new Schema(Format.LIBSVM, kind == ModelKind.MF, List.of(), List.of(), null);
    float offset = kind == ModelKind.MF ? 0.4f : 0;
    return new ModelMath(
        new ModelSettings(2, kind, kind.hasFactors() ? 2 : 0, offset, LABEL_SCALE, schema, null));
  }
}
