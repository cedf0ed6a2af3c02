package io.psnode.client;

import static io.psnode.client.Failures.assertFails;
import static io.psnode.client.Samples.filled;
import static io.psnode.client.Samples.keys;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.client.internal.BareStep;
import io.psnode.client.internal.Client;
import io.psnode.transport.Calls;
import io.psnode.transport.Frame;
import io.psnode.transport.RowsFrame;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Servers that hang up, freeze, refuse and talk nonsense. */
@SuppressWarnings("ByteBufferBackingArray") // All come from ByteBuffer.allocate.
class FaultsTest {
  private static final long[] KEYS = keys(100);
  private static final float[] ONES = filled(100, 1);
  private static final Duration SHORT = Duration.ofSeconds(3);

  @AutoClose private final FakeCluster cluster = new FakeCluster(2, 4);
  @AutoClose private final PsClient ps = cluster.connect();
  private final SparseTable table = ps.table(TableSpec.sparse("t", 1));
  private final FakeNode first = cluster.nodes.get(0);

  @Test
  void aPushWhoseAnswerIsLostCountsOnce() {
    first.script.addAll(List.of(FakeNode.HANG_UP, FakeNode.HANG_UP));
    table.push(KEYS, ONES);
    assertThat(cluster.repeatedWrites()).isEqualTo(4);
    assertThat(table.pull(KEYS)).containsOnly(-1);
  }

  @Test
  void garbageCostsOnlyItsConnection() {
    List<UnaryOperator<ByteBuffer>> garbage =
        List.of(
            reply -> reply.putInt(Frame.LENGTH_AT, Integer.MAX_VALUE),
            reply -> reply.putInt(Frame.LENGTH_AT, -1),
            reply -> reply.putInt(Frame.LENGTH_AT, Frame.HEADER_BYTES),
            reply -> reply.put(Frame.VERSION_AT, (byte) 9),
            reply -> reply.put(Frame.TYPE_AT, (byte) Frame.ERROR),
            reply -> reply.put(Frame.TYPE_AT, (byte) Frame.PEER),
            reply -> reply.putLong(Frame.ID_AT, -5),
            reply -> reply.putInt(RowsFrame.REPLY_PART_COUNT, 1),
            reply -> reply.putInt(RowsFrame.FIRST_STATUS + RowsFrame.STATUS_MESSAGE_BYTES, -1),
            reply -> {
              new Random(1).nextBytes(reply.array());
              return reply;
            });
    float[] pulled = new float[100];
    for (int i = 0; i < garbage.size(); i++) {
      first.script.add(garbage.get(i));
      Batch.create().push(table, KEYS, ONES).pull(table, KEYS, pulled).run();
      assertThat(pulled).containsOnly(-1 - i);
    }
    assertThat(first.handshakes).hasValue(1 + garbage.size());
  }

  @Test
  void aFrozenServerIsLeftBehindThoughItNeverDrainsItsSocket() {
    int size = 6_000_000;
    DenseTensor tensor = ps.tensor(TableSpec.dense("large", size));
    table.pull(KEYS);
    first.freeze();
    CompletableFuture<Void> push = tensor.pushAsync(filled(size, 1));
    assertThat(ps.table(TableSpec.sparse("declared meanwhile", 1)).dim()).isOne();
    assertThat(push).isNotDone();
    cluster.move(0, 1);
    push.join();
    first.thaw();
    assertArrayEquals(filled(size, -1), tensor.pull());
  }

  @Test
  void aFloodOfPushesThroughHangUpsAndMovesCountsEachOnce() {
    List<CompletableFuture<Void>> pushes = new ArrayList<>();
    for (int i = 0; i < 5_000; i++) {
      pushes.add(table.pushAsync(KEYS, ONES));
      if (i % 700 == 0) {
        cluster.nodes.forEach(node -> node.script.add(FakeNode.HANG_UP));
      } else if (i == 3_000) {
        cluster.move(1, 0);
      }
    }
    pushes.forEach(CompletableFuture::join);
    assertThat(table.pull(KEYS)).containsOnly(-5_000);
    assertThat(cluster.repeatedWrites()).isPositive();
  }

