package io.psnode.launcher.train;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.client.PsClient;
import io.psnode.testkit.TestCluster;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.assertj.core.util.DoubleComparator;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TrainAndPredictTest {
  @RegisterExtension static TestCluster cluster = TestCluster.builder().shards(2).build();

  @TempDir Path folder;
  private Path visits;

  @BeforeEach
  void writeVisits() throws IOException {
    visits = write("visits.csv", "city,age,label\n" + "Oslo,20,1\nRome,60,0\n".repeat(100));
    try (PsClient ps = cluster.connect()) {
      ps.tables().forEach(table -> ps.drop(table.name()));
    }
  }

  @Test
  void predictReadsColumnsAsTrainingDidAndNeedsNoLabel() throws IOException {
    Invocation run = train("--test %s --numeric age --batch 8 --epochs 3", visits).succeeded();
    assertThat(run.err()).contains("epoch 1/3", "epoch 2/3", "epoch 3/3", "test AUC 1.0000");

    Path input = write("today.tsv", "Age\tcity\n60\tRome\n19.5\tBern\n\tBern\n20\tOslo\n");
    List<Double> scores = scores(predict("--input %s", input));
    assertThat(scores).hasSize(4);
    assertThat(scores.get(3)).isGreaterThan(0.8);
    assertThat(scores.get(0)).isLessThan(0.2);
    assertThat(scores.get(1)).isGreaterThan(0.6);
    assertThat(scores.get(2)).isCloseTo(0.5, within(0.1));
    assertThat(predict("--input %s --json", input).json().getAsJsonArray("scores"))
        .extracting(score -> score.getAsDouble())
        .isEqualTo(scores);
  }

  @Test
  void modelsShareAClusterByName() throws IOException {
    Path ratings = write("ratings.csv", "who,what,rating\n" + "a,x,5\nb,y,1\n".repeat(50));
    train("--model-name visits").succeeded();
    String mf = "train --seeds %s --train %s --model mf --user who --item what --batch 4";
    Invocation.run(mf + " --model-name stars", cluster.seeds(), ratings).succeeded();

    Path pairs = write("pairs.csv", "what,who\nx,a\ny,b\nnew,stranger\n");
    List<Double> stars = scores(predict("--model-name stars --input %s", pairs));
    assertThat(stars.get(0)).isCloseTo(5, within(0.3));
    assertThat(stars.get(1)).isCloseTo(1, within(0.3));
    assertThat(stars.get(2)).as("the mean, for ids never seen").isEqualTo(3);

    assertThat(predict("--input %s", pairs).err()).contains("no model 'model'", "[stars, visits]");
    Invocation clash = Invocation.run(mf + " --model-name visits", cluster.seeds(), ratings);
    assertThat(clash.exitCode()).isEqualTo(2);
    assertThat(clash.err()).contains("'visits' exists", "--model-name");
  }

  @Test
  void aSavedFolderScoresLikeTheCluster() {
    Path saved = folder.resolve("my model");
    Invocation embedded = Invocation.run("train --train %s --model fm --save %s", visits, saved);
    assertThat(embedded.succeeded().out()).contains("saved in " + saved);
    train("--model fm").succeeded();
    assertThat(scores(Invocation.run("predict --load %s --input %s", saved, visits)))
        .hasSize(200)
        .isEqualTo(scores(predict("--input %s", visits)));
  }

  /** Users keep such folders, so this one must never be made anew. */
  @Test
  void aSavedModelOfVersionOneStillScoresTheSame() throws IOException {
    Path input = write("today.csv", "city,age\nOslo,20\nRome,60\nBern,35\n");
    assertThat(
            scores(Invocation.run("predict --load src/test/resources/model-v1 --input %s", input)))
        .usingElementComparator(new DoubleComparator(1e-6))
        .containsExactly(0.99404275, 0.011654417, 0.50546575);
  }

  @Test
  void aSavedModelOfVersionOneIsTrainedFurtherOnItsOwnBuckets() throws IOException {
    Path saved = folder.resolve("old");
    FileUtils.copyDirectory(new File("src/test/resources/model-v1"), saved.toFile());
    Invocation.run("train --train %s --numeric age --model fm --epochs 1 --save %s", visits, saved)
        .succeeded();
    Path input = write("today.csv", "city,age\nBern,20\nBern,19\nBern,60\n");
    List<Double> scores = scores(Invocation.run("predict --load %s --input %s", saved, input));
    assertThat(scores.get(0)).isEqualTo(scores.get(1)).isGreaterThan(scores.get(2));
  }

  @Test
  void aRowOfEmptyCellsShiftsNoScore() throws IOException {
    train("--epochs 1").succeeded();
    Path input = write("today.csv", "city,age\nOslo,20\n\n,\nRome,60\n");
    Invocation asked = predict("--input %s", input);
    assertThat(asked.out()).isEmpty();
    assertThat(asked.err()).contains("line 4", "--empty-rows");
    assertThat(scores(predict("--input %s --empty-rows score", input))).hasSize(3);
    assertThat(scores(predict("--input %s --empty-rows skip", input))).hasSize(2);
  }

  @Test
  void epochsThatAreGivenAreAllRunAndTinyFilesAreNotSplit() throws IOException {
    Invocation fixed = train("--json --epochs 7 --model-name fixed");
    assertThat(fixed.number("examples")).isEqualTo(7 * 200);
    assertThat(fixed.number("validation_rows")).isZero();

    Path clicks = Samples.clicks(folder.resolve("clicks"), 500, 1);
    String line = "train --json --seeds %s --train %s --model-name %s --format criteo";
    Invocation judged =
        Invocation.run(
            line + " --epochs 12 --validation 0.3 --lr 1", cluster.seeds(), clicks, "judged");
    assertThat(judged.number("epochs")).isEqualTo(12);
    assertThat(judged.number("best_epoch")).isLessThan(5);
    assertThat(judged.number("validation_rows")).isBetween(120.0, 180.0);
    assertThat(judged.number("train_rows")).isEqualTo(500);

    Invocation tiny = Invocation.run(line, cluster.seeds(), Samples.clicks(clicks, 30, 1), "tiny");
    assertThat(tiny.number("examples")).isEqualTo(30 * tiny.number("epochs"));
  }

  @Test
  void everyRunWithoutAFolderGetsANewOne() throws IOException {
    Path parent = folder.resolve("models");
    Files.createDirectories(parent.resolve("model-7"));
    try (ModelFolder first = ModelFolder.createIn(parent, "model", note -> {});
        ModelFolder second = ModelFolder.createIn(parent, "model", note -> {})) {
      assertThat(List.of(first.path(), second.path()))
          .containsExactly(parent.resolve("model-8"), parent.resolve("model-9"));
    }
    assertThat(parent.toFile().list()).as("nothing was saved").containsExactly("model-7");
  }

  @Test
  void aFolderAndAClusterAreNotBothTaken() {
    Invocation run = predict("--load %s --input %s", folder, visits);
    assertThat(run.exitCode()).isEqualTo(2);
    assertThat(run.err()).contains("--load and --seeds");
  }

  @Test
  void aBadRowStopsTheRunBeforeAnyTableExistsOrIsCounted() throws IOException {
    Path test = write("test.csv", "city,age,label\nOslo,20,1\nRome\nRome,60,0\n");
    Invocation refused = train("--test %s", test);
    assertThat(refused.exitCode()).isEqualTo(2);
    assertThat(refused.err()).hasLineCount(1).contains("test.csv, line 3", "--skip-bad-rows");
    try (PsClient ps = cluster.connect()) {
      assertThat(ps.tables()).isEmpty();
    }
    Invocation skipping = train("--test %s --skip-bad-rows --json", test);
    assertThat(skipping.number("skipped_rows")).isEqualTo(1);
    assertThat(skipping.number("test_rows")).isEqualTo(2);
  }

  @Test
  void settingsOfManyColumnsSurviveSixteenBitFloats() throws IOException {
    StringBuilder header = new StringBuilder("label");
    for (int column = 0; column < 600; column++) {
      header.append(",größe").append(column);
    }
    Path wide = write("wide.csv", header + "\n1" + ",a".repeat(600) + "\n0" + ",b".repeat(600));
    String line = "train --seeds %s --train %s --wire-type bfloat16 --mode sync --json --epochs %s";
    assertThat(Invocation.run(line, cluster.seeds(), wide, 300).number("examples")).isEqualTo(600);
    assertThat(Invocation.run(line, cluster.seeds(), wide, 301).number("examples")).isEqualTo(2);
    assertThat(scores(predict("--input %s", wide))).extracting(Math::round).containsExactly(1L, 0L);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "sgd",
        "rowwise_adagrad",
        "rmsprop",
        "adadelta",
        "adam",
        "adamw",
        "sparse_adam",
        "adamax",
        "ftrl"
      })
  void everyOptimizerLearns(String optimizer) {
    Invocation run = train("--test %s --json --model fm --optimizer %s", visits, optimizer);
    assertThat(run.number("logloss")).isLessThan(Math.log(2));
  }

  @Test
  void aScheduleChangesTheRateThatServersApply() {
    String flags = "--test %s --json --batch 20 --model-name %s --schedule %s";
    assertThat(train(flags, visits, "a", "linear").number("logloss"))
        .isGreaterThan(train(flags, visits, "b", "constant").number("logloss"));
  }

  @Test
  void divergenceIsAFailureWithARemedy() {
    Invocation run = train("--model fm --optimizer sgd --lr 1e25 --batch 3");
    assertThat(run.exitCode()).as(run.err()).isEqualTo(1);
    assertThat(run.err()).contains("lower --lr").doesNotContain("\tat ");
  }

  @ParameterizedTest
  @CsvSource({
    "--epochs 0, --epochs",
    "--lr NaN, --lr",
    "--validation 1, --validation",
    "--validation 0 --patience 2, --patience",
    "--task regression --positive 1, --task classification",
    "--l1 0.1, --optimizer ftrl",
    "--workers 2 --rank 2, --rank",
    "--optimizer newton, adagrad",
    "--model mf --label label, --user and --item",
    "--save out, --seeds"
  })
  void badFlagsAreNamed(String flags, String hint) {
    Invocation run = train(flags);
    assertThat(run.exitCode()).isEqualTo(2);
    assertThat(run.err()).contains(hint).doesNotContain("\tat ");
  }

  private Invocation train(String flags, Object... values) {
    return onCluster(flags, values, "train", "--train=" + visits);
  }

  private static Invocation predict(String flags, Object... values) {
    return onCluster(flags, values, "predict");
  }

  private static Invocation onCluster(String flags, Object[] values, String... command) {
    String[] seeds = {"--seeds", cluster.seeds()};
    return Invocation.watched(
        text -> {},
        Stream.of(command, seeds, Invocation.words(flags, values))
            .flatMap(Stream::of)
            .toArray(String[]::new));
  }

  private static List<Double> scores(Invocation run) {
    return run.succeeded().out().lines().map(Double::valueOf).toList();
  }

  private Path write(String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text);
  }
}
