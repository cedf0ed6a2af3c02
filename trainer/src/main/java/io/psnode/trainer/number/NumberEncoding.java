package io.psnode.trainer.number;

import java.util.List;

/**
 * What the first pass learned about the numbers of the training rows. Stored with the model.
 *
 * @param inferredColumns those that are numeric because they hold fractions
 * @param defaultScale divides the numbers of any feature that has no scale of its own
 * @param weightedLabels whether LibSVM rows began with {@code label:weight}
 */
public record NumberEncoding(
    List<String> inferredColumns,
    List<NumberScale> scales,
    double defaultScale,
    boolean weightedLabels) {}