  @Test
  void theSubmitterIsHeldBackWhileServersDoNotAnswer() throws InterruptedException {
    table.pull(KEYS);
    first.freeze();
    AtomicInteger started = new AtomicInteger();
    Thread submitter =
        new Thread(
            () -> {
              for (; started.get() < 1_500; started.incrementAndGet()) {
                table.pushAsync(KEYS, ONES);
              }
            });
    submitter.start();
    await()
        .atMost(Duration.ofMinutes(1))
        .until(() -> submitter.getState() == Thread.State.TIMED_WAITING && started.get() >= 1_024);
    assertThat(started).hasValue(1_024);
    first.thaw();
    submitter.join();
    await().atMost(Duration.ofMinutes(1)).until(() -> table.pull(keys(1))[0] == -1_500);
  }

  @Test
  void aPullIsRepeatedWhenTheWriteBeforeItHadToBe() {
    AtomicInteger parts = new AtomicInteger();
    cluster.refusals = shard -> shard == 0 && parts.getAndIncrement() == 0 ? ErrorCode.RETRY : null;
    float[] pulled = new float[100];
    Batch.create().push(table, KEYS, ONES).pull(table, KEYS, pulled).run();
    assertThat(pulled).containsOnly(-1);
  }

  @Test
  void aRefusalSaysHowMuchWasApplied() {
    cluster.refusals = shard -> ErrorCode.FULL;
    assertFails(() -> table.push(KEYS, ONES), PsException.Full.class, Outcome.NOT_APPLIED, "full");
    cluster.refusals = shard -> shard == 2 ? ErrorCode.FULL : null;
    assertFails(
        () -> table.push(KEYS, ONES), PsException.Full.class, Outcome.PARTLY_APPLIED, "shard 2");
    cluster.refusals = shard -> shard == 2 ? ErrorCode.TOO_OLD : null;
    assertFails(() -> table.push(KEYS, ONES), PsException.class, Outcome.UNKNOWN, "too_old");
    cluster.refusals = shard -> shard == 2 ? ErrorCode.NOT_FOUND : null;
    assertFails(() -> table.pull(KEYS), PsException.NotFound.class, Outcome.NOT_APPLIED, "shard 2");
    assertThatThrownBy(table.pullAsync(KEYS)::join).hasCauseInstanceOf(PsException.NotFound.class);
  }

  @Test
  void aTimeoutNamesTheShardsAndTheirServer() {
    try (PsClient hasty = cluster.connect(SHORT)) {
      SparseTable same = hasty.table("t");
      same.pull(KEYS);
      first.freeze();
      CompletableFuture<float[]> pull = same.pullAsync(KEYS);
      String stuck = "after 3 s waiting for shards 0, 2 at " + first.address();
      assertFails(() -> same.push(KEYS, ONES), PsException.Timeout.class, Outcome.UNKNOWN, stuck);
      assertFails(() -> join(pull), PsException.Timeout.class, Outcome.NOT_APPLIED, stuck);
    }
  }

  @Test
  void aWriteThatWasOnlyEverToldToRetryIsNotApplied() {
    AtomicInteger refused = new AtomicInteger();
    cluster.refusals = shard -> refused.getAndIncrement() < 3 ? ErrorCode.RETRY : ErrorCode.DENIED;
    assertFails(
        () -> table.push(keys(1), filled(1, 1)), PsException.Denied.class, Outcome.NOT_APPLIED, "");
  }

  @Test
  void aDecisionThatWasOnlyEverToldToRetryMayHaveBeenTaken() {
    Duration brief = Duration.ofMillis(500);
    assertFails(
        () -> Client.of(ps).call(Calls.DROP, new Calls.Drop(1), Calls.Version.class, brief),
        PsException.Timeout.class,
        Outcome.UNKNOWN,
        Calls.DROP);
  }

  @Test
  void aStepThatOneShardRefusedDoesNotGoOnWaitingAtTheOthers() {
    cluster.refusals = shard -> shard == 2 ? ErrorCode.FULL : ErrorCode.WAITING;
    assertFails(
        () -> BareStep.end(table, KEYS, ONES), PsException.Full.class, Outcome.UNKNOWN, "shard 2");
  }

