package io.psnode.shards.optimizer;

import static io.psnode.shards.store.Requests.table;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class InitialValuesTest {
  private static float[] row(TableSpec spec, long key) {
    float[] row = new float[spec.dim()];
    new InitialValues(table(1, spec)).fill(Keys.hash(key), row);
    return row;
  }

  /** Stored models depend on these. Short rows were computed from docs/reference/tables.md. */
  @Test
  void version1IsPinned() {
    TableSpec spec = TableSpec.sparse("t", 4).seed(42);
    assertThat(row(spec.init(Initializer.uniform(-1, 1)), 7))
        .containsExactly(-0.6962989f, 0.8439599f, 0.75605977f, -0.78859544f);
    assertThat(row(spec.init(Initializer.normal(0, 1)), 7))
        .containsExactly(-1.0285288f, 1.4185164f, 1.1651945f, -1.2497126f);
    assertThat(row(spec.init(Initializer.truncatedNormal(0, 1)), 7))
        .containsExactly(-0.96332806f, 1.2975545f, 1.0840533f, -1.1569669f);
    float[] withTails = row(TableSpec.sparse("t", 10_000).seed(42), 7);
    assertThat(Arrays.hashCode(withTails)).isEqualTo(-816_533_816);
  }

  @Test
  void aShareIsTheMiddleOfItsIntervalToTheLastBit() {
    LongStream edges = LongStream.of(0, -1, 1 << 12, -2 << 12, Long.MIN_VALUE, Long.MAX_VALUE);
    LongStream.concat(edges, new Random(1).longs(10_000).map(bits -> bits >> (bits & 63)))
        .forEach(
            bits ->
                assertThat(InitialValues.shareOf(bits)).isEqualTo(((bits >>> 12) + 0.5) / 0x1p52));
  }

  @Test
  void eachKindHasItsSpread() {
    TableSpec sparse = TableSpec.sparse("t", 1_000);
    TableSpec convolution = TableSpec.dense("t", 300, 100, 2, 2);
    assertSpread(sparse.init(Initializer.normal(0, 3)), 3, 15);
    assertSpread(sparse.init(Initializer.truncatedNormal(0, 1)), 0.8796, 2);
    assertSpread(sparse.init(Initializer.xavierNormal()), Math.sqrt(2 / 2_000.0), 1);
    assertSpread(convolution.init(Initializer.heNormal()), Math.sqrt(2 / 400.0), 1);
    assertSpread(
        convolution.init(Initializer.heUniform()), Math.sqrt(2 / 400.0), Math.sqrt(6 / 400.0));
    assertSpread(
        convolution.init(Initializer.xavierUniform()),
        Math.sqrt(2 / 1_600.0),
        Math.sqrt(6 / 1_600.0));
  }

  private static void assertSpread(TableSpec spec, double std, double bound) {
    DoubleSummaryStatistics squares =
        LongStream.range(0, 50)
            .mapToObj(key -> row(spec, key))
            .flatMapToDouble(
                row -> IntStream.range(0, row.length).mapToDouble(i -> row[i] * row[i]))
            .summaryStatistics();
    assertThat(Math.sqrt(squares.getAverage())).isCloseTo(std, withinPercentage(1));
    assertThat(Math.sqrt(squares.getMax())).isLessThanOrEqualTo(bound);
  }
}
