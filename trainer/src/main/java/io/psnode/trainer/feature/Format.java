package io.psnode.trainer.feature;

/** The kinds of file that hold examples. */
public enum Format {
  /** A label and {@code index:value} pairs; libFM's files are the same. */
  LIBSVM,
  /** A label and {@code field:index:value} triples. */
  LIBFFM,
  /** A table. Each of its files may be separated text or Parquet. */
  CSV,
  /** What users may call a table; a schema says {@link #CSV}. */
  PARQUET,
  /** A table of a label, 13 integers and 26 categories. */
  CRITEO
}
