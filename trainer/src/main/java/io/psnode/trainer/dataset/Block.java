package io.psnode.trainer.dataset;

import io.psnode.trainer.format.FileLayout;

/**
 * A run of rows in one file: the unit that a shuffle reads.
 *
 * @param line the line number at {@code from}
 * @param entries its features, plus one for each row; a measure of memory once parsed
 */
public record Block(FileLayout file, long from, long to, long line, int rows, int entries) {
  public Block followedBy(Block next) {
    return new Block(file, from, next.to, line, rows + next.rows, entries + next.entries);
  }
}
