package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.eventually;
import static io.psnode.testkit.LooseNodes.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Batch;
import io.psnode.client.ConnectOptions;
import io.psnode.client.DataQueue;
import io.psnode.client.DataQueue.Split;
import io.psnode.client.GroupMember;
import io.psnode.client.GroupSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.shards.log.LogStatus;
import io.psnode.transport.Calls;
import io.psnode.transport.RecoverCalls;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Nodes with data folders end and start again under clients that stay open. */
class RestartTest {
  private static final long[] KEYS = LongStream.range(0, 256).toArray();
  private static final ConnectOptions PATIENT =
      ConnectOptions.defaults().timeout(Duration.ofMinutes(3));

  @TempDir Path folders;

  private TestCluster.Builder servers(int count) {
    return TestCluster.builder().servers(count).dataDir(folders.resolve("nodes"));
  }

  @Test
  void aLoneServerKeepsRowsOptimizerStateGroupsAndQueuesThroughAStopAndACrash() {
    try (TestCluster cluster = servers(1).build().start();
        PsClient ps = PsClient.connect(cluster.seeds(), PATIENT)) {
      TestNode node = cluster.nodes().get(0);
      SparseTable table = ps.table(TableSpec.sparse("t", 1).optimizer(Optimizer.adagrad(0.1)));
      table.push(KEYS, ones());
      GroupMember me = ps.join(GroupSpec.async("readers"));
      DataQueue queue = me.queue("files", "a, b, c", 3, 1);
      assertThat(queue.next()).contains(new Split(0, 0));
      String digest = Models.digest(ps);

      cluster.stop(node);
      cluster.restart(node);
      assertThat(Models.digest(ps)).isEqualTo(digest);
      assertThat(queue.next()).contains(new Split(0, 1));
      table.push(KEYS, ones());
      digest = Models.digest(ps);

      cluster.restart(node);
      assertThat(Models.digest(ps)).isEqualTo(digest);
      assertThat(queue.next()).contains(new Split(0, 2));
    }
  }

  @Test
  void aSyncJobEndsWithTheDigestOfAnUndisturbedRunThoughEveryServerCrashes() {
    try (TestCluster cluster = servers(3).build().start();
        PsClient ps = PsClient.connect(cluster.seeds(), PATIENT)) {
      String clusterId = status(cluster.nodes().get(0).run()).clusterId();
      Waits.get("the undisturbed run", train(ps, "calm", new CompletableFuture<>()));
      String undisturbed = Models.digest(ps);
      ps.drop("t");

      CompletableFuture<Void> underWay = new CompletableFuture<>();
      CompletableFuture<Void> job = train(ps, "disturbed", underWay);
      Waits.get("the first steps", underWay);
      cluster.restartAll();
      Waits.get("the job", job);

      assertThat(Models.digest(ps)).isEqualTo(undisturbed);
      assertThat(status(cluster.nodes().get(2).run()).clusterId()).isEqualTo(clusterId);
    }
  }

  /** Each gradient depends on the weights, so that a step which is lost, doubled or torn shows. */
  private static CompletableFuture<Void> train(
      PsClient ps, String job, CompletableFuture<Void> underWay) {
    SparseTable table = ps.table(TableSpec.sparse("t", 1).optimizer(Optimizer.adagrad(0.1)));
    GroupSpec group = GroupSpec.sync(job).size(2).lease(Duration.ofMinutes(1));
    List<GroupMember> members = List.of(ps.join(group, 0), ps.join(group, 1));
    return CompletableFuture.allOf(
        members.stream()
            .map(
                me ->
                    inBackground(
                        () -> {
                          float[] rows = new float[KEYS.length];
                          while (me.step() < 300) {
                            float[] gradient = new float[KEYS.length];
                            for (int i = 0; i < gradient.length; i++) {
                              gradient[i] = rows[i] + (me.step() + i + me.rank()) % 7 - 3;
                            }
                            me.endStep(
                                Batch.create().push(table, KEYS, gradient).pull(table, KEYS, rows));
                            if (me.step() == 20) {
                              underWay.complete(null);
                            }
                          }
                          me.finish();
                        }))
            .toArray(CompletableFuture<?>[]::new));
  }

