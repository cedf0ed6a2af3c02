package io.psnode.client;

import static io.psnode.client.Trainers.KEYS;
import static io.psnode.client.Trainers.ONES;
import static io.psnode.client.Trainers.counters;
import static io.psnode.client.Trainers.joinAll;
import static io.psnode.client.Trainers.pushOnes;
import static io.psnode.client.Trainers.startAll;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.testkit.TestCluster;
import io.psnode.testkit.TestNode;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Every kind of caller trains through the loss of a server, and then of the coordinator's. */
class ServerLossTest {
  /** Shorter than a failover, which must not cost anyone a seat. */
  private static final Duration LEASE = Duration.ofSeconds(4);

  @RegisterExtension TestCluster cluster = TestCluster.builder().servers(4).build();

  private final AtomicBoolean stop = new AtomicBoolean();
  private final AtomicInteger plainPushes = new AtomicInteger();
  private final AtomicInteger syncPushes = new AtomicInteger();
  private final AtomicInteger queuedPushes = new AtomicInteger();

  @Test
  void everyAcknowledgedPushCountsOnceAndNoMemberLosesItsSeat() {
    try (PsClient ps = cluster.connect()) {
      SparseTable plain = counters(ps);
      SparseTable stepped = counters(ps);
      SparseTable queued = counters(ps);
      List<GroupMember> sync = joinAll(ps, GroupSpec.sync("sync").size(2).sum().lease(LEASE));
      GroupMember taker = ps.join(GroupSpec.ssp("ssp", 1).lease(LEASE));
      CompletableFuture<Void> training =
          CompletableFuture.allOf(
              startAll(2, caller -> push(plain)),
              startAll(2, rank -> step(sync.get(rank), stepped)),
              startAll(1, rank -> take(taker, queued)));
      try {
        awaitProgress(training);
        TestNode coordinator = cluster.coordinator();
        cluster.crash(cluster.nodes().stream().filter(n -> !n.equals(coordinator)).toList().get(0));
        awaitProgress(training);
        cluster.awaitSettled();
        // Clients still reach a node that is cut off, so they get no closed socket to go by.
        cluster.cut(coordinator);
        awaitProgress(training);
      } finally {
        stop.set(true);
      }
      training.join();
      assertThat(plain.pull(KEYS)).containsOnly(-plainPushes.get());
      assertThat(stepped.pull(KEYS)).containsOnly(-syncPushes.get());
      assertThat(queued.pull(KEYS)).containsOnly(-queuedPushes.get());
    }
  }

  private void push(SparseTable table) {
    while (!stop.get()) {
      CompletableFuture<Void> open = table.pushAsync(KEYS, ONES);
      table.push(KEYS, ONES);
      open.join();
      plainPushes.addAndGet(2);
    }
  }

  private void step(GroupMember me, SparseTable table) {
    while (!stop.get()) {
      me.endStep(pushOnes(table));
      syncPushes.incrementAndGet();
    }
    me.finish();
  }

  private void take(GroupMember me, SparseTable table) {
    DataQueue queue = me.queue("files", "all", 1_000, 1_000);
    Set<DataQueue.Split> taken = new HashSet<>();
    while (!stop.get()) {
      assertThat(taken.add(queue.next().orElseThrow())).isTrue();
      me.endStep(pushOnes(table));
      me.barrier("split");
      queuedPushes.incrementAndGet();
    }
  }

  private void awaitProgress(CompletableFuture<Void> training) {
    for (AtomicInteger pushes : List.of(plainPushes, syncPushes, queuedPushes)) {
      int goal = pushes.get() + 20;
      await().atMost(Duration.ofMinutes(2)).until(() -> pushes.get() > goal || training.isDone());
    }
  }
}
