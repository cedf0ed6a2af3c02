package io.psnode.client;

import static io.psnode.client.Samples.counting;
import static io.psnode.client.Samples.filled;
import static io.psnode.client.Samples.keys;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.ConnectOptions.WireType;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the client puts on the wire, and makes of the answers, while all goes well. */
class RowsTest {
  @AutoClose private final FakeCluster cluster = new FakeCluster(2, 5);
  @AutoClose private final PsClient ps = cluster.connect();
  private final SparseTable table = ps.table(TableSpec.sparse("t", 1));

  @ParameterizedTest
  @ValueSource(ints = {1, 3, 16, 63, 64, 65, 255, 256, 512})
  void randomOperationsAgreeWithAPlainMap(int dim) {
    SparseTable rows = ps.table(TableSpec.sparse("random", dim));
    Map<Long, float[]> expected = new HashMap<>();
    Random random = new Random(dim);
    int rounds = dim <= 16 ? 200 : 25;
    for (int round = 0; round < rounds; round++) {
      long[] keys = random.longs(random.nextInt(300), -100, 100).map(k -> k << 56 | 7).toArray();
      float[] values = new float[keys.length * dim];
      for (int i = 0; i < values.length; i++) {
        values[i] = random.nextInt(19) - 9;
      }
      int op = random.nextInt(4);
      switch (op) {
        case 0 -> rows.push(keys, values);
        case 1 -> rows.add(keys, values);
        case 2 -> rows.assign(keys, values);
        default -> rows.delete(keys);
      }
      for (int i = 0; i < values.length; i++) {
        float[] row = expected.computeIfAbsent(keys[i / dim], key -> new float[dim]);
        row[i % dim] = op == 2 ? values[i] : row[i % dim] + (op == 0 ? -values[i] : values[i]);
        expected.remove(keys[i / dim], op == 3 ? row : null);
      }
      assertMatches(rows, random.longs(150, -100, 100).map(k -> k << 56 | 7).toArray(), expected);
    }
  }

  private static void assertMatches(SparseTable table, long[] keys, Map<Long, float[]> expected) {
    int dim = table.dim();
    float[] pulled = filled(keys.length * dim, Float.NaN);
    boolean[] found = new boolean[keys.length];
    table.pull(keys, pulled, Missing.ZEROS, found);
    float[] rows = new float[pulled.length];
    boolean[] present = new boolean[keys.length];
    for (int i = 0; i < keys.length; i++) {
      present[i] = expected.containsKey(keys[i]);
      System.arraycopy(expected.getOrDefault(keys[i], new float[dim]), 0, rows, i * dim, dim);
    }
    assertArrayEquals(rows, pulled);
    assertArrayEquals(present, found);
  }

  @Test
  void oneArrayOfKeysMayBeUsedAgainAndChangedBetweenCalls() {
    long[] keys = {7, 3, 7};
    table.assign(keys, new float[] {1, 2, 3});
    assertThat(table.pull(keys)).containsExactly(3, 2, 3);
    table.add(keys, new float[] {10, 20, 30});
    table.add(keys, new float[] {1, 1, 1});
    assertThat(table.pull(keys)).containsExactly(45, 23, 45);
    keys[2] = 3;
    assertThat(table.pull(keys)).containsExactly(45, 23, 23);
  }

  @Test
  void duplicatesAreSummedInInputOrder() {
    table.add(new long[] {7, 7, 7, 3, 3, 3}, new float[] {1e8f, 1, -1e8f, 1e8f, -1e8f, 1});
    assertThat(table.pull(new long[] {7, 3, 7})).containsExactly(0, 1, 0);
  }

  @Test
  void aBatchOverManyTablesTakesOneFrameForEachServerAndItsPullsSeeItsWrites() {
    DenseTensor tensor = ps.tensor(TableSpec.dense("d", 3, 500));
    float[] rows = new float[50];
    float[] dense = new float[1_500];
    Batch.create()
        .assign(table, keys(50), filled(50, 10))
        .push(table, keys(50), filled(50, 1))
        .add(tensor, counting(1_500))
        .push(table, keys(50), filled(50, 2))
        .pull(table, keys(50), rows)
        .pull(tensor, dense)
        .run();
    assertThat(rows).containsOnly(7);
    assertArrayEquals(counting(1_500), dense);
    assertThat(cluster.nodes).allSatisfy(node -> assertThat(node.rowsFrames).hasValue(1));
  }

  /** Long rows are fetched in fours, which must not read past the end of a short one. */
  @Test
  void aShortLastBlockArrivesWhateverTheNumberOfBlocks() {
    for (int blocks = 1; blocks <= 60; blocks++) {
      int size = blocks * 1_024 + 1;
      DenseTensor tensor = ps.tensor(TableSpec.dense("blocks" + blocks, size));
      tensor.assign(counting(size));
      assertArrayEquals(counting(size), tensor.pull());
    }
  }

