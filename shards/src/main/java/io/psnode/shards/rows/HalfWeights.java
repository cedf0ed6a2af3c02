package io.psnode.shards.rows;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Section;
import io.psnode.shards.index.Scratch;
import io.psnode.shards.memory.Memory;

/**
 * Moves the 16-bit weights of one stage's rows to float32 and back, by way of {@link
 * Scratch#halves}.
 *
 * <p>Rounding to the nearest would drop every update below half a weight's last bit, so updates
 * round up or down at random, with the odds that make the mean exact. The draws are a hash of the
 * key, the column, and a count of updates that the row carries. So copies, replays of the log, and
 * restores on any number of shards all get the same bits, which makes this a stored format.
 */
public final class HalfWeights {
  private static final int DRAW_BITS = 16;
  private static final int DRAWS_IN_HASH = Long.SIZE / DRAW_BITS;

  /** The float32 bits of 2^-14, below which float16 values are evenly spaced. */
  private static final int LEAST_NORMAL = 113 << 23;

  private HalfWeights() {}

  public static void gather(RowLayout layout, int count, Scratch scratch, float[] weights) {
    int bytes = Short.BYTES * layout.dim();
    Memory.gather(scratch.rows, count, 0, bytes, scratch.halves, Memory.SHORTS);
    HalfFloats.widenAll(layout.element(), scratch.halves, weights, count * layout.dim());
  }

  /** Rounds updated weights. The keys' hashes start at {@code firstKey}. */
  public static void round(
      RowLayout layout, float[] weights, int count, int firstKey, Scratch scratch) {
    int dim = layout.dim();
    boolean bfloat = layout.element() == Section.BFLOAT16;
    short[] halves = scratch.halves;
    for (int row = 0; row < count; row++) {
      if (scratch.rows[row] == 0) {
        continue;
      }
      int updates = Memory.getInt(scratch.rows[row] + layout.countAt());
      long stream = Keys.hash(~scratch.hashes[firstKey + row] + Integer.toUnsignedLong(updates));
      for (int column = 0; column < dim; column += DRAWS_IN_HASH) {
        long draws = Keys.hash(stream + column);
        int end = row * dim + Math.min(dim, column + DRAWS_IN_HASH);
        for (int i = row * dim + column; i < end; i++, draws >>>= DRAW_BITS) {
          int draw = (int) draws & 0xFFFF;
          halves[i] = bfloat ? toBfloat16(weights[i], draw) : toFloat16(weights[i], draw);
        }
      }
    }
  }

  /** The draw, from 0 to 65,535, is added to the bits that are then cut off. */
  static short toBfloat16(float finite, int draw) {
    return (short) ((Float.floatToRawIntBits(finite) + draw) >>> 16);
  }

  static short toFloat16(float finite, int draw) {
    int bits = Float.floatToRawIntBits(finite);
    int size = bits & Integer.MAX_VALUE;
    int rounded =
        size < LEAST_NORMAL
            ? (int) (Math.abs(finite) * 0x1p24 + draw * 0x1p-16)
            : Math.min(((size + (draw >>> 3)) >>> 13) - (112 << 10), 0x7C00);
    return (short) (((bits >>> 16) & 0x8000) | rounded);
  }

  /** Whether this row of the stage is still finite in 16 bits. */
  public static boolean fits(RowLayout layout, int row, Scratch scratch) {
    long at = Memory.SHORTS + (long) Short.BYTES * row * layout.dim();
    return Memory.allFinite(scratch.halves, at, layout.dim(), layout.element());
  }

  /**
   * Stores the rounded weights, except in rows whose address is 0.
   *
   * @param drawn whether they came from {@link #round}, so that the next draws must differ
   */
  public static void scatter(RowLayout layout, int count, boolean drawn, Scratch scratch) {
    int bytes = Short.BYTES * layout.dim();
    for (int i = 0; i < count; i++) {
      long row = scratch.rows[i];
      if (row != 0) {
        Memory.copyRow(scratch.halves, Memory.SHORTS + (long) i * bytes, null, row, bytes);
        long countAt = row + layout.countAt();
        Memory.putInt(countAt, Memory.getInt(countAt) + (drawn ? 1 : 0));
      }
    }
  }
}
