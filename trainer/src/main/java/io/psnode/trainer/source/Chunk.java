package io.psnode.trainer.source;

/**
 * Whole rows of a file, as raw text.
 *
 * @param offset where the text lies in its source
 * @param firstLine the number of its first line in the file, from 1
 * @param lineStarts where each line begins in the text
 */
public record Chunk(String text, long offset, long firstLine, int[] lineStarts) {
  /** The index behind a line's line break. */
  public int lineEnd(int line) {
    return line + 1 < lineStarts.length ? lineStarts[line + 1] : text.length();
  }
}
