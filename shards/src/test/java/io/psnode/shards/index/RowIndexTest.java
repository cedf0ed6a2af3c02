package io.psnode.shards.index;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.Memory;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RowIndexTest {
  private final RowIndex index = new RowIndex(new Arena(1 << 26), 0, 1);
  private final long[] hashes = new Random(1).longs(100_000).toArray();

  @BeforeEach
  void fill() {
    insertAll(hashes);
  }

  private void insertAll(long[] arriving) {
    for (int row = 0; row < arriving.length; row++) {
      index.startPlan();
      index.expect(arriving[row], Arena.NO_LIMIT);
      index.insert(arriving[row], row, 0);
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

  @ParameterizedTest
  @CsvSource({"0, 0", "1, 0", "1, 1", "2, 1", "2, 2", "4, 15"})
  void splitsKeepEveryEntryOfHashesThatShareTheirFirstBits(int bits, long prefix) {
    index.clear();
    long[] sorted =
        Arrays.stream(hashes).map(hash -> hash >>> bits | prefix << -bits).sorted().toArray();
    long[] arriving = bits == 0 ? hashes : sorted;
    insertAll(arriving);
    assertThat(index.segmentOf(arriving[0]).depth).isPositive();
    for (int row = 0; row < arriving.length; row++) {
      long entry = index.find(arriving[row]);
      assertThat(entry == 0 ? -1 : Entry.row(entry)).isEqualTo(row);
    }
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
