package io.psnode.trainer.source;

/** How a table writes a quote inside a quoted cell. */
public enum Quoting {
  /** Twice, as RFC 4180 says. */
  DOUBLE,
  /** After a backslash, as Spark does. */
  BACKSLASH,
  /** No cell is quoted, and a quote is plain text. */
  NONE;

  /** What an error about a quote advises. */
  public static final String REMEDY = "if quotes in this file are plain text, add --quotes none";
}
