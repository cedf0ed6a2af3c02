package io.psnode.trainer.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.GroupSpec.Mode;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.client.internal.Client;
import io.psnode.testkit.TestCluster;
import io.psnode.trainer.dataset.Dataset;
import io.psnode.trainer.dataset.Read;
import io.psnode.trainer.feature.Format;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.model.Model;
import io.psnode.trainer.model.ModelKind;
import io.psnode.trainer.model.Scorer;
import io.psnode.trainer.synthetic.ClickLog;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Jobs that hold out rows, while they are stopped, resumed and shared. */
@Timeout(value = 4, unit = TimeUnit.MINUTES, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class EarlyStoppingTest {
  private static final int ROWS = 600;
  private static final int PATIENCE = 2;
  private static final Job.Parallelism SYNC = Job.Parallelism.of(Mode.SYNC, 2);

  @RegisterExtension static TestCluster cluster = TestCluster.builder().shards(2).build();
  @TempDir static Path folder;
  private static Dataset clicks;
  private PsClient ps;

  @BeforeAll
  static void writeClicks() throws IOException {
    StringWriter text = new StringWriter();
    ClickLog.write(text, ROWS, 1);
    clicks =
        Read.open(Read.write(folder, "clicks", text.toString()), ReadOptions.of(Format.CRITEO));
  }

  @AfterAll
  static void closeClicks() {
    clicks.close();
  }

  @BeforeEach
  void connect() {
    ps = cluster.connect();
    dropTables();
  }

  @AfterEach
  void disconnect() {
    ps.close();
  }

  @Test
  void theLastPassStartsFromTheBestEpochsWeights() {
    Job.Parallelism alone = Job.Parallelism.of(Mode.SYNC, 1);
    LossHistory history = trainer(alone, step -> {}).train().history();
    assertThat(history.epochs()).isEqualTo(history.bestEpoch() + PATIENCE);
    assertThat(ps.tables()).noneMatch(table -> table.name().contains("best"));

    dropTables();
    // A stop in the step without rows takes effect after the restore.
    long stepsInEpoch = (clicks.select(heldOut().negate()).rows() + 99) / 100;
    stopAt(alone, history.epochs() * stepsInEpoch + 1);
    Model model = Model.open(ps, "m");
    assertThat(new Scorer(model).loss(clicks.select(heldOut())::forEachBatch))
        .isEqualTo(history.bestLoss());
  }

  @Test
  void aSyncJobThatIsStoppedAfterEveryStepGivesTheSameBits() {
    AtomicLong steps = new AtomicLong();
    trainer(SYNC, step -> steps.accumulateAndGet(step, Math::max)).train();
    String digest = digest();
    assertThat(trainer(SYNC, step -> {}).train().examples()).isZero();
    assertThat(digest()).isEqualTo(digest);

    dropTables();
    for (long step = 1; step < steps.get() - 1; step++) {
      stopAt(SYNC, step);
      // A checkpoint may hold only a part of a copy that is made between two steps.
      if (step == 3) {
        SparseTable copy = ps.table("m.weights-best");
        copy.assign(new long[] {-1}, new float[] {99});
      }
    }
    trainer(SYNC, step -> {}).train();
    assertThat(digest()).isEqualTo(digest);
  }

  @Test
  void ranksThatShareNothingButTheClusterGiveTheSameBits() {
    trainer(SYNC, step -> {}).train();
    String digest = digest();
    dropTables();
    together(Mode.SYNC);
    assertThat(digest()).isEqualTo(digest);
  }

  @ParameterizedTest
  @EnumSource(names = {"ASYNC", "SSP"})
  void queueWorkersStopTogetherAndTrainOnEachRowOnceAnEpoch(Mode mode) {
    List<Trainer.Result> results = together(mode);
    Trainer.Result first = results.get(0);
    assertThat(results.get(1).history()).isEqualTo(first.history());
    assertThat(first.examples() + results.get(1).examples())
        .isEqualTo((ROWS - first.heldOutRows()) * first.history().epochs() + first.heldOutRows());
  }

  @Test
  void anAsyncJobResumesAfterItsLastJudgedEpochAndAFinishedOneRunsAgain() {
    Job.Parallelism alone = Job.Parallelism.of(Mode.ASYNC, 1);
    stopAt(alone, 7);
    Trainer.Result rest = trainer(alone, step -> {}).train();
    assertThat(rest.examples())
        .isEqualTo(
            (ROWS - rest.heldOutRows()) * (rest.history().epochs() - 1) + rest.heldOutRows());
    assertThat(trainer(alone, step -> {}).train().examples()).isGreaterThan(ROWS);
  }

  private List<Trainer.Result> together(Mode mode) {
    List<CompletableFuture<Trainer.Result>> ranks =
        IntStream.range(0, 2)
            .mapToObj(rank -> trainer(new Job.Parallelism(mode, 2, rank, 2, false), step -> {}))
            .toList()
            .stream()
            .map(
                trainer ->
                    CompletableFuture.supplyAsync(trainer::train, task -> new Thread(task).start()))
            .toList();
    return ranks.stream().map(CompletableFuture::join).toList();
  }

  private void stopAt(Job.Parallelism parallelism, long wanted) {
    AtomicReference<Trainer> trainer = new AtomicReference<>();
    trainer.set(
        trainer(
            parallelism,
            step -> {
              if (step >= wanted) {
                trainer.get().stop(Duration.ZERO);
              }
            }));
    assertThatThrownBy(trainer.get()::train).hasMessageContaining("stopped");
  }

  private static LongPredicate heldOut() {
    return EarlyStopping.heldOutRows(0.3, 7);
  }

  /** A high rate makes the model overfit within a few epochs. */
  private Trainer trainer(Job.Parallelism parallelism, LongConsumer afterStep) {
    Job job =
        new Job(
            "m",
            ModelKind.FM,
            2,
            TableSpec.Dtype.FLOAT32,
            20,
            parallelism.workers() == 1 ? 100 : 80,
            Optimizer.adagrad(0.3),
            RateSchedule.constant(0.3),
            0,
            7,
            parallelism,
            new Job.Validation(0.3, PATIENCE));
    TrainingListener listener =
        new TrainingListener() {
          @Override
          public void note(String text) {}

          @Override
          public void stepped(long step, long steps, int rows, double meanLoss) {
            afterStep.accept(step);
          }
        };
    return new Trainer(ps, job, clicks, null, listener);
  }

  private void dropTables() {
    ps.tables().forEach(table -> ps.drop(table.name()));
  }

  private String digest() {
    return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(true), Status.class).digest();
  }
}
