package io.psnode.trainer.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.Checkpoint;
import io.psnode.client.GroupSpec.Mode;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.testkit.TestCluster;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.dataset.Read;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.model.ModelKind;
import io.psnode.trainer.synthetic.ClickLog;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Several workers on one model, while servers and workers come and go. */
@Timeout(value = 4, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class DistributedTrainingTest {
  private static final int ROWS = 2_000;
  private static final int EPOCHS = 6;
  private static final int WORKERS = 3;
  private static final Job.Parallelism SYNC = Job.Parallelism.of(Mode.SYNC, WORKERS);

  /** In the middle of the second epoch. */
  private static final long MID_RUN = 30;

  @TempDir static Path folder;
  private static Dataset clicks;
  private static String digestOnOneServer;
  private static TestCluster cluster;
  private static PsClient ps;

  @BeforeAll
  static void trainUndisturbed() throws IOException {
    Path file = folder.resolve("clicks");
    try (Writer out = Files.newBufferedWriter(file)) {
      ClickLog.write(out, ROWS, 1);
    }
    clicks =
        Dataset.open(List.of(file), ReadOptions.of(Format.CRITEO), ReadMode.LABELLED, note -> {});
    try (TestCluster one = TestCluster.builder().shards(1).build().start();
        PsClient lone = one.connect()) {
      trainer(lone, SYNC, step -> {}).train();
      digestOnOneServer = digest(lone);
    }
    Path checkpoints = folder.resolve("checkpoints");
    cluster = TestCluster.builder().servers(3).checkpointDir(checkpoints).build().start();
    ps = cluster.connect();
  }

  @AfterAll
  static void stop() {
    ps.close();
    cluster.close();
    clicks.close();
  }

  @BeforeEach
  void dropTables() {
    ps.tables().forEach(table -> ps.drop(table.name()));
  }

  @Test
  void ranksStartedApartOnThreeServersGiveTheSameBits() {
    List<CompletableFuture<Trainer.Result>> ranks =
        IntStream.range(0, WORKERS)
            .mapToObj(rank -> new Job.Parallelism(Mode.SYNC, WORKERS, rank, 0, false))
            .map(parallelism -> inBackground(() -> trainer(ps, parallelism, step -> {}).train()))
            .toList();
    assertThat(ranks.stream().mapToLong(rank -> rank.join().examples()).sum())
        .isEqualTo(ROWS * EPOCHS);
    assertThat(digest(ps)).isEqualTo(digestOnOneServer);
  }

  /** Closing a client cuts off its calls wherever they are, and drops its ranks. */
  @Test
  void aStrictJobThatIsKilledAgainAndAgainGivesTheSameBits() {
    var strict = new Job.Parallelism(Mode.SYNC, WORKERS, Job.Parallelism.ALL_RANKS, 0, true);
    for (long fatal : List.of(5L, MID_RUN, 2 * MID_RUN)) {
      try (PsClient doomed = cluster.connect()) {
        LongConsumer kill =
            step -> {
              if (step >= fatal) {
                doomed.close();
              }
            };
        assertThatThrownBy(trainer(doomed, strict, kill)::train).isInstanceOf(PsException.class);
      }
    }
    trainer(ps, strict, step -> {}).train();
    assertThat(digest(ps)).isEqualTo(digestOnOneServer);
  }

  @Test
  void anotherSeedGivesOtherBits() {
    new Trainer(ps, job(SYNC, 8), clicks, null, note -> {}).train();
    assertThat(digest(ps)).isNotEqualTo(digestOnOneServer);
  }

  @Test
  void aServerAddedInMidRunChangesNothing() {
    During<Boolean> growth =
        new During<>(
            () -> {
              cluster.addServer();
              cluster.awaitSettled();
              return true;
            });
    trainer(ps, SYNC, growth).train();
    growth.result.join();
    assertThat(status(ps).servers()).hasSize(4).allMatch(server -> server.rows() > 0);
    assertThat(digest(ps)).isEqualTo(digestOnOneServer);
  }

  @Test
  void aCheckpointTakenInMidRunResumesToTheSameBits() {
    During<Checkpoint> save = new During<>(() -> ps.checkpoints().save("running"));
    trainer(ps, SYNC, save).train();
    assertThat(digest(ps)).isEqualTo(digestOnOneServer);

    ps.checkpoints().restore(save.result.join().name());
    assertThat(trainer(ps, SYNC, step -> {}).train().examples()).isBetween(1L, ROWS * EPOCHS - 1L);
    assertThat(digest(ps)).isEqualTo(digestOnOneServer);
  }

  @Test
  void aStoppedRunResumesOnANewClusterOfAnotherShapeToTheSameBits() {
    Path saved = folder.resolve("stopped");
    try (TestCluster old = TestCluster.builder().shards(2).checkpointDir(saved).build().start();
        PsClient before = old.connect()) {
      stopInMidRun(before, SYNC);
      before.checkpoints().save();
    }
    try (TestCluster next = TestCluster.builder().shards(5).checkpointDir(saved).build().start();
        PsClient after = next.connect()) {
      assertThat(trainer(after, SYNC, step -> {}).train().examples())
          .isBetween(1L, ROWS * EPOCHS - 1L);
      assertThat(digest(after)).isEqualTo(digestOnOneServer);
      assertThat(trainer(after, SYNC, step -> {}).train().examples()).isZero();
    }
  }

  @Test
  void aCheckpointHoldsThePlaceInTheQueue() {
    Job.Parallelism parallelism = Job.Parallelism.of(Mode.ASYNC, 1);
    stopInMidRun(ps, parallelism);
    ps.checkpoints().save("queue");
    long rest = trainer(ps, parallelism, step -> {}).train().examples();
    assertThat(rest).isBetween(1L, ROWS * EPOCHS - 1L);

    ps.checkpoints().restore("queue");
    assertThat(trainer(ps, parallelism, step -> {}).train().examples()).isEqualTo(rest);
  }

  @ParameterizedTest
  @EnumSource(names = {"ASYNC", "SSP"})
  void aTrainerAddedInMidRunSharesTheQueue(Mode mode) {
    Job.Parallelism parallelism = new Job.Parallelism(mode, 1, Job.Parallelism.ALL_RANKS, 2, false);
    CompletableFuture<Boolean> secondHasStepped = new CompletableFuture<>();
    AtomicReference<CompletableFuture<Trainer.Result>> second = new AtomicReference<>();
    Runnable addSecond =
        () -> {
          second.set(
              inBackground(
                  () -> trainer(ps, parallelism, step -> secondHasStepped.complete(true)).train()));
          secondHasStepped.join();
        };
    long first = trainer(ps, parallelism, atMidRun(addSecond)).train().examples();
    assertThat(second.get().join().examples()).isPositive().isEqualTo(ROWS * EPOCHS - first);
  }

  @Test
  void aStoppedQueueIsNotResumedForANewModelOfTheSameName() {
    Job.Parallelism parallelism = Job.Parallelism.of(Mode.ASYNC, 1);
    stopInMidRun(ps, parallelism);
    dropTables();
    assertThat(trainer(ps, parallelism, step -> {}).train().examples()).isEqualTo(ROWS * EPOCHS);
  }

  @Test
  void aStoppedSyncJobIsNotResumedOnOtherRowsButAFinishedOneIsTrainedFurther() throws IOException {
    // One character of one cell in the middle of one row differs.
    String text = Files.readString(folder.resolve("clicks"));
    int at = text.indexOf('\n', text.length() / 2) - 100;
    at += text.substring(at).replaceAll("(?s)[a-e].*", "").length();
    Path file =
        Files.writeString(
            folder.resolve("other"), text.substring(0, at) + "f" + text.substring(at + 1));
    try (Dataset other = Read.open(file, ReadOptions.of(Format.CRITEO))) {
      stopInMidRun(ps, SYNC);
      assertThatThrownBy(() -> new Trainer(ps, job(SYNC, 7), other, null, note -> {}))
          .isInstanceOf(PsException.Invalid.class)
          .hasMessageContainingAll("in the middle of a sync job", "--model-name");
      trainer(ps, SYNC, step -> {}).train();
      assertThat(digest(ps)).isEqualTo(digestOnOneServer);
      assertThat(new Trainer(ps, job(SYNC, 7), other, null, note -> {}).train().examples())
          .isEqualTo(ROWS * EPOCHS);
    }
  }

  @Test
  void aSyncRankWithOtherFlagsIsRefused() {
    CompletableFuture<Boolean> paused = new CompletableFuture<>();
    CompletableFuture<Boolean> refused = new CompletableFuture<>();
    Job.Parallelism leaving = new Job.Parallelism(Mode.SYNC, 2, 1, 0, false);
    Runnable pause =
        () -> {
          paused.complete(true);
          refused.join();
        };
    LongConsumer pauseLater = step -> atMidRun(pause).accept(step - 5);
    CompletableFuture<Trainer.Result> staying =
        inBackground(
            trainer(ps, new Job.Parallelism(Mode.SYNC, 2, 0, 0, false), pauseLater)::train);
    stopInMidRun(ps, leaving);
    paused.join();
    assertThatThrownBy(() -> new Trainer(ps, job(leaving, 8), clicks, null, note -> {}).train())
        .hasMessageContainingAll("random seed 7", "random seed 8");
    refused.complete(true);
    assertThat(staying.join().examples()).isPositive();
  }

  private static void stopInMidRun(PsClient client, Job.Parallelism parallelism) {
    AtomicReference<Trainer> trainer = new AtomicReference<>();
    trainer.set(trainer(client, parallelism, atMidRun(() -> trainer.get().stop(Duration.ZERO))));
    assertThatThrownBy(trainer.get()::train)
        .isInstanceOf(PsException.class)
        .hasMessageContaining("stopped");
  }

  /** Starts something in mid-run, and slows the steps while it lasts so that the two overlap. */
  private static final class During<T> implements LongConsumer {
    private final CompletableFuture<Boolean> due = new CompletableFuture<>();
    final CompletableFuture<T> result;

    During(Supplier<T> action) {
      result = due.thenCompose(now -> inBackground(action));
    }

    @Override
    public void accept(long step) {
      if (step >= MID_RUN) {
        due.complete(true);
        result.copy().completeOnTimeout(null, 10 * (step - MID_RUN), TimeUnit.MILLISECONDS).join();
      }
    }
  }

  private static LongConsumer atMidRun(Runnable action) {
    return step -> {
      if (step == MID_RUN) {
        action.run();
      }
    };
  }

  private static <T> CompletableFuture<T> inBackground(Supplier<T> work) {
    return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
  }

  private static Trainer trainer(
      PsClient client, Job.Parallelism parallelism, LongConsumer afterStep) {
    TrainingListener listener =
        new TrainingListener() {
          @Override
          public void note(String text) {}

          @Override
          public void stepped(long step, long steps, int rows, double meanLoss) {
            afterStep.accept(step);
          }
        };
    return new Trainer(client, job(parallelism, 7), clicks, null, listener);
  }

  /** Momentum, factors and a schedule make every misplaced step show in the digest. */
  private static Job job(Job.Parallelism parallelism, long seed) {
    RateSchedule rates = new RateSchedule(RateSchedule.Shape.COSINE, 0.01, 5, 0, 1, 0, 1);
    return new Job(
        "m",
        ModelKind.FM,
        4,
        TableSpec.Dtype.FLOAT32,
        EPOCHS,
        31,
        Optimizer.adam(0.01),
        rates,
        0.01,
        seed,
        parallelism,
        null);
  }

  private static String digest(PsClient client) {
    return status(client).digest();
  }

  private static Status status(PsClient client) {
    return Client.of(client).call(Calls.STATUS, new Calls.StatusRequest(true), Status.class);
  }
}
