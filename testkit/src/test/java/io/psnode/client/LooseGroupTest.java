package io.psnode.client;

import static io.psnode.client.Trainers.KEYS;
import static io.psnode.client.Trainers.counters;
import static io.psnode.client.Trainers.inBackground;
import static io.psnode.client.Trainers.joinAll;
import static io.psnode.client.Trainers.pushOnes;
import static io.psnode.client.Trainers.startAll;
import static io.psnode.client.Trainers.stateOf;
import static io.psnode.client.Trainers.uniqueName;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.client.DataQueue.Split;
import io.psnode.client.internal.Freeze;
import io.psnode.testkit.TestCluster;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Async and ssp groups, barriers and the data queue. */
class LooseGroupTest {
  private static final ConnectOptions HASTY =
      ConnectOptions.defaults().timeout(Duration.ofSeconds(4));

  @RegisterExtension static TestCluster cluster = TestCluster.builder().build();

  @AutoClose private final PsClient ps = cluster.connect();
  private final SparseTable table = counters(ps);
  private final float[] rows = new float[KEYS.length];

  @Test
  void gradientsOlderThanTheLagAreDiscardedAndCounted() {
    GroupSpec group = GroupSpec.async(uniqueName()).maxLag(2);
    GroupMember slow = ps.join(group);
    GroupMember fast = ps.join(group);
    Batch pull = Batch.create().pull(table, KEYS, rows);
    for (int lead : new int[] {2, 3}) {
      slow.pull(pull);
      fast.pull(pull);
      for (int i = 0; i < lead; i++) {
        fast.endStep(pushOnes(table));
      }
      slow.endStepAsync(pushOnes(table)).join();
    }
    assertThat(table.pull(KEYS)).containsOnly(-(2 + 1 + 3));
    assertThat(slow.discarded()).isOne();
    assertThat(fast.discarded()).isZero();
  }

  @Test
  void noMemberStartsAStepFurtherAheadThanTheStaleness() {
    int staleness = 2;
    List<GroupMember> members = joinAll(ps, GroupSpec.ssp(uniqueName(), staleness).size(3));
    AtomicLongArray begun = new AtomicLongArray(3);
    startAll(
            3,
            rank -> {
              float[] seen = new float[KEYS.length];
              Batch step = pushOnes(table).pull(table, KEYS, seen);
              for (GroupMember me = members.get(rank); me.step() < 30; ) {
                begun.incrementAndGet(rank);
                if (rank == 0) {
                  me.endStepAsync(step).join();
                } else {
                  me.endStep(step);
                }
                for (int other = 0; other < 3; other++) {
                  assertThat(begun.get(other)).isGreaterThanOrEqualTo(me.step() - staleness);
                }
                assertThat((long) -seen[0]).isGreaterThanOrEqualTo(3 * me.step() - 2L * staleness);
              }
            })
        .join();
    assertThat(table.pull(KEYS)).containsOnly(-90);
  }

  @Test
  void aMemberThatLeadsTooFarIsToldWhomItWaitedForAndDoesNotPushTwice() {
    GroupSpec group = GroupSpec.ssp(uniqueName(), 1).size(2);
    GroupMember slow = ps.join(group, 1);
    try (PsClient own = PsClient.connect(cluster.seeds(), HASTY)) {
      SparseTable same = own.table(table.name());
      GroupMember me = own.join(group, 0);
      me.endStep(pushOnes(same).pull(same, KEYS, rows));
      assertThatThrownBy(() -> me.endStep(pushOnes(same).pull(same, KEYS, rows)))
          .hasMessageContainingAll("pushes are applied", "rank 1 of group", "to reach step 1")
          .isInstanceOfSatisfying(
              PsException.Timeout.class,
              timeout -> assertThat(timeout.outcome()).isEqualTo(Outcome.PARTLY_APPLIED));
      assertThat(me.step()).isEqualTo(2);
      slow.finish();
      me.pull(Batch.create().pull(same, KEYS, rows));
    }
    assertThat(rows).containsOnly(-2);
  }

  @Test
  void aBarrierOpensOnceForEachRoundAndIgnoresRanksThatHaveFinished() {
    List<GroupMember> members = joinAll(ps, GroupSpec.async(uniqueName()).size(4));
    members.get(3).finish();
    AtomicInteger arrivals = new AtomicInteger();
    startAll(
            3,
            rank -> {
              for (int round = 1; round <= 10; round++) {
                arrivals.incrementAndGet();
                members.get(rank).barrier("epoch");
                assertThat(arrivals).hasValueBetween(3 * round, 3 * round + 2);
              }
            })
        .join();
  }

  @Test
  void aMemberThatFinishesBeforeItsNextBeatStillHearsWhoWasLost() {
    GroupSpec group = GroupSpec.async(uniqueName()).size(2).lease(Duration.ofHours(1));
    List<GroupMember> members = joinAll(ps, group);
    members.get(1).close();
    await().atMost(Duration.ofMinutes(1)).until(() -> stateOf(ps, group, 1).equals("dropped"));
    members.get(0).finish();
    assertThat(members.get(0).droppedRanks()).containsExactly(1);
  }

  @Test
  void aBarrierThatTimesOutNamesTheRanks() {
    try (PsClient own = PsClient.connect(cluster.seeds(), HASTY)) {
      GroupMember me = own.join(GroupSpec.async("late").size(3), 1);
      assertThatThrownBy(() -> me.barrier("start"))
          .isInstanceOf(PsException.Timeout.class)
          .hasMessageEndingWith("ranks 0, 2 of group 'late' to reach barrier 'start'");
    }
  }

  @Test
  void theSplitOfAFrozenMemberGoesToAnotherAndEachIsDoneOnce() {
    GroupSpec group = GroupSpec.ssp(uniqueName(), 1).lease(Duration.ofSeconds(4));
    Queue<Split> done = new ConcurrentLinkedQueue<>();
    try (PsClient other = cluster.connect()) {
      GroupMember frozen = other.join(group);
      DataQueue held = frozen.queue("files", "a, b", 5, 2);
      assertThat(held.next()).contains(new Split(0, 0));
      GroupMember first = ps.join(group);
      assertThatThrownBy(first.queue("files", "a, c", 5, 2)::next)
          .isInstanceOf(PsException.Conflict.class);
      try (Freeze freeze = new Freeze(other)) {
        CompletableFuture<Void> early = inBackground(() -> work(first, done));
        await().atMost(Duration.ofMinutes(1)).until(() -> first.step() > 0);
        work(ps.join(group), done);
        early.join();
        assertThatThrownBy(held::next).isInstanceOf(PsException.Dropped.class);
      }
    }
    assertThat(done).hasSize(10).doesNotHaveDuplicates().contains(new Split(0, 0), new Split(1, 4));
    assertThat(table.pull(KEYS)).containsOnly(-50);
  }

  private void work(GroupMember me, Queue<Split> done) {
    DataQueue queue = me.queue("files", "a, b", 5, 2);
    for (Optional<Split> split = queue.next(); split.isPresent(); split = queue.next()) {
      for (int i = 0; i < 5; i++) {
        me.endStepAsync(pushOnes(table));
      }
      done.add(split.get());
    }
  }
}