  @Test
  void writesKeepTheirOrderWhenACallIsCutIntoManyFrames() {
    int size = 3_000_001;
    DenseTensor tensor = ps.tensor(TableSpec.dense("large", size));
    float[] pulled = new float[size];
    Batch.create()
        .assign(tensor, filled(size, 5))
        .assign(tensor, counting(size))
        .pull(tensor, pulled)
        .run();
    assertArrayEquals(counting(size), pulled);
    assertThat(cluster.nodes.get(0).rowsFrames).hasValueGreaterThan(10);
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void sixteenBitsRoundPullsAndPushesButNotAssignments(WireType type) {
    try (PsClient narrow =
        PsClient.connect(cluster.seeds(), ConnectOptions.defaults().wireType(type))) {
      SparseTable same = narrow.table("t");
      float third = type == WireType.FLOAT16 ? 0.33325195f : 0.33398438f;
      same.assign(new long[] {1}, new float[] {1 / 3f});
      same.push(new long[] {2, 3, 3}, new float[] {-1 / 3f, -1, -2});
      assertThat(table.pull(new long[] {1, 2, 3})).containsExactly(1 / 3f, third, 3);
      assertThat(same.pull(new long[] {1, 2, 3})).containsExactly(third, third, 3);
      assertThatThrownBy(() -> same.push(new long[] {1}, new float[] {Float.MAX_VALUE}))
          .isInstanceOf(PsException.Invalid.class)
          .hasMessageContaining("too large for 16 bits");
      DenseTensor odd = narrow.tensor(TableSpec.dense("odd", 1_027));
      odd.push(filled(1_027, -2));
      assertThat(odd.pull()).containsOnly(2);
    }
  }

  /** Whole numbers below 256 are exact in every type. */
  @ParameterizedTest
  @EnumSource
  void rowsOfAnyLengthArriveInTheirPlaces(WireType type) {
    try (PsClient typed =
        PsClient.connect(cluster.seeds(), ConnectOptions.defaults().wireType(type))) {
      for (int dim : new int[] {7, 64, 255, 256, 2_049}) {
        SparseTable rows = typed.table(TableSpec.sparse("dim" + dim, dim));
        long[] keys = keys(400_000 / dim);
        keys[keys.length - 1] = keys[0];
        float[] gradients = new float[keys.length * dim];
        float[] expected = new float[gradients.length];
        for (int i = 0; i < gradients.length; i++) {
          gradients[i] = -(i % 101 + 1);
          expected[i] = -gradients[i];
        }
        int last = gradients.length - dim;
        for (int column = 0; column < dim; column++) {
          expected[column] += expected[last + column];
          expected[last + column] = expected[column];
        }
        rows.push(keys, gradients);
        assertArrayEquals(expected, rows.pull(keys));
      }
    }
  }

  @Test
  void aBadValueIsFoundAnywhereInALongArray() {
    float[] values = new float[(4 << 18) + 5];
    DenseTensor tensor = ps.tensor(TableSpec.dense("long", values.length));
    for (int at : new int[] {0, (1 << 18) - 1, 1 << 18, 3 << 17, 4 << 18, values.length - 1}) {
      values[at] = Float.NaN;
      assertInvalid(() -> tensor.push(values), "index " + at + " is NaN");
      values[at] = 0;
    }
  }

  @Test
  void finiteValuesAreSentEvenIfTheirSumIsNot() {
    table.assign(keys(19), filled(19, -3e38f));

    assertThat(table.pull(keys(19))).containsOnly(-3e38f);
  }

  @Test
  void badInputIsRefusedBeforeAnythingIsSent() {
    DenseTensor tensor = ps.tensor(TableSpec.dense("d", 4));
    long[] one = {1};
    for (int at = 0; at < 19; at++) {
      float[] values = filled(19, 1);
      values[at] = at % 2 == 0 ? Float.NaN : Float.NEGATIVE_INFINITY;
      assertInvalid(() -> table.push(keys(19), values), "index " + at + " (key " + at + ")");
    }
    assertInvalid(() -> table.push(keys(3), new float[2]), "need 3 floats, but the array has 2");
    assertInvalid(() -> table.pull(keys(3), new float[4]), "need 3 floats, but the array has 4");
    assertInvalid(() -> tensor.assign(new float[5]), "has 4 floats, but the array has 5");
    assertInvalid(
        () -> table.add(new long[] {9, 9}, filled(2, 3e38f)), "sum of the values of key 9");
    assertInvalid(() -> table.push(one, new float[1], Double.NaN), "lr is NaN");
    assertInvalid(() -> table.push(one, new float[1], 0.1, 0), "step is 0");
    assertInvalid(() -> table.pull(one, new float[1], Missing.ZEROS, new boolean[2]), "found");
    assertInvalid(() -> ps.table("d"), "use tensor(");
    assertInvalid(
        () -> Batch.create().pull(table, one, new float[1]).delete(table, one), "writes first");
    assertInvalid(
        () -> Batch.create().add(table, one, new float[1]).add(tensor, filled(4, 1 / 0f)).run(),
        "Infinity");
    try (PsClient other = cluster.connect()) {
      Batch mixed = Batch.create().delete(table, one).delete(other.table("t"), one);
      assertInvalid(mixed::run, "another client");
    }
    assertThat(cluster.nodes).allSatisfy(node -> assertThat(node.rowsFrames).hasValue(0));
  }

  @Test
  void largeFiniteValuesAndEmptyCallsAreFine() {
    table.assign(keys(16), filled(16, Float.MAX_VALUE));
    assertThat(table.pull(keys(16))).containsOnly(Float.MAX_VALUE);
    table.push(new long[0], new float[0]);
    assertThat(table.pullAsync(new long[0]).join()).isEmpty();
  }

  private static void assertInvalid(ThrowingCallable call, String message) {
    assertThatThrownBy(call).isInstanceOf(PsException.Invalid.class).hasMessageContaining(message);
  }
}
