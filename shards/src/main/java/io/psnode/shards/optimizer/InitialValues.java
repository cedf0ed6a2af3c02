package io.psnode.shards.optimizer;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import java.util.Arrays;
import java.util.List;

/**
 * Version 1 of the initializers. Absent rows are never stored, so stored models depend on every bit
 * of this.
 */
public final class InitialValues {
  public static final int VERSION = 1;

  private static final String KINDS =
      "[constant, he_normal, he_uniform, normal, truncated_normal, uniform, xavier_normal,"
          + " xavier_uniform, zeros]";

  /** The share of a normal distribution that lies two standard deviations below its mean. */
  private static final double CUT_SHARE = 0.02275013194817921;

  /** No draw lies further out than this many standard deviations. */
  private static final double FURTHEST_DRAW = 9;

  private static final long BITS_OF_ONE = Double.doubleToRawLongBits(1);

  private enum Shape {
    CONSTANT,
    UNIFORM,
    NORMAL,
    TRUNCATED
  }

  private record Distribution(Shape shape, double offset, double scale) {}

  private final long seed;
  private final int dim;
  private final int element;
  private final Distribution distribution;
  private final TableDef.Rule completed;

  /** Throws a refusal that names what is wrong with the table's initializer. */
  public InitialValues(TableDef table) {
    RuleSettings settings = new RuleSettings("initializer", table.init());
    seed = table.seed();
    dim = table.dim();
    element = table.element();
    distribution = distribution(table, settings);
    double offset = distribution.offset();
    double largest =
        distribution.shape() == Shape.UNIFORM
            ? Math.max(Math.abs(offset), Math.abs((float) (offset + distribution.scale())))
            : Math.abs(offset) + FURTHEST_DRAW * distribution.scale();
    settings.require(
        largest <= Float.MAX_VALUE && Float.isFinite(asStored((float) largest)),
        "its values overflow " + table.dtype());
    completed = settings.completed();
  }

  /** The declaration with every default spelled out. */
  public TableDef.Rule completed() {
    return completed;
  }

  /** Writes the row whose key has this {@link Keys#hash} to the start of {@code row}. */
  public void fill(long keyHash, float[] row) {
    Shape shape = distribution.shape();
    double offset = distribution.offset();
    double scale = distribution.scale();
    if (shape == Shape.CONSTANT) {
      Arrays.fill(row, 0, dim, asStored((float) offset));
      return;
    }
    long stream = Keys.hash(keyHash ^ seed);
    for (int column = 0; column < dim; column++) {
      double draw = shareOf(Keys.hash(stream + column));
      if (shape == Shape.TRUNCATED) {
        draw = CUT_SHARE + draw * (1 - 2 * CUT_SHARE);
      }
      if (shape != Shape.UNIFORM) {
        draw = NormalQuantile.of(draw);
      }
      row[column] = asStored((float) (offset + scale * draw));
    }
  }

  /** An absent row must read as it will once it is stored. */
  private float asStored(float value) {
    return element == Section.FLOAT32
        ? value
        : HalfFloats.widen(element, HalfFloats.narrow(element, value));
  }

  /**
   * Exactly {@code ((bits >>> 12) + 0.5) / 2^52}. Java 17's conversion of a long waits for its
   * register's last value, which would chain each draw to the one before.
   */
  static double shareOf(long bits) {
    return Double.longBitsToDouble(BITS_OF_ONE | bits >>> 12) - (1 - 0x1p-53);
  }

  private static Distribution distribution(TableDef table, RuleSettings settings) {
    double fanIn = fan(table, 1);
    double fans = fanIn + fan(table, 0);
    return switch (table.init().kind()) {
      case "zeros" -> new Distribution(Shape.CONSTANT, 0, 0);
      case "constant" -> new Distribution(Shape.CONSTANT, settings.number("value", 0), 0);
      case "uniform" -> {
        double low = settings.number("low", 0);
        double high = settings.number("high", 1);
        settings.require(low <= high, "low is " + low + ", which is above high, " + high);
        yield new Distribution(Shape.UNIFORM, low, high - low);
      }
      case "normal" -> bell(Shape.NORMAL, settings);
      case "truncated_normal" -> bell(Shape.TRUNCATED, settings);
      case "xavier_uniform" -> around(Math.sqrt(6 / fans));
      case "xavier_normal" -> new Distribution(Shape.NORMAL, 0, Math.sqrt(2 / fans));
      case "he_uniform" -> around(Math.sqrt(6 / fanIn));
      case "he_normal" -> new Distribution(Shape.NORMAL, 0, Math.sqrt(2 / fanIn));
      default -> throw settings.refusal("unknown; choose from " + KINDS);
    };
  }

  private static Distribution bell(Shape shape, RuleSettings settings) {
    return new Distribution(shape, settings.number("mean", 0), settings.nonNegative("std", 0.01));
  }

  private static Distribution around(double bound) {
    return new Distribution(Shape.UNIFORM, -bound, 2 * bound);
  }

  /** PyTorch's fans: axis 1 leads in and axis 0 out, each times the remaining axes. */
  private static double fan(TableDef table, int axis) {
    List<Long> shape = table.shape();
    if (shape.size() < 2) {
      return table.dense() ? shape.get(0) : table.dim();
    }
    return (double) Limits.denseFloats(shape) / shape.get(1 - axis);
  }
}
