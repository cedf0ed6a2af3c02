package io.psnode.trainer.format;

/** Whether labels are read, and what happens to a bad row. */
public enum ReadMode {
  LABELLED,
  /** Labelled; bad rows are counted and left out. */
  SKIPPING_BAD_ROWS,
  /** For scoring: a label may be there, and is not read. */
  UNLABELLED
}
