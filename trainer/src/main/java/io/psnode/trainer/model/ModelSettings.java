package io.psnode.trainer.model;

import io.psnode.trainer.feature.Schema;

/**
 * All that scoring needs besides the weights. Stored with the model, as JSON.
 *
 * @param version of this record and of the feature hash
 * @param dim the factors of a feature; 0 for logistic regression
 * @param offset added to every score: the mean rating, or 0
 */
public record ModelSettings(int version, ModelKind kind, int dim, float offset, Schema schema) {
  public static final int VERSION = 1;
}
