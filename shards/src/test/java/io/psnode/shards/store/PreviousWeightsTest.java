package io.psnode.shards.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.memory.MemoryHog;
import io.psnode.shards.rows.Records;
import io.psnode.shards.snapshot.Snapshot;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class PreviousWeightsTest {
  private static final int GROUP = 7;
  private static final int KEYS = 300;
  private static final TableSpec PLAIN =
      TableSpec.sparse("t", 3).optimizer(Optimizer.adagrad(0.5)).init(Initializer.normal(0, 1));

  private final Arena arena = new Arena(1L << 30);
  private final RowStore primary = new RowStore(arena, 0, 1);
  private final RowStore backup = new RowStore(arena, 0, 1);
  private final RowStore learner = new RowStore(arena, 0, 1);
  private final Random random = new Random(1);

  static Stream<TableSpec> tables() {
    return Stream.of(
        PLAIN,
        PLAIN.maxRows(60),
        PLAIN.expireAfterSteps(2),
        PLAIN.admitAfter(2).expireAfterSteps(3).maxRows(40));
  }

  @AfterEach
  void allMemoryIsGivenBack() {
    List.of(primary, backup, learner).forEach(RowStore::close);
    assertThat(arena.used()).isZero();
  }

  /** The learner's snapshot begins after step 9, and its untouched rows come after step 11. */
  @ParameterizedTest
  @MethodSource("tables")
  void everyCopyAnswersAPullForTheLastStepAsItDidBeforeThatStep(TableSpec spec) {
    TableDef table = Requests.table(1, spec);
    List.of(primary, backup).forEach(copy -> copy.define(table));
    List<RowStore> followers = new ArrayList<>(List.of(backup));
    Snapshot snapshot = null;
    for (int step = 0; step < 20; step++) {
      ByteBuffer pull = pullOfAll(table, step % 3, step % 4);
      ByteBuffer before = Requests.read(primary, pull);
      long[] keys = random.longs(random.nextInt(60), 0, KEYS).distinct().toArray();
      ByteBuffer push = Requests.push(table, step + 1, keys);
      byte[] decisions =
          primary
              .previous()
              .keepDuring(GROUP, step, push, 0, push.limit(), () -> Requests.write(primary, push));
      assertThat(previous(primary, pull)).as("before the sweep").isEqualTo(before);
      byte[] swept = primary.maintain(0);
      if (snapshot != null) {
        snapshot.drainPreserved().forEach(learner::install);
      }
      for (RowStore follower : followers) {
        replay(follower, step, push, decisions, swept);
      }
      if (step == 9) {
        snapshot = primary.snapshot();
        primary.previous().chunks().forEach(learner::install);
        snapshot.drainPreserved().forEach(learner::install);
        followers.add(learner);
      } else if (step == 11) {
        Stream.generate(snapshot::next).takeWhile(chunk -> chunk != null).forEach(learner::install);
        snapshot.drainPreserved().forEach(learner::install);
        snapshot.close();
        snapshot = null;
      }
      for (RowStore follower : followers) {
        assertThat(follower.previous().fingerprint()).isEqualTo(primary.previous().fingerprint());
      }
      for (RowStore copy :
          step < 11 ? List.of(primary, backup) : List.of(primary, backup, learner)) {
        assertThat(previous(copy, pull)).as("step %d", step).isEqualTo(before);
      }
    }
  }

  @Test
  void aLargeStepIsCountedInTheBudgetAndMovesInChunks() {
    TableDef table = Requests.table(1, TableSpec.sparse("t", 512));
    List.of(primary, learner).forEach(copy -> copy.define(table));
    ByteBuffer push = Requests.push(table, 1, LongStream.range(0, KEYS).toArray());
    Requests.write(primary, push);
    ByteBuffer pull = pullOfAll(table, Section.FLOAT32, 0);
    ByteBuffer before = Requests.read(primary, pull);
    long rowsAlone = arena.used();

    step(0, push);

    assertThat(arena.used() - rowsAlone).isBetween(4L * 512 * KEYS, 6L * 512 * KEYS);
    assertThat(primary.previous().chunks()).hasSize(3).allSatisfy(learner::install);
    assertThat(previous(learner, pull)).isEqualTo(before);
    primary.drop(table.id());
    assertThat(primary.previous().holds(GROUP)).isFalse();
  }

  @Test
  void aRefusedStepKeepsNothing() {
    TableDef table = Requests.table(1, PLAIN);
    primary.define(table);
    step(0, Requests.push(table, 1, 5));
    long kept = primary.previous().fingerprint();
    MemoryHog hog = new MemoryHog(arena);
    hog.takeAll();

    ByteBuffer many = Requests.push(table, 1, LongStream.range(0, 10_000).toArray());
    assertThatThrownBy(() -> step(1, many)).isInstanceOf(Refusal.class);

    hog.release();
    assertThat(primary.previous().fingerprint()).isEqualTo(kept);
  }

  private void step(long step, ByteBuffer push) {
    primary
        .previous()
        .keepDuring(GROUP, step, push, 0, push.limit(), () -> Requests.write(primary, push));
  }

  private static void replay(
      RowStore follower, long step, ByteBuffer push, byte[] decisions, byte[] swept) {
    follower
        .previous()
        .keepDuring(
            GROUP,
            step,
            push,
            0,
            push.limit(),
            () -> {
              follower.replay(push, 0, push.limit(), 0, decisions);
              return true;
            });
    if (swept != null) {
      follower.replayMaintenance(swept);
    }
  }

  /** Names some keys twice, as a pull may. */
  private static ByteBuffer pullOfAll(TableDef table, int element, int flags) {
    long[] keys = LongStream.range(0, KEYS + 21).map(key -> key % KEYS).toArray();
    return Requests.section(table, Section.PULL, element, keys, new float[0])
        .putShort(Section.FLAGS, (short) flags);
  }

  private static ByteBuffer previous(RowStore copy, ByteBuffer pull) {
    ByteBuffer reply = Records.wrap(new byte[(int) Section.replyBytes(pull, 0)]);
    copy.previous().read(GROUP, pull, 0, pull.limit(), reply, 0);
    return reply;
  }
}