  @Test
  void ofTwoMembersTheOneWithoutTheTieBreakWaitsAndGoesOnWhenTheOtherIsBack() {
    try (TestCluster cluster = servers(2).build().start();
        PsClient ps = PsClient.connect(cluster.seeds(), PATIENT)) {
      SparseTable counts = counts(ps);
      TestNode first = cluster.nodes().get(0);
      TestNode second = cluster.nodes().get(1);

      cluster.crash(first);
      eventually(() -> assertThat(status(second.run()).waitingFor()).contains(first.toString()));
      CompletableFuture<Void> open = inBackground(() -> counts.add(KEYS, ones()));
      cluster.restart(first);

      Waits.get("the open call", open);
      assertThat(counts.pull(KEYS)).containsOnly(2);
    }
  }

  @Test
  void afterTwoOfThreeCrashOneThatReturnsIsEnoughAndRecoverGoesOnWithoutTheOther() {
    try (TestCluster cluster = servers(3).copies(3).build().start();
        PsClient ps = PsClient.connect(cluster.seeds(), PATIENT)) {
      SparseTable counts = counts(ps);
      List<TestNode> nodes = cluster.nodes();

      cluster.crash(nodes.get(0));
      cluster.crash(nodes.get(1));
      cluster.restart(nodes.get(1));
      counts.add(KEYS, ones());
      assertThat(counts.pull(KEYS)).containsOnly(2);

      cluster.crash(nodes.get(1));
      eventually(
          () -> assertThat(status(nodes.get(2).run()).waitingFor()).contains("ps-node recover"));
      RecoverCalls.Plan plan = plan(ps);
      assertThat(plan.gone()).contains(nodes.get(1).toString());
      assertThat(plan.quorum()).isFalse();
      assertThat(plan.lostShards()).isEmpty();
      assertThatThrownBy(() -> recover(ps, "another plan"))
          .isInstanceOf(PsException.Conflict.class);
      recover(ps, plan.id());

      cluster.awaitSettled();
      assertThat(plan(ps).needed()).isFalse();
      assertThat(ps.table("counts").pull(KEYS)).containsOnly(2);
    }
  }

  private static RecoverCalls.Plan plan(PsClient ps) {
    return Client.of(ps).call(RecoverCalls.PLAN, new Calls.None(), RecoverCalls.Plan.class);
  }

  private static void recover(PsClient ps, String plan) {
    Client.of(ps).call(RecoverCalls.RUN, new RecoverCalls.Run(plan), Calls.None.class);
  }

  @Test
  void serversAtFourFifthsOfTheirMemoryRestartInTurnAndFetchOnlyWhatTheyMissed() {
    long budget = 16L << 20;
    try (TestCluster cluster = servers(3).shards(6).memory(budget).build().start();
        PsClient ps = PsClient.connect(cluster.seeds(), PATIENT)) {
      SparseTable counts = counts(ps);
      SparseTable large = ps.table(TableSpec.sparse("large", 256));
      List<TestNode> nodes = cluster.nodes();
      for (long from = 0;
          nodes.get(0).run().runtime().context().arena().used() < 0.8 * budget;
          from += 250) {
        large.push(LongStream.range(from, from + 250).toArray(), new float[250 * 256]);
      }
      long rows = Models.stats(ps, "large").rows();

      for (TestNode node : nodes) {
        cluster.stop(node);
        counts.add(KEYS, ones());
        cluster.restart(node);
        eventually(() -> assertThat(node.run().ready()).isTrue());
        assertThat(appendedBytes(node)).isLessThan(budget / 32);
      }

      // A server that was silent for a while is no different.
      TestNode silent = nodes.get(0);
      cluster.cut(silent);
      counts.add(KEYS, ones());
      cluster.heal();
      cluster.awaitSettled();
      assertThat(appendedBytes(silent)).isLessThan(budget / 32);
      assertThat(counts.pull(KEYS)).containsOnly(5);
      assertThat(Models.stats(ps, "large").rows()).isEqualTo(rows);
    }
  }

  /** What it has written in this run. A copy that was sent whole would be part of it. */
  private static long appendedBytes(TestNode node) {
    LogStatus log = node.run().runtime().context().disk().status();
    assertThat(log.snapshots()).isZero();
    return log.appendedBytes();
  }

  private static CompletableFuture<Void> inBackground(Runnable work) {
    return CompletableFuture.runAsync(work, task -> new Thread(task).start());
  }

  private static SparseTable counts(PsClient ps) {
    SparseTable table = ps.table(TableSpec.sparse("counts", 1).init(Initializer.zeros()));
    table.add(KEYS, ones());
    return table;
  }

  private static float[] ones() {
    float[] ones = new float[KEYS.length];
    Arrays.fill(ones, 1);
    return ones;
  }
}
