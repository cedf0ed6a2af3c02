package io.psnode.trainer.feature;

import java.nio.file.Path;
import java.util.Locale;

/** The kinds of file that hold examples. */
public enum Format {
  /** A label and {@code index:value} pairs; libFM's files are the same. */
  LIBSVM,
  /** Columns, separated by commas, semicolons, tabs or bars. */
  CSV,
  /** No header; a label, 13 integers and 26 categories. */
  CRITEO;

  public static Format ofExtension(Path file) {
    String name = String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT);
    return name.matches("(?s).*\\.[ct]sv(\\.gz)?") ? CSV : LIBSVM;
  }
}
