package io.psnode.shards.optimizer;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One optimizer. To add one, implement this and list it in {@link TableOptimizer}. Copies must
 * agree bit for bit, so use only arithmetic, {@code Math.sqrt} and {@code StrictMath}.
 */
public interface UpdateRule {
  /**
   * The product of two numbers below this is so much less than the gap between the largest floats
   * that adding it to a finite float cannot overflow.
   */
  float MODERATE = 0x1p33f;

  /** How many of {@link RowBatch#vectors} it keeps. */
  int vectors();

  /**
   * What users are shown its vectors as, and then its scalar. PyTorch's names, where it has any.
   */
  List<String> stateNames();

  /** Whether it keeps {@link RowBatch#scalars}. */
  default boolean hasScalar() {
    return false;
  }

  /** What a new row's first vector starts as, or its scalar if it has no vector. The rest is 0. */
  default float initialAccumulator() {
    return 0;
  }

  /** Whether a {@link #MODERATE} rate and gradients always leave a finite row finite. */
  default boolean staysFinite() {
    return false;
  }

  /** Its short form, if these settings allow one. Only a rule that {@link #staysFinite} has one. */
  default @Nullable PlainRule plain() {
    return null;
  }

  /** Updates weights and state in place. May overwrite the gradients. */
  void apply(RowBatch batch);
}
