package io.psnode.trainer.dataset;

import io.psnode.trainer.format.FileLayout;

/**
 * A run of rows in one file: the unit that a shuffle reads.
 *
 * @param line the line number at {@code from}
 * @param firstRow the number of its first row in all the files, from 0
 * @param entries its features, plus one for each row; a measure of memory once parsed
 */
public record Block(
    FileLayout file, long from, long to, long line, long firstRow, int rows, int entries) {
  /** One file may be named twice, and then its last block is followed by its first. */
  boolean adjoins(Block next) {
    return file.equals(next.file) && to == next.from;
  }

  Block followedBy(Block next) {
    return new Block(file, from, next.to, line, firstRow, rows + next.rows, entries + next.entries);
  }
}
