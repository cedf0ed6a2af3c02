package io.psnode.shards.rows;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Memory;
import io.psnode.shards.optimizer.TableOptimizer;
import io.psnode.shards.optimizer.UpdateRule;
import org.jspecify.annotations.Nullable;

/**
 * The 4-byte words of a row, in memory and in checkpoints: {@code dim} weights, the optimizer's
 * vectors of {@code dim} floats each, its scalar, and for a table that expires rows the step and
 * the second of the last write. Weights of 16 bits are padded with zeros to a whole word, and
 * followed by the count that {@link HalfWeights} rounds by.
 *
 * @param element the weights' type, as in a {@link Section}
 */
public record RowLayout(int dim, int element, int vectors, boolean hasScalar, boolean expires) {
  public static RowLayout of(TableDef table) {
    UpdateRule rule = new TableOptimizer(table.optimizer()).rule();
    TableDef.LifeCycle life = table.lifeCycle();
    boolean expires = life.expireAfterSteps() > 0 || life.expireAfterSeconds() > 0;
    return new RowLayout(table.dim(), table.element(), rule.vectors(), rule.hasScalar(), expires);
  }

  public boolean isHalf() {
    return element != Section.FLOAT32;
  }

  /** The bytes of {@code dim} floats. */
  public int vectorBytes() {
    return Float.BYTES * dim;
  }

  int countAt() {
    return Integer.BYTES * ((dim + 1) / 2);
  }

  /** Where the optimizer's state begins. */
  public int stateAt() {
    return isHalf() ? countAt() + Integer.BYTES : vectorBytes();
  }

  public int vectorAt(int vector) {
    return stateAt() + vector * vectorBytes();
  }

  public int scalarAt() {
    return vectorAt(vectors);
  }

  /** The bytes of weights and optimizer state. */
  public int modelBytes() {
    return scalarAt() + (hasScalar ? Float.BYTES : 0);
  }

  public int stepAt() {
    return modelBytes();
  }

  public int secondAt() {
    return stepAt() + Integer.BYTES;
  }

  public int rowBytes() {
    return modelBytes() + (expires ? 2 * Integer.BYTES : 0);
  }

  /** Copies one row's weights as float32. Places are given as to {@link Memory#copy}. */
  public void readWeights(@Nullable Object source, long row, @Nullable Object target, long to) {
    if (!isHalf()) {
      Memory.copyRow(source, row, target, to, vectorBytes());
      return;
    }
    for (long i = 0; i < dim; i++) {
      float weight = HalfFloats.widen(element, Memory.getShort(source, row + Short.BYTES * i));
      Memory.putFloat(target, to + Float.BYTES * i, weight);
    }
  }

  /** Gives a new row its weights, each of which its type must hold exactly. */
  public void initWeights(float[] weights, long row) {
    if (!isHalf()) {
      Memory.copyRow(weights, Memory.FLOATS, null, row, vectorBytes());
      return;
    }
    Memory.zero(null, row, stateAt());
    for (int i = 0; i < dim; i++) {
      Memory.putShort(row + (long) Short.BYTES * i, HalfFloats.narrow(element, weights[i]));
    }
  }
}
