package io.psnode.shards.optimizer;

import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.google.gson.Gson;
import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.store.RowStore;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Against runs of PyTorch and TensorFlow, which make_optimizers.py recorded. */
class OptimizerTest {
  private static final int DIM = 5;
  private static final Map<String, String> TENSORFLOW_NAMES =
      Map.of(
          "learning_rate", "lr",
          "learning_rate_power", "lr_power",
          "l1_regularization_strength", "l1",
          "l2_regularization_strength", "l2");

  record Recording(List<Case> cases) {}

  record Case(
      String name,
      String optimizer,
      Map<String, Object> hyper,
      List<?> initial,
      List<Step> steps) {}

  record Step(long[] keys, List<?> gradients, List<?> gradient, List<?> weights) {}

  private final RowStore store = new RowStore(new Arena(1 << 20), 0, 1);

  static Stream<Named<Case>> cases() throws IOException {
    try (Reader json =
        new InputStreamReader(OptimizerTest.class.getResourceAsStream("/optimizers.json"), UTF_8)) {
      // Keras puts eps elsewhere; its runs are recorded only for contrast.
      return new Gson()
          .fromJson(json, Recording.class).cases().stream()
              .filter(recorded -> !recorded.name().startsWith("keras"))
              .map(recorded -> Named.of(recorded.name(), recorded));
    }
  }

  private TableDef define(Optimizer optimizer, int dim) {
    TableDef table =
        table(1, TableSpec.sparse("t", dim).optimizer(optimizer).init(Initializer.zeros()));
    store.define(table);
    return table;
  }

  @ParameterizedTest
  @MethodSource("cases")
  void matchesTheLibrary(Case recorded) {
    TableDef table = define(optimizerOf(recorded), DIM);
    float[] initial = flatten(recorded.initial());
    long[] allKeys = LongStream.range(0, initial.length / DIM).toArray();
    write(store, section(table, Section.ASSIGN, allKeys, initial));
    long number = 0;
    for (Step step : recorded.steps()) {
      ByteBuffer push =
          step.keys() == null
              ? section(table, Section.PUSH, allKeys, flatten(step.gradient()))
              : summed(table, step.keys(), flatten(step.gradients()));
      write(
          store, push.putLong(Section.STEP, recorded.name().equals("sparse_adam") ? ++number : 0));
      assertThat(pull(store, table, allKeys))
          .containsExactly(flatten(step.weights()), within(1e-6f));
    }
  }

  @Test
  void rowwiseAdagradSharesOneAccumulator() {
    TableDef table = define(Optimizer.rowwiseAdagrad(1).with("initial_accumulator_value", 11), 2);
    write(store, section(table, Section.PUSH, new long[] {7}, 1, 3));
    assertThat(pull(store, table, 7)).containsExactly(-0.25f, -0.75f);
    write(store, section(table, Section.PUSH, new long[] {7}, 3, -3));
    assertThat(pull(store, table, 7)).containsExactly(new float[] {-0.85f, -0.15f}, within(1e-6f));
  }

  @Test
  void clipsValuesAndThenEachRowsNorm() {
    TableDef table = define(Optimizer.sgd(1).clipValue(4).clipNorm(2.5), 2);
    write(store, section(table, Section.PUSH, new long[] {1, 2}, 3, -1e30f, 1, 2));
    assertThat(pull(store, table, 1, 2)).containsExactly(-1.5f, 2, -1, -2);
  }

  @Test
  void aPushsRateReplacesTheTables() {
    TableDef table = define(Optimizer.sgd(1), 1);
    ByteBuffer push = push(table, 1, 1).putShort(Section.FLAGS, (short) Section.HAS_RATE);
    write(store, push.putDouble(Section.RATE, 0.25));
    assertThat(pull(store, table, 1)).containsExactly(-0.25f);
  }

  private static Optimizer optimizerOf(Case recorded) {
    String kind =
        recorded.optimizer().replaceAll(".*\\.|,.*|Optimizer", "").replace("Sparse", "sparse_");
    Optimizer optimizer = Optimizer.of(kind.toLowerCase(Locale.ROOT), 0);
    for (Map.Entry<String, Object> setting : recorded.hyper().entrySet()) {
      String name = TENSORFLOW_NAMES.getOrDefault(setting.getKey(), setting.getKey());
      if (setting.getValue() instanceof List<?> betas) {
        optimizer = optimizer.betas((Double) betas.get(0), (Double) betas.get(1));
      } else {
        optimizer = optimizer.with(name, setting.getValue() instanceof Double value ? value : 1);
      }
    }
    return optimizer;
  }

  private static ByteBuffer summed(TableDef table, long[] keys, float[] gradients) {
    Map<Long, Integer> places = new LinkedHashMap<>();
    LongStream.of(keys).forEach(key -> places.putIfAbsent(key, places.size()));
    float[] sums = new float[places.size() * DIM];
    for (int i = 0; i < gradients.length; i++) {
      sums[places.get(keys[i / DIM]) * DIM + i % DIM] += gradients[i];
    }
    return section(table, Section.PUSH, LongStream.of(keys).distinct().toArray(), sums);
  }

  private static float[] flatten(List<?> nested) {
    List<?> numbers =
        nested.stream()
            .flatMap(item -> item instanceof List<?> row ? row.stream() : Stream.of(item))
            .toList();
    float[] flat = new float[numbers.size()];
    for (int i = 0; i < flat.length; i++) {
      flat[i] = ((Double) numbers.get(i)).floatValue();
    }
    return flat;
  }
}
