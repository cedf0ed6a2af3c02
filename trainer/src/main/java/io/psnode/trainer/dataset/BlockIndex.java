package io.psnode.trainer.dataset;

import io.psnode.trainer.format.FileLayout;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Cuts the rows of the first pass into blocks. Cuts depend on the rows and not on their bytes, so
 * that line ends, spaces and compression do not change a shuffle. Blocks grow as the data does,
 * which keeps the index to a few megabytes up to about a hundred million rows of clicks.
 */
final class BlockIndex {
  private static final int MANY_BLOCKS = 1 << 16;
  private static final int MAX_BLOCK_ENTRIES = 1 << 16;

  private List<Block> blocks = new ArrayList<>();
  private int blockEntries = 1 << 11;

  private @Nullable FileLayout file;
  private long from;
  private long line;
  private long firstRow;
  private int rows;
  private int entries;

  void addRow(FileLayout rowFile, long rowOffset, long rowLine, int features) {
    if (entries >= blockEntries) {
      endBlock(rowOffset);
    }
    if (file == null) {
      file = rowFile;
      from = rowOffset;
      line = rowLine;
    }
    rows++;
    entries += features + 1;
  }

  /** Ends the open block, as at the end of a file. */
  void endBlock(long offset) {
    if (file != null) {
      blocks.add(new Block(file, from, offset, line, firstRow, rows, entries));
      firstRow += rows;
    }
    file = null;
    rows = 0;
    entries = 0;
    if (blocks.size() >= MANY_BLOCKS && blockEntries < MAX_BLOCK_ENTRIES) {
      blockEntries *= 2;
      joinNeighbours();
    }
  }

  private void joinNeighbours() {
    List<Block> joined = new ArrayList<>();
    for (Block block : blocks) {
      Block last = joined.isEmpty() ? null : joined.get(joined.size() - 1);
      if (last != null && last.entries() < blockEntries && last.adjoins(block)) {
        joined.set(joined.size() - 1, last.followedBy(block));
      } else {
        joined.add(block);
      }
    }
    blocks = joined;
  }

  List<Block> blocks() {
    return blocks;
  }
}
