package io.psnode.serving.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Section;
import io.psnode.shards.memory.Arena;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class WeightTableTest {
  private final Arena arena = new Arena(64 << 20);

  private static float[] rowOf(WeightTable table, long key) {
    float[] row = new float[table.dim];
    boolean[] found = new boolean[1];
    table.read(new long[] {key}, 1, row, found);
    return found[0] ? row : null;
  }

  private static List<Long> scan(WeightTable table, int pageKeys) {
    List<Long> keys = new ArrayList<>();
    WeightTable.KeyPage page = new WeightTable.KeyPage(new long[0], 0, false);
    while (!page.ended()) {
      page = table.scan(page.cursor(), pageKeys);
      Arrays.stream(page.keys()).forEach(keys::add);
    }
    return keys;
  }

  @Test
  void behavesLikeAMapThroughPutsDeletionsAndScans() {
    for (int seed = 0; seed < 20; seed++) {
      Random random = new Random(seed);
      int span = 10 + 50 * seed;
      WeightTable table = new WeightTable(arena, WeightType.FLOAT32, 1, 0);
      Map<Long, float[]> expected = new HashMap<>();
      for (int step = 0; step < 3_000; step++) {
        long key = 1_000L * seed + random.nextInt(span) - 5;
        if (random.nextInt(3) == 0) {
          table.delete(new long[] {key});
          expected.remove(key);
        } else {
          expected.put(key, new float[] {step});
          table.put(new long[] {key}, expected.get(key));
        }
      }
      for (long key = 1_000L * seed - 5; key < 1_000L * seed + span; key++) {
        assertThat(rowOf(table, key)).isEqualTo(expected.get(key));
      }
      assertThat(table.size()).isEqualTo(expected.size());
      assertThat(scan(table, 1 + seed).stream().sorted().toList())
          .isEqualTo(expected.keySet().stream().sorted().toList());
      table.release();
    }
    assertThat(arena.used()).isZero();
  }

  @Test
  void aScanHasOneOrderWhateverTheIndexSize() {
    long[] keys = LongStream.range(0, 500).toArray();
    WeightTable small = new WeightTable(arena, WeightType.FLOAT32, 1, 0);
    WeightTable large = new WeightTable(arena, WeightType.FLOAT32, 1, 50_000);
    small.put(keys, new float[500]);
    large.put(keys, new float[500]);

    assertThat(scan(small, 7)).hasSize(500).isEqualTo(scan(large, 64));
  }

  @ParameterizedTest
  @CsvSource({"FLOAT32, 290", "FLOAT16, 162", "INT8, 100"})
  void aRowOfDim64StaysWithinItsBytesAsTheTableGrows(WeightType type, int bytes) {
    WeightTable table = new WeightTable(arena, type, 64, 0);
    for (long first = 0; first < 40_000; first += 500) {
      table.put(LongStream.range(first, first + 500).toArray(), new float[500 * 64]);
      assertThat(first < 20_000 || arena.used() < bytes * table.size()).isTrue();
    }
    assertThat(table.bytes()).isEqualTo(arena.used());
  }

  @ParameterizedTest
  @EnumSource
  void roundsEachRowByItsOwnScaleAndNeverToInfinity(WeightType type) {
    WeightTable table = new WeightTable(arena, type, 5, 0);
    float share = type == WeightType.FLOAT32 ? 0 : type == WeightType.INT8 ? 1 / 253f : 0x1p-11f;
    for (float size : new float[] {0, 0.01f, 1, 65_504, 65_521, 1e20f, Float.MAX_VALUE}) {
      float[] row = {size, -size, size / 3, -size / 7, 0};
      table.put(new long[] {1}, row);
      assertThat(rowOf(table, 1)).containsExactly(row, within(size * share));
    }
  }

  @Test
  void float16RoundsUsualRowsAsIeeeDoes() {
    WeightTable table = new WeightTable(arena, WeightType.FLOAT16, 3, 0);
    table.put(new long[] {1}, new float[] {0.1f, 100, -2});

    float tenth = HalfFloats.widen(Section.FLOAT16, (short) 0x2E66);
    assertThat(rowOf(table, 1)).containsExactly(tenth, 100, -2);
  }

  @Test
  void whenMemoryIsFullItLeavesNewRowsOutAndSaysSo() {
    WeightTable table = new WeightTable(new Arena(1 << 20), WeightType.FLOAT32, 64, 0);

    assertThat(table.put(LongStream.range(0, 5_000).toArray(), new float[5_000 * 64])).isFalse();
    assertThat(table.size()).isBetween(3_000L, 4_096L);
    assertThat(table.put(new long[] {0}, new float[64])).isTrue();
  }

  @Test
  void aReaderNeverSeesHalfARowOrAnotherKeysRow() {
    WeightTable table = new WeightTable(arena, WeightType.FLOAT32, 256, 0);
    CompletableFuture<Void> writer =
        CompletableFuture.runAsync(
            () -> {
              float[] row = new float[256];
              for (int step = 0; step < 100_000; step++) {
                Arrays.fill(row, step);
                table.put(new long[] {step % 4}, row);
                table.delete(new long[] {(step + 2) % 4});
              }
            });
    do {
      float[] row = rowOf(table, 1);
      assertThat(row == null || (row[0] % 4 == 1 && row[0] == row[255])).isTrue();
    } while (!writer.isDone());
    writer.join();
  }
}
