package io.psnode.shards.store;

import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.stats;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Some rules are trusted not to overflow on moderate values, and their results go unchecked. */
class ExtremeValuesTest {
  private static final long[] KEY = {7};

  static List<Optimizer> optimizers() {
    return List.of(
        Optimizer.sgd(1),
        Optimizer.sgd(1).weightDecay(1),
        Optimizer.sgd(1).momentum(1e30),
        Optimizer.adagrad(1),
        Optimizer.adagrad(1).eps(0),
        Optimizer.adagrad(1).eps(1e-44),
        Optimizer.adagrad(1).weightDecay(1));
  }

  @ParameterizedTest
  @MethodSource("optimizers")
  void noFinitePushLeavesARowThatIsNot(Optimizer optimizer) {
    TableDef table = table(1, TableSpec.sparse("t", 1).optimizer(optimizer));
    Random random = new Random(1);
    try (RowStore store = new RowStore(new Arena(1 << 20), 0, 1)) {
      store.define(table);
      for (int round = 0; round < 5_000; round++) {
        float weight = random.nextBoolean() ? Float.MAX_VALUE : anySize(random);
        write(store, section(table, Section.DELETE, KEY));
        write(store, section(table, Section.ASSIGN, KEY, weight));
        for (int pushes = 0; pushes < 3; pushes++) {
          int element = random.nextBoolean() ? Section.FLOAT32 : Section.BFLOAT16;
          ByteBuffer push =
              section(table, Section.PUSH, element, KEY, new float[] {anySize(random)});
          push.putShort(Section.FLAGS, (short) Section.HAS_RATE);
          write(store, push.putDouble(Section.RATE, Math.abs(anySize(random))));
        }
        assertThat(pull(store, table, KEY)[0]).isFinite();
      }
      assertThat(stats(store, table).skipped()).isPositive();
    }
  }

  private static float anySize(Random random) {
    return Math.scalb(random.nextBoolean() ? 1.5f : -1.5f, random.nextInt(-152, 127));
  }
}
