package io.psnode.trainer.dataset;

/**
 * What the first pass found in all rows. The mean and deviation of labels are weighted.
 *
 * @param entries the features of all rows, with a number counted as one
 * @param longestRow the most of them in one row
 * @param fingerprint a hash of every feature, number, label and weight, in order
 */
public record DataSummary(
    long rows,
    long badRows,
    long entries,
    int longestRow,
    double meanLabel,
    double labelDeviation,
    double meanWeight,
    long fingerprint) {}
