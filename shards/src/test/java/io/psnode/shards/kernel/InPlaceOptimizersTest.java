package io.psnode.shards.kernel;

import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.stats;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.HalfFloats;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.optimizer.RowBatch;
import io.psnode.shards.optimizer.TableOptimizer;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** One copy may have the kernels compiled and another not, and they must still agree. */
class InPlaceOptimizersTest {
  @BeforeAll
  static void compile() throws Exception {
    try {
      assertThat(InPlaceOptimizers.compile()).isTrue();
    } catch (ExceptionInInitializerError failed) {
      if (!(failed.getCause() instanceof UnsupportedOperationException narrow)) {
        throw failed;
      }
      abort(narrow.getMessage());
    }
  }

  static List<Optimizer> optimizers() {
    return List.of(
        Optimizer.sgd(0.3),
        Optimizer.sgd(0.3).momentum(0.9),
        Optimizer.sgd(0.3).weightDecay(0.1),
        Optimizer.sgd(0.3).clipValue(0.5),
        Optimizer.adagrad(0.3),
        Optimizer.adagrad(0.3).eps(0.01).with("initial_accumulator_value", 0.1),
        Optimizer.adagrad(0.3).weightDecay(0.1),
        Optimizer.adagrad(0.3).clipNorm(0.5));
  }

  @ParameterizedTest
  @MethodSource("optimizers")
  void rowsGetTheBitsThatTheOptimizersOwnLoopGives(Optimizer optimizer) {
    Random random = new Random(1);
    for (int dim : new int[] {8, 12, 16, 24, 64, 1_024, Limits.MAX_DIM}) {
      TableDef table =
          table(1, TableSpec.sparse("t", dim).optimizer(optimizer).init(Initializer.zeros()));
      TableOptimizer reference = new TableOptimizer(table.optimizer());
      RowBatch expected = new RowBatch();
      expected.dim = dim;
      expected.rows = Math.min(300, Limits.MAX_DIM / dim);
      Arrays.fill(expected.vectors[0], reference.rule().initialAccumulator());
      long[] keys = LongStream.range(0, expected.rows).toArray();
      try (RowStore store = new RowStore(new Arena(1 << 24), 0, 1)) {
        store.define(table);
        for (int round = 0; round < 12; round++) {
          int element = Section.FLOAT32 + round % 3;
          float[] gradients = gradients(random, keys.length * dim, element);
          ByteBuffer push = section(table, Section.PUSH, element, keys, gradients);
          expected.rate = round < 6 ? reference.rate() : random.nextDouble();
          if (round >= 6) {
            push.putShort(Section.FLAGS, (short) Section.HAS_RATE);
            push.putDouble(Section.RATE, expected.rate);
          }
          write(store, round % 2 == 0 ? offHeap(push) : push);
          System.arraycopy(gradients, 0, expected.gradients, 0, gradients.length);
          reference.step(expected);
        }
        assertThat(pull(store, table, keys))
            .as("dim %d", dim)
            .isEqualTo(Arrays.copyOf(expected.weights, keys.length * dim));
      }
    }
  }

  @Test
  void aPushThatWouldOverflowIsStillSkipped() {
    TableDef table =
        table(1, TableSpec.sparse("t", 8).optimizer(Optimizer.sgd(2)).init(Initializer.zeros()));
    try (RowStore store = new RowStore(new Arena(1 << 20), 0, 1)) {
      store.define(table);
      write(store, offHeap(Requests.push(table, Float.MAX_VALUE, 7)));

      assertThat(pull(store, table, 7)).containsOnly(0);
      assertThat(stats(store, table).skipped()).isEqualTo(1);
    }
  }

  /** Some are so small that they, or their squares, are subnormal. */
  private static float[] gradients(Random random, int count, int element) {
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      int exponent = random.nextInt(8) == 0 ? random.nextInt(-150, 12) : 0;
      float value = Math.scalb((float) random.nextGaussian(), exponent);
      values[i] =
          element == Section.FLOAT32
              ? value
              : HalfFloats.widen(element, HalfFloats.narrow(element, value));
    }
    return values;
  }

  private static ByteBuffer offHeap(ByteBuffer section) {
    ByteBuffer copy = ByteBuffer.allocateDirect(section.limit()).order(ByteOrder.LITTLE_ENDIAN);
    return copy.put(section).clear();
  }
}
