package io.psnode.trainer.data;

/**
 * A run of rows in one file: the unit that a shuffle reads.
 *
 * @param line the line number at {@code from}
 * @param entries its features, plus one for each row; a measure of memory once parsed
 */
record Block(Layout file, long from, long to, long line, int rows, int entries) {
  Block followedBy(Block next) {
    return new Block(file, from, next.to, line, rows + next.rows, entries + next.entries);
  }
}
