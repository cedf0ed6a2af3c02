package io.psnode.trainer.dataset;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.trainer.format.FileLayout;
import io.psnode.trainer.source.TextFile;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class BlockIndexTest {
  @Test
  void theIndexStaysSmallAndLosesNoRow() {
    FileLayout file =
        new FileLayout(new TextFile(Path.of("rows"), null, 0, 0, null), 0, 1, null, false);
    BlockIndex index = new BlockIndex();
    int rows = 1_000_000;
    for (int row = 0; row < rows; row++) {
      index.addRow(file, row, row + 1, 999);
    }
    index.endBlock(rows);
    assertThat(index.blocks()).hasSizeLessThanOrEqualTo(1 << 16);
    long next = 0;
    for (Block block : index.blocks()) {
      assertThat(List.of(block.from(), block.to())).isEqualTo(List.of(next, next + block.rows()));
      assertThat(block.firstRow()).isEqualTo(next);
      next = block.to();
    }
    assertThat(next).isEqualTo(rows);
  }

  @Test
  void noBlockSpansTwoListingsOfOneFile() {
    FileLayout file =
        new FileLayout(new TextFile(Path.of("rows"), null, 0, 0, null), 0, 1, null, false);
    BlockIndex index = new BlockIndex();
    int rows = 1_001;
    for (int listing = 0; listing < 300; listing++) {
      for (int row = 0; row < rows; row++) {
        index.addRow(file, row, row + 1, 999);
      }
      index.endBlock(rows);
    }
    assertThat(index.blocks()).allMatch(block -> block.to() - block.from() == block.rows());
  }
}
