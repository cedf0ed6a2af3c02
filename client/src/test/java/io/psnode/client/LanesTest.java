package io.psnode.client;

import static io.psnode.client.Failures.assertFails;
import static io.psnode.client.Samples.counting;
import static io.psnode.client.Samples.filled;
import static io.psnode.client.Samples.keys;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.client.internal.BareStep;
import io.psnode.client.internal.Cores;
import io.psnode.transport.RowsFrame;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Large calls that two threads share, towards a lone server on this machine. */
class LanesTest {
  private static final int SHARDS = 7;
  private static final int DIM = 256;
  private static final long[] KEYS = keys(3_000);
  private static final float[] ONES = filled(KEYS.length * DIM, 1);
  private static final Duration PATIENT = Duration.ofMinutes(1);

  @AutoClose private final FakeCluster cluster = new FakeCluster(1, SHARDS);
  @AutoClose private final PsClient ps = Cores.connect(2, cluster.seeds(), PATIENT);
  private final SparseTable table = ps.table(TableSpec.sparse("t", DIM));
  private final FakeNode server = cluster.nodes.get(0);

  @BeforeEach
  void openLanes() {
    openLanes(table);
  }

  private void openLanes(SparseTable of) {
    await().atMost(PATIENT).pollInSameThread().until(() -> usesLanes(() -> of.pull(KEYS)));
  }

  private boolean usesLanes(Runnable call) {
    int before = server.lockstepFrames.get();
    call.run();
    return server.lockstepFrames.get() > before;
  }

  @Test
  void rowsKeepTheirPlacesAndRepeatedKeysAreFilledIn() {
    float[] values = counting(ONES.length);
    long[] twice = LongStream.concat(Arrays.stream(KEYS), Arrays.stream(KEYS)).toArray();
    float[] pulled = new float[2 * values.length];
    Batch batch = Batch.create().assign(table, KEYS, values).pull(table, twice, pulled);
    assertThat(usesLanes(batch::run)).isTrue();
    assertArrayEquals(values, Arrays.copyOf(pulled, values.length));
    assertArrayEquals(values, Arrays.copyOfRange(pulled, values.length, pulled.length));
  }

  @Test
  void otherCallsStayOnTheOneConnection() {
    assertThat(usesLanes(() -> table.pull(keys(1_000)))).isFalse();
    assertThat(usesLanes(() -> table.pullAsync(KEYS).join())).isFalse();
    assertThat(usesLanes(() -> BareStep.end(table, KEYS, ONES))).isFalse();
  }

  @Test
  void oneCoreOrManyOrTwoServersOpenNoLanes() {
    assertOpensNoLanes(1, 1);
    assertOpensNoLanes(4, 1);
    assertOpensNoLanes(2, 2);
  }

  private static void assertOpensNoLanes(int cores, int servers) {
    try (FakeCluster other = new FakeCluster(servers, SHARDS);
        PsClient client = Cores.connect(cores, other.seeds(), PATIENT)) {
      SparseTable rows = client.table(TableSpec.sparse("t", DIM));
      IntStream.range(0, 10).forEach(i -> rows.pull(KEYS));
      assertThat(other.nodes).allSatisfy(node -> assertThat(node.handshakes).hasValue(1));
    }
  }

  @Test
  void threadsThatShareTheClientEachGetTheirPushesCounted() {
    Runnable pushes = () -> IntStream.range(0, 5).forEach(i -> table.push(KEYS, ONES));
    int before = server.lockstepFrames.get();
    IntStream.range(0, 3)
        .mapToObj(i -> CompletableFuture.runAsync(pushes, task -> new Thread(task).start()))
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(server.lockstepFrames).hasValueGreaterThan(before);
    assertAllAre(-15);
  }

  @Test
  void piecesWhoseAnswersAreLostCountOnce() {
    server.script.addAll(List.of(FakeNode.HANG_UP, FakeNode.HANG_UP, FakeNode.HANG_UP));
    assertThat(usesLanes(() -> table.push(KEYS, ONES))).isTrue();
    assertThat(cluster.repeatedWrites()).isPositive();
    assertAllAre(-1);
  }

  @Test
  void aWriteGoesOnPastWhicheverShardRefuses() {
    for (int shard = 0; shard < SHARDS; shard++) {
      int full = shard;
      cluster.refusals = asked -> asked == full ? ErrorCode.FULL : null;
      assertPushFails(PsException.Full.class, Outcome.PARTLY_APPLIED, "shard " + full);
    }
    cluster.refusals = shard -> null;
    assertAllAre(1 - SHARDS);
  }

  @Test
  void theOutcomeCoversEveryPiece() {
    cluster.refusals = shard -> ErrorCode.FULL;
    assertPushFails(PsException.Full.class, Outcome.NOT_APPLIED, "full");
    for (int doubtful : new int[] {0, SHARDS - 1}) {
      cluster.refusals = shard -> shard == doubtful ? ErrorCode.TOO_OLD : null;
      assertPushFails(PsException.class, Outcome.UNKNOWN, "too_old");
    }
  }

  @Test
  void aTimeoutOutranksARefusal() {
    try (PsClient hasty = Cores.connect(2, cluster.seeds(), Duration.ofSeconds(3))) {
      SparseTable same = hasty.table("t");
      openLanes(same);
      cluster.refusals = shard -> shard == 3 ? ErrorCode.WAITING : ErrorCode.FULL;
      assertFails(
          () -> same.push(KEYS, ONES), PsException.Timeout.class, Outcome.UNKNOWN, "shard 3");
    }
  }

  @Test
  void aPullIsRepeatedAfterARestore() {
    table.push(KEYS, ONES);
    cluster.restore("t");
    assertThat(usesLanes(() -> assertAllAre(0))).isTrue();
  }

