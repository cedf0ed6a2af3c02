package io.psnode.examples.spark;

import java.io.Serializable;
import java.util.SplittableRandom;

/** One row of data: an id for each field, and whether it led to a click. */
record Click(long[] features, boolean clicked) implements Serializable {
  static final int FIELDS = 8;
  private static final int VALUES_OF_A_FIELD = 500;

  /** Stands in for your data. Each feature has a hidden weight, which training has to find. */
  static Click generate(long number) {
    SplittableRandom random = new SplittableRandom(~number);
    long[] features = new long[FIELDS];
    double score = 0;
    for (int field = 0; field < FIELDS; field++) {
      features[field] = (long) field << 32 | random.nextInt(VALUES_OF_A_FIELD);
      score += new SplittableRandom(features[field]).nextGaussian();
    }
    return new Click(features, random.nextDouble() < 1 / (1 + Math.exp(-score)));
  }
}
