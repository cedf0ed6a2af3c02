package io.psnode.trainer.model;

import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.number.NumberEncoding;
import org.jspecify.annotations.Nullable;

/**
 * All that scoring needs besides the weights. Stored with the model, as JSON.
 *
 * @param version 1 or 2; version 1 has neither {@code labelScale} nor {@code numbers}
 * @param dim the factors of a feature; 0 for a linear model
 * @param offset what a model of zeros predicts: the mean label, or its log-odds
 * @param labelScale for regression, the labels' deviation: the unit in which the model learns them
 */
public record ModelSettings(
    int version,
    ModelKind kind,
    int dim,
    float offset,
    float labelScale,
    Schema schema,
    @Nullable NumberEncoding numbers) {
  public static final int VERSION = 2;

  public ModelSettings {
    labelScale = labelScale > 0 ? labelScale : 1;
  }

  /** The settings of a new model of this training data. */
  public static ModelSettings of(ModelKind kind, int dim, Dataset data) {
    double mean = data.summary().meanLabel();
    boolean regression = data.schema().ratings();
    return new ModelSettings(
        VERSION,
        kind,
        kind.hasFactors() ? dim : 0,
        (float) (regression ? mean : StrictMath.log(mean / (1 - mean))),
        regression ? (float) data.summary().labelDeviation() : 1,
        data.schema(),
        data.fit().encoding());
  }

  /** Whether labels are numbers, rather than two classes. */
  public boolean regression() {
    return schema.ratings();
  }
}
