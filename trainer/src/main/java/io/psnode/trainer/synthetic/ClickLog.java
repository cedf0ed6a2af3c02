package io.psnode.trainer.synthetic;

import io.psnode.api.internal.Keys;
import java.io.IOException;
import java.io.Writer;
import java.util.HexFormat;
import java.util.Random;

/**
 * Invents clicks in the form of Criteo's logs: skewed counts and categories, many empty cells, and
 * labels drawn from a hidden linear model that is the same for every seed.
 */
public final class ClickLog {
  private static final int COUNTS = 13;

  /** A few columns have millions of values and most have few, as in real logs. */
  private static final int[] VOCABULARIES = {
    1_500, 600, 10_000_000, 2_000_000, 300, 24, 12_000, 600, 3, 90_000, 5_000, 8_000_000, 3_000,
    27, 15_000, 5_000_000, 10, 5_000, 2_000, 4, 7_000_000, 18, 15, 300_000, 100, 150_000
  };

  private static final double BASE_LOG_ODDS = -1.2;
  private static final double LARGEST_EFFECT = 0.5;

  private ClickLog() {}

  public static void write(Writer out, long rows, long seed) throws IOException {
    Random random = new Random(Keys.hash(seed));
    HexFormat hex = HexFormat.of();
    StringBuilder line = new StringBuilder();
    for (long row = 0; row < rows; row++) {
      line.setLength(0);
      line.append('0');
      double logOdds = BASE_LOG_ODDS;
      for (int column = 0; column < COUNTS + VOCABULARIES.length; column++) {
        line.append('\t');
        if (random.nextInt(10) < column % 4) {
          continue;
        }
        if (column < COUNTS) {
          int count = skewed(random, 8 << column) - (column == 1 ? 2 : 0);
          line.append(count);
          logOdds += effect(column, Integer.highestOneBit(count));
        } else {
          int value = skewed(random, VOCABULARIES[column - COUNTS]);
          line.append(hex.toHexDigits((int) Keys.hash((long) column << 32 | value)));
          logOdds += effect(column, value);
        }
      }
      line.setCharAt(0, random.nextDouble() * (1 + StrictMath.exp(-logOdds)) < 1 ? '1' : '0');
      out.append(line.append('\n'));
    }
  }

  /** From 0 to below {@code limit}, with every doubling equally likely: close to Zipf's law. */
  private static int skewed(Random random, int limit) {
    int octave = 1 << random.nextInt(Integer.SIZE - Integer.numberOfLeadingZeros(limit));
    return (octave - 1 + random.nextInt(octave)) % limit;
  }

  private static double effect(int column, int value) {
    return LARGEST_EFFECT * Keys.hash(Keys.hash(column) + value) / (double) Long.MAX_VALUE;
  }
}
