package io.psnode.launcher.train;

import io.psnode.trainer.feature.NumberStyle;
import io.psnode.trainer.format.ReadHints;
import io.psnode.trainer.source.Quoting;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code train} and {@code predict} that settle what a table's text leaves open. */
final class DialectFlags {
  @Option(
      names = "--quotes",
      paramLabel = "double|backslash|none",
      description =
          "How a quoted cell holds a quote, or that no cell is quoted. Default: as the file shows.")
  @Nullable Quoting quoting;

  @Option(
      names = "--decimal",
      paramLabel = "point|comma",
      description = "The decimal mark, for numbers like 1,234. Default: as the file shows.")
  NumberStyle.@Nullable Mark decimal;

  ReadHints hints(ReadHints.@Nullable EmptyRows emptyRows) {
    return new ReadHints(quoting, decimal, emptyRows);
  }
}
