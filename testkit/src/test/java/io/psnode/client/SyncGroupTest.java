package io.psnode.client;

import static io.psnode.client.Trainers.KEYS;
import static io.psnode.client.Trainers.ONES;
import static io.psnode.client.Trainers.counters;
import static io.psnode.client.Trainers.counting;
import static io.psnode.client.Trainers.filled;
import static io.psnode.client.Trainers.joinAll;
import static io.psnode.client.Trainers.pushOnes;
import static io.psnode.client.Trainers.startAll;
import static io.psnode.client.Trainers.stateOf;
import static io.psnode.client.Trainers.uniqueName;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.internal.Freeze;
import io.psnode.client.internal.group.PartialStep;
import io.psnode.testkit.TestCluster;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SyncGroupTest {
  private static final Duration SHORT_LEASE = Duration.ofSeconds(4);

  @RegisterExtension static TestCluster cluster = TestCluster.builder().servers(2).build();

  @AutoClose private final PsClient ps = cluster.connect();
  private final SparseTable table = counters(ps);
  private final GroupSpec pair = GroupSpec.sync(uniqueName()).size(2).sum();

  @Test
  void stepsOnATableAndATensorEqualALocalComputationBitForBit() {
    int ranks = 3;
    int steps = 20;
    DenseTensor tensor = ps.tensor(counting(TableSpec.dense(uniqueName(), KEYS.length)));
    List<GroupMember> members = joinAll(ps, GroupSpec.sync(uniqueName()).size(ranks));
    startAll(
            ranks,
            rank -> {
              float[] rows = new float[KEYS.length];
              float[] dense = new float[KEYS.length];
              for (GroupMember me = members.get(rank); me.step() < steps; ) {
                me.endStep(
                    Batch.create()
                        .push(table, KEYS, gradient(rows, rank, me.step()))
                        .push(tensor, gradient(dense, rank, me.step()))
                        .pull(table, KEYS, rows)
                        .pull(tensor, dense));
              }
            })
        .join();

    float[] local = new float[KEYS.length];
    for (int step = 0; step < steps; step++) {
      float[] sum = new float[local.length];
      for (int rank = 0; rank < ranks; rank++) {
        float[] gradient = gradient(local, rank, step);
        for (int i = 0; i < sum.length; i++) {
          sum[i] += gradient[i];
        }
      }
      for (int i = 0; i < sum.length; i++) {
        local[i] -= sum[i] / ranks;
      }
    }
    assertArrayEquals(local, table.pull(KEYS));
    assertArrayEquals(local, tensor.pull());
  }

  /** Depends on the weights, so that a pull from the wrong step shows. */
  private static float[] gradient(float[] weights, int rank, long step) {
    Random random = new Random(1_000 * step + rank);
    float[] gradient = new float[weights.length];
    for (int i = 0; i < gradient.length; i++) {
      gradient[i] = 0.3f * weights[i] + random.nextFloat();
    }
    return gradient;
  }

  @Test
  void membersWithTenSevenAndNoBatchesAllFinish() {
    int[] batches = {10, 7, 0};
    List<GroupMember> members = joinAll(ps, pair.size(3));
    startAll(
            3,
            rank -> {
              for (int i = 0; i < batches[rank]; i++) {
                members.get(rank).endStep(pushOnes(table));
              }
              members.get(rank).finish();
            })
        .join();
    assertThat(table.pull(KEYS)).containsOnly(-17);
    assertThatThrownBy(() -> members.get(0).endStep(Batch.create()))
        .isInstanceOf(PsException.Closed.class);
  }

  @Test
  void stepsWithNoKeysAdvance() {
    List<GroupMember> members = joinAll(ps, pair.firstStep(40));
    long[] none = {};
    float[] nothing = {};
    startAll(
            2,
            rank -> {
              GroupMember me = members.get(rank);
              me.pull(Batch.create().pull(table, none, nothing));
              me.endStep(Batch.create());
              me.endStep(Batch.create().push(table, none, nothing).pull(table, none, nothing));
              me.endStep(rank == 0 ? Batch.create() : pushOnes(table).push(table, KEYS, ONES));
            })
        .join();
    assertThat(members).map(GroupMember::step).containsOnly(43L);
    assertThat(table.pull(KEYS)).containsOnly(-2);
  }

  @Test
  void aStepFarLargerThanTheWindowDoesNotDeadlockMembersOnOneConnection() {
    int size = 12_000_000;
    DenseTensor tensor = ps.tensor(counting(TableSpec.dense(uniqueName(), size)));
    List<GroupMember> members = joinAll(ps, pair);
    float[] gradient = filled(size, 1);
    float[] weights = new float[size];
    var first =
        members.get(0).endStepAsync(Batch.create().push(tensor, gradient).pull(tensor, weights));
    members.get(1).endStep(Batch.create().push(tensor, gradient));
    first.join();
    assertArrayEquals(filled(size, -2), weights);
    ps.drop(tensor.name());
  }

  @Test
  void aTimeoutNamesTheMissingRankAndTheStepMayBeSentAgain() {
    var hasty = ConnectOptions.defaults().timeout(Duration.ofSeconds(4));
    try (PsClient own = PsClient.connect(cluster.seeds(), hasty)) {
      GroupMember slow = ps.join(pair, 1);
      GroupMember me = own.join(pair, 0);
      Batch batch = pushOnes(own.table(table.name()));
      me.endStepAsync(batch);
      assertThatThrownBy(() -> me.pull(Batch.create()))
          .isInstanceOf(PsException.Timeout.class)
          .hasMessageContaining("rank 1 of group");
      assertThat(me.step()).isZero();
      CompletableFuture<Void> late = slow.endStepAsync(pushOnes(table));
      me.endStep(batch);
      late.join();
    }
    assertThat(table.pull(KEYS)).containsOnly(-2);
  }

  @Test
  void aFrozenMemberIsDroppedAndRejoinsWhileOneThatOnlyComputesKeepsItsSeat() {
    GroupSpec group = pair.size(3).lease(SHORT_LEASE);
    try (PsClient other = cluster.connect()) {
      SparseTable same = other.table(table.name());
      GroupMember me = ps.join(group, 0);
      GroupMember computing = ps.join(group, 1);
      GroupMember frozen = other.join(group, 2);
      CompletableFuture<Void> step = me.endStepAsync(pushOnes(table));
      try (Freeze freeze = new Freeze(other)) {
        await().atMost(Duration.ofMinutes(1)).until(() -> me.droppedRanks().equals(List.of(2)));
        computing.endStep(pushOnes(table));
        step.join();
        assertThatThrownBy(() -> frozen.endStep(pushOnes(same)))
            .isInstanceOf(PsException.Dropped.class);
      }
      assertThat(table.pull(KEYS)).containsOnly(-2);
      computing.finish();

      GroupMember again = other.join(group, 2);
      assertThat(again.step()).isOne();
      step = again.endStepAsync(pushOnes(same));
      me.endStep(pushOnes(table));
      step.join();
      assertThat(table.pull(KEYS)).containsOnly(-4);
    }
  }

  @Test
  void aStrictGroupWaitsForTheReplacementWhichCompletesATornStep() {
    GroupSpec group = pair.strict();
    List<GroupMember> members = joinAll(ps, group);
    CompletableFuture<Void> step = members.get(0).endStepAsync(pushOnes(table));
    PartialStep.endOnlyAt(members.get(1), 0, 1, 2);
    members.get(1).close();
    await().atMost(Duration.ofMinutes(1)).until(() -> !members.get(0).droppedRanks().isEmpty());
    assertThat(step).isNotDone();

    GroupMember replacement = ps.join(group);
    assertThat(replacement.rank()).isOne();
    assertThat(replacement.step()).isZero();
    replacement.endStep(pushOnes(table));
    step.join();
    assertThat(table.pull(KEYS)).as("three shards had the step already").containsOnly(-1, -2);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void ranksThatDieInMidPushAndAfterTheLastStepChangeNoBit(int dyingRanks) {
    SparseTable undisturbed = counters(ps);
    GroupSpec calm = GroupSpec.sync(uniqueName()).size(2).sum().strict();
    startAll(2, rank -> trainUntil(ps.join(calm, rank), undisturbed, 6).finish()).join();

    GroupSpec group = pair.strict();
    Phaser allDead = new Phaser(dyingRanks);
    startAll(
            2,
            rank -> {
              GroupMember me = ps.join(group, rank);
              if (rank < dyingRanks) {
                PartialStep.endOnlyAt(trainUntil(me, table, 3), pushOfAllRows(me, table), 0, 2, 5);
                me.close();
                allDead.arriveAndAwaitAdvance();
                me = ps.join(group, rank);
                assertThat(me.step()).isEqualTo(3);
                trainUntil(me, table, 6).close();
                me = ps.join(group, rank);
                assertThat(me.step()).isEqualTo(6);
              }
              trainUntil(me, table, 6).finish();
            })
        .join();

    assertArrayEquals(undisturbed.pull(KEYS), table.pull(KEYS));
  }

  private static GroupMember trainUntil(GroupMember me, SparseTable on, int steps) {
    while (me.step() < steps) {
      me.endStep(pushOfAllRows(me, on));
    }
    return me;
  }

  /** Each key's gradient depends on every row, so one row of another step changes them all. */
  private static Batch pushOfAllRows(GroupMember me, SparseTable on) {
    float[] rows = new float[KEYS.length];
    me.pull(Batch.create().pull(on, KEYS, rows));
    float mean =
        (float) IntStream.range(0, rows.length).mapToDouble(i -> rows[i]).average().orElseThrow();
    return Batch.create().push(on, KEYS, gradient(filled(rows.length, mean), me.rank(), me.step()));
  }

  @Test
  void aMemberThatJoinsAfterATornStepBringsTheShardsLevel() {
    List<GroupMember> members = joinAll(ps, pair);
    members.get(1).close();
    PartialStep.endOnlyAt(members.get(0), 0, 1, 2);
    CompletableFuture<GroupMember> joining = CompletableFuture.supplyAsync(() -> ps.join(pair, 1));
    await().atMost(Duration.ofMinutes(1)).until(() -> stateOf(ps, pair, 1).equals("active"));
    members.get(0).endStep(Batch.create());
    assertThat(joining.join().step()).isOne();

    CompletableFuture<Void> step = joining.join().endStepAsync(pushOnes(table));
    members.get(0).endStep(pushOnes(table));
    step.join();
    assertThat(table.pull(KEYS)).containsOnly(-2);
  }

  @Test
  void whatASyncStepCannotTakeIsRefusedAndCostsNoStep() {
    GroupMember me = ps.join(pair.size(1));
    for (Batch bad :
        Arrays.asList(
            Batch.create().assign(table, KEYS, ONES),
            pushOnes(table).lr(2).push(table, KEYS, ONES),
            Batch.create().push(table, KEYS, filled(KEYS.length, Float.NaN)))) {
      assertThatThrownBy(() -> me.endStep(bad)).isInstanceOf(PsException.Invalid.class);
    }
    assertThatThrownBy(() -> me.pull(pushOnes(table))).isInstanceOf(PsException.Invalid.class);
    assertThatThrownBy(() -> ps.join(pair, 1))
        .isInstanceOf(PsException.Conflict.class)
        .hasMessageContaining("size 1, not 2");
    me.endStep(Batch.create().lr(Schedule.linear(3, 0, 10).at(me.step())).push(table, KEYS, ONES));
    assertThat(me.step()).isOne();
    assertThat(table.pull(KEYS)).containsOnly(-3);
  }
}