  @Test
  void aWriteFailsAfterARestore() {
    cluster.restore("t");
    assertPushFails(PsException.RolledBack.class, Outcome.NOT_APPLIED, "rolled_back");
  }

  @Test
  void aRefusedPullDoesNotWaitForTheOtherLane() {
    cluster.refusals = shard -> shard == SHARDS - 1 ? ErrorCode.NOT_FOUND : ErrorCode.RETRY;
    var failure =
        CompletableFuture.supplyAsync(
            () -> catchThrowableOfType(PsException.class, () -> table.pull(KEYS)));
    assertThat(failure)
        .succeedsWithin(PATIENT.dividedBy(2))
        .isInstanceOf(PsException.NotFound.class);
  }

  @Test
  void aWriteThatFindsItsShardsLostAppliesNothing() {
    cluster.move(0, -1);
    assertPushFails(PsException.ShardLost.class, Outcome.NOT_APPLIED, "is lost");
  }

  @Test
  void aPieceThatIsDiscardedAsStaleCountsForTheCall() {
    server.script.add(
        reply ->
            reply.putShort(
                RowsFrame.FIRST_STATUS + RowsFrame.STATUS_FLAGS, (short) RowsFrame.DISCARDED));
    assertThat(usesLanes(() -> assertThat(BareStep.isDiscarded(table, KEYS, ONES)).isTrue()))
        .isTrue();
    assertThat(BareStep.isDiscarded(table, KEYS, ONES)).isFalse();
  }

  /** Or a later write's floor could not shut out an abandoned one. */
  @Test
  void allConnectionsWriteUnderOneId() {
    assertThat(usesLanes(() -> table.push(KEYS, ONES))).isTrue();
    table.pushAsync(KEYS, ONES).join();
    assertThat(server.clientIds).hasSize(1);
    assertAllAre(-2);
  }

  @Test
  void aThreadThatIsInterruptedAlreadySendsNothing() {
    for (int attempt = 0; attempt < 50; attempt++) {
      Thread.currentThread().interrupt();
      PsException failure = catchThrowableOfType(PsException.class, () -> table.push(KEYS, ONES));
      assertThat(Thread.interrupted()).isTrue();
      assertThat(failure.outcome()).isEqualTo(Outcome.NOT_APPLIED);
    }
    assertAllAre(0);
  }

  @Test
  void aLaneAsksForWhatTheClientHasHeardOf() {
    SparseTable later = ps.table(TableSpec.sparse("later", DIM));
    server.lowestVersionAsked.set(Long.MAX_VALUE);
    openLanes(later);
    assertThat(server.lowestVersionAsked).hasValue(cluster.version());
  }

  @Test
  void aServerThatJoinedLaterTakesOverInMidCall() {
    cluster.join();
    assertThat(usesLanes(() -> table.pull(KEYS))).isTrue();
    openLanes(table);
    server.script.add(
        reply -> {
          cluster.move(0, 1);
          server.close();
          return null;
        });
    assertThat(usesLanes(() -> table.push(KEYS, ONES))).isTrue();
    assertThat(table.pullAsync(keys(1)).join()).containsOnly(-1);
    assertAllAre(-1);
  }

  @Test
  void smallCallsKnowAServerThatJoinedDuringLargeOnes() {
    cluster.join();
    assertThat(usesLanes(() -> table.pull(KEYS))).isTrue();
    openLanes(table);
    cluster.move(0, 1);
    server.close();
    assertThat(table.pull(keys(1))).containsOnly(0);
  }

  @Test
  void anInterruptEndsBothLanesAndNotTheClient() {
    AtomicBoolean stillInterrupted = new AtomicBoolean();
    PsException failure = pushUntilBothLanesHang(Thread::interrupt, stillInterrupted);
    assertThat(failure).hasMessageContaining("interrupted");
    assertThat(stillInterrupted).isTrue();
    assertThat(cluster.repeatedWrites()).isZero();
    await().atMost(PATIENT).until(() -> server.sockets.size() == 1);
    table.assign(KEYS, ONES);
    assertAllAre(1);
  }

  @Test
  void closingEndsBothLanesAndTheirSockets() {
    PsException failure = pushUntilBothLanesHang(caller -> ps.close(), new AtomicBoolean());
    assertThat(failure).isInstanceOf(PsException.Closed.class);
    await().atMost(PATIENT).until(server.sockets::isEmpty);
  }

  private PsException pushUntilBothLanesHang(Consumer<Thread> end, AtomicBoolean interrupted) {
    CompletableFuture<Void> released = new CompletableFuture<>();
    for (int lane = 0; lane < 2; lane++) {
      server.script.add(reply -> released.thenApply(done -> reply).join());
    }
    CompletableFuture<PsException> failure = new CompletableFuture<>();
    Thread caller =
        new Thread(
            () -> {
              var thrown = catchThrowableOfType(PsException.class, () -> table.push(KEYS, ONES));
              interrupted.set(Thread.interrupted());
              failure.complete(thrown);
            });
    caller.start();
    await().atMost(PATIENT).until(server.script::isEmpty);
    end.accept(caller);
    await().atMost(PATIENT.dividedBy(2)).until(failure::isDone);
    released.complete(null);
    assertThat(failure.join().outcome()).isEqualTo(Outcome.UNKNOWN);
    return failure.join();
  }

  private void assertPushFails(Class<? extends PsException> type, Outcome outcome, String message) {
    assertThat(usesLanes(() -> assertFails(() -> table.push(KEYS, ONES), type, outcome, message)))
        .isTrue();
  }

  private void assertAllAre(float value) {
    assertArrayEquals(filled(ONES.length, value), table.pull(KEYS));
  }
}
