package io.psnode.shards.store;

import static io.psnode.shards.store.Requests.filled;
import static io.psnode.shards.store.Requests.join;
import static io.psnode.shards.store.Requests.keysOfShard;
import static io.psnode.shards.store.Requests.pull;
import static io.psnode.shards.store.Requests.push;
import static io.psnode.shards.store.Requests.read;
import static io.psnode.shards.store.Requests.scan;
import static io.psnode.shards.store.Requests.section;
import static io.psnode.shards.store.Requests.stats;
import static io.psnode.shards.store.Requests.table;
import static io.psnode.shards.store.Requests.write;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.table.TableRules;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.stream.LongStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RefusalTest {
  private static final TableSpec SPEC =
      TableSpec.sparse("users", 3).optimizer(Optimizer.adagrad(0.1)).init(Initializer.constant(1));
  private static final TableDef TABLE = table(1, SPEC);
  private static final long[] KEYS = keysOfShard(LongStream.range(0, 30), 0, 2);

  private final RowStore store = new RowStore(new Arena(1 << 20), 0, 2);

  @BeforeEach
  void define() {
    store.define(TABLE);
  }

  private static void assertRefused(ThrowingCallable call, ErrorCode code, String message) {
    assertThatThrownBy(call)
        .isInstanceOfSatisfying(
            Refusal.class, refusal -> assertThat(refusal.code()).isEqualTo(code))
        .hasMessageContaining(message);
  }

  private void assertNothingApplied(ByteBuffer bad, ErrorCode code, String message) {
    ByteBuffer write = join(push(TABLE, 1, KEYS), bad);
    assertRefused(() -> store.check(write, 0, write.limit()), code, message);
    assertRefused(() -> write(store, write), code, message);
    assertThat(scan(store, TABLE)).isEmpty();
  }

  @Test
  void aWrongSectionFailsItsWholeWrite() {
    long foreign = keysOfShard(LongStream.range(0, 30), 1, 2)[0];
    assertNothingApplied(push(TABLE, 1, foreign), ErrorCode.INVALID, "belongs to another shard");
    assertNothingApplied(push(TABLE, 1, KEYS[0], KEYS[1], KEYS[0]), ErrorCode.INVALID, "twice");
    assertNothingApplied(push(TABLE.withId(9), 1, KEYS), ErrorCode.NOT_FOUND, "id 9");
    TableDef wider = table(1, TableSpec.sparse("users", 4));
    assertNothingApplied(push(wider, 1, KEYS), ErrorCode.INVALID, "3 values, not 4");
    ByteBuffer badRate = push(TABLE, 1, KEYS).putShort(Section.FLAGS, (short) Section.HAS_RATE);
    assertNothingApplied(badRate.putDouble(Section.RATE, Double.NaN), ErrorCode.INVALID, "rate");
  }

  @ParameterizedTest
  @ValueSource(ints = {Section.FLOAT32, Section.FLOAT16, Section.BFLOAT16})
  void aValueThatIsNotFiniteIsFoundAnywhere(int element) {
    for (int round = 0; round < 6 * KEYS.length; round++) {
      int at = round / 2;
      // Values below 2 have a quicker check of their own.
      float[] values = filled(3 * KEYS.length, round % 2 == 0 ? -60_000 : -1.5f);
      values[at] = at % 2 == 0 ? Float.NaN : Float.NEGATIVE_INFINITY;
      ByteBuffer bad = section(TABLE, Section.PUSH, element, KEYS, values);
      assertNothingApplied(bad, ErrorCode.INVALID, "key " + KEYS[at / 3] + " include NaN");
    }
  }

  @Test
  void anUpdateThatWouldOverflowIsSkippedAndCounted() {
    long[] keys = {KEYS[0], KEYS[1]};
    write(store, section(TABLE, Section.PUSH, keys, 1, 1e30f, 1, 1, 1, 1));
    assertThat(pull(store, TABLE, keys)).containsExactly(1, 1, 1, 0.9f, 0.9f, 0.9f);

    write(store, push(TABLE, 1, KEYS[0]));
    assertThat(pull(store, TABLE, KEYS[0])).containsOnly(0.9f);

    ByteBuffer add = section(TABLE, Section.ADD, new long[] {KEYS[2]}, 3e38f, 0, 0);
    write(store, join(add, add));
    assertThat(pull(store, TABLE, KEYS[2])).containsExactly(3e38f, 1, 1);
    assertThat(stats(store, TABLE).skipped()).isEqualTo(2);
  }

  @Test
  void everySectionOfALongWriteIsApplied() {
    ByteBuffer[] sections = new ByteBuffer[200];
    for (int i = 0; i < sections.length; i++) {
      sections[i] = section(TABLE, Section.ADD, new long[] {KEYS[i % 2]}, i, 0, 0);
    }
    write(store, join(sections));
    write(store, join(sections));
    assertThat(pull(store, TABLE, KEYS[0], KEYS[1])).containsExactly(19_801, 1, 1, 20_001, 1, 1);
  }

  @Test
  void aPullReportsAbsentRowsAndWritesNothing() {
    write(store, push(TABLE, 1, KEYS[1]));
    long[] keys = {KEYS[0], KEYS[1], KEYS[0]};
    ByteBuffer pull = section(TABLE, Section.PULL, Section.BFLOAT16, keys, new float[0]);
    pull.putShort(Section.FLAGS, (short) (Section.MISSING_AS_ZEROS | Section.WANT_FOUND));

    short[] reply = new short[16];
    read(store, pull).asShortBuffer().get(reply);

    assertThat(reply)
        .containsExactly(0, 0, 0, 0x3F66, 0x3F66, 0x3F66, 0, 0, 0, 0, 0, 0, 256, 0, 0, 0);
    assertThat(stats(store, TABLE).rows()).isEqualTo(1);
  }

  @Test
  void aDenseTensorHasOnlyItsOwnBlocks() {
    TableDef dense = table(2, TableSpec.dense("layer", 1_025));
    store.define(dense);
    assertNothingApplied(push(dense, 1, KEYS[5]), ErrorCode.INVALID, "it has 2 blocks");
  }

  @Test
  void aWrongDeclarationNamesItsFault() {
    Map.of(
            SPEC.optimizer(Optimizer.of("lion", 1)), "choose from [adadelta, adagrad",
            SPEC.optimizer(Optimizer.adagrad(1).momentum(0.9)), "no setting is called momentum",
            SPEC.optimizer(Optimizer.adam(1).betas(1, 0.9)), "beta1 is 1.0",
            SPEC.optimizer(Optimizer.sgd(-1)), "lr is -1.0",
            SPEC.optimizer(Optimizer.sgd(1).nesterov()), "needs a momentum",
            SPEC.init(Initializer.uniform(1, 0)), "above high",
            SPEC.init(Initializer.normal(0, 3e38)), "overflow",
            TableSpec.dense("layer", 4).maxRows(1), "dense tensor")
        .forEach(
            (spec, message) -> assertRefused(() -> table(1, spec), ErrorCode.INVALID, message));
  }

  @Test
  void alterKeepsTheLayoutOfRows() {
    TableSpec sgd = SPEC.optimizer(Optimizer.sgd(1));
    Map.of(
            SPEC,
            "optimizer from sgd to adagrad",
            sgd.optimizer(Optimizer.sgd(1).momentum(0.9)),
            "momentum from off to on",
            sgd.expireAfter(Duration.ofDays(1)),
            "expiry from off to on",
            sgd.seed(5),
            "seed")
        .forEach(
            (spec, message) ->
                assertRefused(
                    () -> TableRules.checkAlter(table(1, sgd), table(1, spec)),
                    ErrorCode.CONFLICT,
                    message));

    write(store, push(TABLE, 0, KEYS[0]));
    TableDef faster = table(1, SPEC.optimizer(Optimizer.adagrad(0.5)).maxRows(100).admitAfter(2));
    TableRules.checkAlter(TABLE, faster);
    store.define(faster);
    write(store, push(TABLE, 1, KEYS[0]));
    assertThat(pull(store, TABLE, KEYS[0])).containsOnly(0.5f);
  }
}
