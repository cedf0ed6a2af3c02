package io.psnode.trainer.format;

import io.psnode.trainer.feature.Format;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the user said about the files. Columns are header names, numbers from 1, or ranges.
 *
 * @param format null to go by the first file's extension
 * @param ratings whether labels are numbers to predict, rather than two classes
 */
public record ReadOptions(
    @Nullable Format format,
    boolean ratings,
    boolean header,
    @Nullable String label,
    List<String> positive,
    List<String> negative,
    List<String> numeric,
    List<String> ignore,
    @Nullable String user,
    @Nullable String item) {

  /** Two classes and no column flags. */
  public static ReadOptions of(Format format) {
    return new ReadOptions(
        format, false, true, null, List.of(), List.of(), List.of(), List.of(), null, null);
  }
}