  @Test
  void noRoomForAStepSaysNothingOfAnEarlierAttempt() {
    cluster.refusals = shard -> ErrorCode.FULL;
    ThrowingCallable step = () -> BareStep.end(table, KEYS, ONES);
    assertFails(step, PsException.Full.class, Outcome.NOT_APPLIED, "full");
    first.script.add(FakeNode.HANG_UP);
    assertFails(step, PsException.Full.class, Outcome.UNKNOWN, "full");
  }

  @Test
  void aCallThatNeedsALostShardNamesItAndAppliesNothing() {
    table.pull(KEYS);
    cluster.move(0, -1);
    assertFails(() -> table.pull(KEYS), PsException.ShardLost.class, Outcome.NOT_APPLIED, "shard");
    assertFails(
        () -> table.push(KEYS, ONES), PsException.ShardLost.class, Outcome.NOT_APPLIED, "shard 0");
    cluster.move(-1, 1);
    await().ignoreExceptions().untilAsserted(() -> assertThat(table.pull(KEYS)).containsOnly(0));
  }

  @Test
  void aLossIsNotBelievedFromANodeThatLagsBehindTheClient() {
    cluster.move(0, -1);
    assertFails(() -> table.pull(KEYS), PsException.ShardLost.class, Outcome.NOT_APPLIED, "shard");
    cluster.lagFor(6);
    cluster.move(-1, 1);
    assertThat(ps.table("t").pull(KEYS)).containsOnly(0);
  }

  @Test
  void afterARestoreAPullIsRepeatedAndAWriteFailsOnce() {
    table.push(KEYS, ONES);
    cluster.restore("t");
    assertThat(table.pullAsync(KEYS).join()).containsOnly(0);
    cluster.restore("t");
    assertFails(
        () -> table.push(KEYS, ONES), PsException.RolledBack.class, Outcome.NOT_APPLIED, "");
    table.push(KEYS, ONES);
    assertThat(table.pull(KEYS)).containsOnly(-1);
  }

  @Test
  void aServerThatKnowsNoNamespacesIsNotUsedForOne() {
    assertThatThrownBy(
            () -> PsClient.connect(cluster.seeds(), ConnectOptions.defaults().namespace("exp-7")))
        .isInstanceOf(PsException.Denied.class)
        .hasMessageContaining("has no namespaces");
  }

  /** Or the next call, 10 s later, would take the server for silent and hang up. */
  @Test
  void aServerThatGreetsAnIdleClientIsProbedAtOnce() {
    try (FakeCluster other = new FakeCluster(2, 4)) {
      FakeNode late = other.nodes.get(1);
      late.freeze();
      try (PsClient unused = other.connect()) {
        late.thaw();
        await().until(() -> late.callFrames.get() > 0);
      }
    }
  }

  @Test
  void aNewClusterOnTheOldAddressesIsRefused() {
    table.pull(KEYS);
    cluster.id = "second";
    cluster.nodes.forEach(FakeNode::hangUp);
    assertFails(
        () -> table.pull(KEYS), PsException.Denied.class, Outcome.NOT_APPLIED, "another cluster");
  }

  @Test
  void anInterruptEndsTheCallAndNotTheClient() throws InterruptedException {
    table.pull(KEYS);
    first.freeze();
    int framesBefore = cluster.nodes.get(1).rowsFrames.get();
    CompletableFuture<PsException> failure = new CompletableFuture<>();
    Thread caller =
        new Thread(
            () ->
                failure.complete(
                    catchThrowableOfType(PsException.class, () -> table.push(KEYS, ONES))));
    caller.start();
    await().until(() -> cluster.nodes.get(1).rowsFrames.get() > framesBefore);
    caller.interrupt();
    caller.join();
    assertThat(failure.join()).hasMessageContaining("interrupted");
    assertThat(failure.join().outcome()).isEqualTo(Outcome.UNKNOWN);
    first.thaw();
    assertThat(table.pull(KEYS)).containsOnly(-1);
  }

  private static void join(CompletableFuture<?> future) throws Throwable {
    throw future.handle((value, failure) -> failure.getCause()).join();
  }
}
