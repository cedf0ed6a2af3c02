package io.psnode.trainer.run;

import io.psnode.trainer.dataset.DataSummary;
import io.psnode.trainer.model.ModelKind;

/** The settings that depend on the data, where the user gives none. */
public final class Defaults {
  /** The most epochs of a job that stops early. */
  public static final int MAX_EPOCHS = 50;

  /** The epochs of a job whose rate falls to an end, or whose user turned validation off. */
  public static final int FIXED_EPOCHS = 5;

  /** The epochs of data that is too small to split, and so has very few steps in each. */
  public static final int TINY_DATA_EPOCHS = 30;

  private static final int LARGEST_BATCH = 256;
  private static final int SMALLEST_BATCH = 8;
  private static final int FEWEST_STEPS_IN_EPOCH = 32;
  private static final int MOST_BATCH_ENTRIES = 1 << 18;
  private static final int FEWEST_HELD_OUT_ROWS = 20;
  private static final int SMALL_DATA_ROWS = 2_000;
  private static final int LARGE_DATA_ROWS = 100_000;

  private Defaults() {}

  /** Smaller where an epoch would have too few steps to learn in, or rows are very long. */
  public static int batchRows(DataSummary data) {
    long bySteps = Math.max(SMALLEST_BATCH, data.rows() / FEWEST_STEPS_IN_EPOCH);
    long byMemory = (long) (MOST_BATCH_ENTRIES / entriesInRow(data));
    return (int) Math.max(1, Math.min(LARGEST_BATCH, Math.min(bySteps, byMemory)));
  }

  /** A fifth of small data, else a tenth, and of large data as much as stays in memory. */
  public static double validationFraction(DataSummary data) {
    double usual = data.rows() < SMALL_DATA_ROWS ? 0.2 : 0.1;
    double rows =
        Math.max(SMALL_DATA_ROWS, 0.9 * EarlyStopping.CACHED_ENTRIES / entriesInRow(data));
    return Math.min(usual, rows / data.rows());
  }

  /** Whether both parts would have enough rows to mean something. */
  public static boolean canSplit(DataSummary data, double fraction) {
    return Math.min(fraction, 1 - fraction) * data.rows() >= FEWEST_HELD_OUT_ROWS;
  }

  /** Factors start near zero, and on small data need some epochs before they show any gain. */
  public static int patience(DataSummary data, ModelKind kind) {
    if (data.rows() >= LARGE_DATA_ROWS) {
      return 2;
    }
    return kind.hasFactors() ? 8 : 3;
  }

  private static double entriesInRow(DataSummary data) {
    return 1 + (double) data.entries() / data.rows();
  }
}
