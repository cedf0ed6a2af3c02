package io.psnode.shards.memory;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class RegionsTest {
  private record Block(long address, long bytes) {
    Block marked() {
      marks().forEach(at -> Memory.putLong(at, at));
      return this;
    }

    boolean isMarked() {
      return marks().allMatch(at -> Memory.getLong(at) == at);
    }

    private LongStream marks() {
      return LongStream.iterate(address, at -> at < address + bytes, at -> at + Arena.UNIT_BYTES);
    }
  }

  @Test
  void blocksComeFromTheSmallestHoleThatFitsAndJoinAgain() {
    int units = 500;
    boolean[] free = new boolean[units + 2];
    Holes holes = new Holes();
    List<Block> taken = new ArrayList<>(List.of(new Block(1, units)));
    Random random = new Random(1);
    for (int round = 0; round < 20_000; round++) {
      Block block;
      boolean gives = !taken.isEmpty() && random.nextInt(5) < 2;
      if (gives) {
        block = taken.remove(random.nextInt(taken.size()));
        holes.add(block.address, block.bytes);
      } else {
        int size = 1 + random.nextInt(12);
        block = new Block(holes.take(size), size);
        assertThat(block.address).isEqualTo(bestFit(free, size));
        if (block.address == 0) {
          continue;
        }
        taken.add(block);
      }
      for (int unit = 0; unit < block.bytes; unit++) {
        free[(int) block.address + unit] = gives;
      }
    }
  }

  private static int bestFit(boolean[] free, int size) {
    int best = 0;
    int bestSize = Integer.MAX_VALUE;
    for (int at = 0, run = 0; at < free.length; run = free[at++] ? run + 1 : 0) {
      if (!free[at] && run >= size && run < bestSize) {
        best = at - run;
        bestSize = run;
      }
    }
    return best;
  }

  @Test
  void blocksKeepTheirContentsAndFreeRegionsGoBack() {
    Regions regions = new Regions(Long.MAX_VALUE);
    Random random = new Random(1);
    for (int round = 0; round < 12; round++) {
      List<Block> blocks = new ArrayList<>();
      for (int i = random.nextInt(40); i >= 0; i--) {
        long bytes = (1L + random.nextInt(48)) * Arena.UNIT_BYTES;
        blocks.add(new Block(regions.take(bytes, Arena.NO_LIMIT), bytes).marked());
      }
      for (Block block : blocks) {
        assertThat(block.isMarked()).isTrue();
        regions.give(block.address, block.bytes);
      }
      assertThat(regions.mappedBytes()).isZero();
    }
  }
}
