package io.psnode.serving.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.psnode.shards.memory.Arena;
import io.psnode.transport.ServingCalls;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NearestSearchTest {
  private final Arena arena = new Arena(64 << 20);
  private final NearestSearch search = new NearestSearch(3);

  @AfterEach
  void close() {
    search.close();
  }

  private ServingCalls.Found nearest(WeightTable table, float[] vector, int k, String metric) {
    return search.start(table, new NearestQuery(vector, table.dim, k, metric)).join();
  }

  /** A spread far below the centre gives scores that float32 sums cannot tell apart. */
  @ParameterizedTest
  @CsvSource({
    "FLOAT32, 64, dot, 0, 1",
    "FLOAT32, 64, cosine, 0, 1",
    "FLOAT32, 13, dot, 1, 1e-7",
    "FLOAT32, 13, cosine, 1, 1e-4",
    "FLOAT32, 5, cosine, 0, 7e37",
    "FLOAT32, 5, cosine, 0, 1e-42",
    "FLOAT16, 70, dot, 0, 1",
    "INT8, 70, cosine, 0, 1"
  })
  void findsWhatAFloat64ScanFinds(
      WeightType type, int dim, String metric, double centre, double spread) {
    int count = 12_000;
    Random random = new Random(dim);
    float[] rows = new float[count * dim];
    for (int i = 0; i < rows.length; i++) {
      rows[i] = (float) (centre + spread * random.nextDouble(-4, 4));
    }
    long[] keys = LongStream.range(0, count).toArray();
    WeightTable table = new WeightTable(arena, type, dim, 0);
    table.put(keys, rows);
    table.read(keys, count, rows, new boolean[count]);
    table.delete(LongStream.range(0, count).filter(key -> key % 3 == 0).toArray());
    float[] vector = new float[dim];
    IntStream.range(0, dim).forEach(i -> vector[i] = random.nextFloat() - 0.5f);
    double[] scores = new double[count];
    Arrays.setAll(scores, row -> score(vector, rows, row * dim, metric));

    ServingCalls.Found found = nearest(table, vector, 20, metric);

    assertThat(found.ids())
        .containsExactly(
            IntStream.range(0, count)
                .filter(key -> key % 3 != 0)
                .boxed()
                .sorted(Comparator.comparingDouble(key -> -scores[key]))
                .limit(20)
                .mapToLong(key -> key)
                .toArray());
    assertThat((double) found.scores()[0])
        .isCloseTo(scores[(int) found.ids()[0]], withinPercentage(1e-4));
  }

  private static double score(float[] vector, float[] rows, int at, String metric) {
    double dot = 0;
    double ours = 0;
    double theirs = 0;
    for (int i = 0; i < vector.length; i++) {
      dot += (double) vector[i] * rows[at + i];
      ours += (double) vector[i] * vector[i];
      theirs += (double) rows[at + i] * rows[at + i];
    }
    return metric.equals("dot") ? dot : dot / Math.sqrt(ours * theirs);
  }

  @Test
  void tiesGoToTheLowerKeyAndAShortTableGivesAllItHas() {
    WeightTable table = new WeightTable(arena, WeightType.FLOAT32, 2, 0);
    assertThat(nearest(table, new float[] {1, 0}, 5, "dot").ids()).isEmpty();
    table.put(new long[] {9, -4, 7, 3}, new float[] {2, 0, 5, 0, 0, 0, -1, 0});

    ServingCalls.Found found = nearest(table, new float[] {3, 0}, 5, "cosine");

    assertThat(found.ids()).containsExactly(-4, 9, 7, 3);
    assertThat(found.scores()).containsExactly(1, 1, 0, -1);
    assertThat(nearest(table, new float[2], 2, "dot").ids()).containsExactly(-4, 3);
    assertThatThrownBy(() -> nearest(table, new float[] {3e38f, 0}, 1, "dot"))
        .hasMessageContaining("overflow float32");
  }
}
