package io.psnode.trainer.source;

/**
 * How the lines of a file are parted into cells.
 *
 * @param separator a space stands for any run of spaces and tabs
 * @param parquet whether cells hold the escapes of {@link io.psnode.trainer.parquet.ParquetText}
 */
public record Dialect(String separator, Quoting quoting, boolean parquet) {
  /** For files in which every line is a row. */
  public static final Dialect LINES = new Dialect(" ", Quoting.NONE, false);

  public static final Dialect PARQUET = new Dialect("\t", Quoting.NONE, true);

  public boolean spaces() {
    return separator.equals(" ");
  }

  /** A quote in the middle of a cell, as in {@code 5" disk}, is plain text. */
  public boolean beginsCell(String text, int quote) {
    for (int at = quote; at > 0 && !text.startsWith(separator, at - separator.length()); at--) {
      char before = text.charAt(at - 1);
      if (before > ' ') {
        return false;
      }
      if (before == '\n' || before == '\r' || spaces()) {
        break;
      }
    }
    return true;
  }
}
