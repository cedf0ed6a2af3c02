package io.psnode.trainer.format;

import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.source.Quoting;
import org.jspecify.annotations.Nullable;

/**
 * The user's word on what a table's text leaves open. It holds for one command's files, and is not
 * stored with a model. Where a hint is null and a file is ambiguous, the error names the flag.
 */
public record ReadHints(
    @Nullable Quoting quoting, NumberStyle.@Nullable Mark decimal, @Nullable EmptyRows emptyRows) {
  public static final ReadHints NONE = new ReadHints(null, null, null);

  /** What scoring does with a row whose cells are all empty. */
  public enum EmptyRows {
    SCORE,
    SKIP
  }

  public ReadHints with(Quoting other) {
    return new ReadHints(other, decimal, emptyRows);
  }
}
