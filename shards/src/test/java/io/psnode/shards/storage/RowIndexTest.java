package io.psnode.shards.storage;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class RowIndexTest {
  private final RowIndex index = new RowIndex(new Arena(1 << 26), 0, 1);
  private final long[] hashes = new Random(1).longs(100_000).toArray();

  @BeforeEach
  void fill() {
    for (int row = 0; row < hashes.length; row++) {
      index.startPlan();
      index.expect(hashes[row], Arena.NO_LIMIT);
      index.insert(hashes[row], row, 0);
    }
  }

  @AfterEach
  void free() {
    index.clear();
  }

  @Test
  void aSearchStartsAtTheStartOfACacheLineAndMostEndWithinIt() {
    int withinLine = 0;
    for (long hash : hashes) {
      long home = index.segmentOf(hash).home(index.place(hash));
      assertThat(home % Memory.LINE_BYTES).isZero();
      withinLine += index.find(hash) - home < Memory.LINE_BYTES ? 1 : 0;
    }
    assertThat(withinLine).isGreaterThan(hashes.length * 2 / 3);
  }

  @Test
  void manyKeysAreFoundAtOnceAmongRemovedOnes() {
    for (int row = 0; row < hashes.length; row += 7) {
      index.remove(index.find(hashes[row]));
    }
    Scratch scratch = new Scratch();
    scratch.hashes = hashes;
    scratch.entries = new long[hashes.length];

    assertThat(index.findAll(scratch, 0, hashes.length)).isEqualTo((hashes.length + 6) / 7);
    for (int row = 0; row < hashes.length; row++) {
      long entry = scratch.entries[row];
      assertThat(entry == 0 ? -1 : Entry.row(entry)).isEqualTo(row % 7 == 0 ? -1 : row);
    }
  }
}
