package io.psnode.shards.rows;

import io.psnode.api.internal.TableDef;
import io.psnode.shards.optimizer.TableOptimizer;
import io.psnode.shards.optimizer.UpdateRule;

/**
 * The 4-byte words of a row, in memory and in checkpoints: {@code dim} weights, the optimizer's
 * vectors of {@code dim} floats each, its scalar, and for a table that expires rows the step and
 * the second of the last write.
 */
public record RowLayout(int dim, int vectors, boolean hasScalar, boolean expires) {
  public static RowLayout of(TableDef table) {
    UpdateRule rule = new TableOptimizer(table.optimizer()).rule();
    TableDef.LifeCycle life = table.lifeCycle();
    boolean expires = life.expireAfterSteps() > 0 || life.expireAfterSeconds() > 0;
    return new RowLayout(table.dim(), rule.vectors(), rule.hasScalar(), expires);
  }

  public int weightBytes() {
    return Float.BYTES * dim;
  }

  public int vectorAt(int vector) {
    return (1 + vector) * weightBytes();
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
}
