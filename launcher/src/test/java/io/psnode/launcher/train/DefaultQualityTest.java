package io.psnode.launcher.train;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.testkit.TestCluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Generated data on which a model goes wrong unless scales and stopping are right by default. */
class DefaultQualityTest {
  @RegisterExtension static TestCluster cluster = TestCluster.builder().shards(1).build();

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"2000, 1", "0.5, 0.0001", "1.7e12, 1000", "-1e-30, 1e-35", "1e300, 1e298"})
  void aThresholdIsFoundAtAnyScale(double first, double step) throws IOException {
    Function<Random, String> row =
        random -> {
          int year = random.nextInt(25);
          return (year > 12 ? 1 : 0) + "," + (first + year * step);
        };
    assertThat(train("label,year\n", row, 500, "--numeric year").number("auc")).isGreaterThan(0.99);
  }

  @Test
  void fractionsAreNumbersWithoutAFlagAndNeedNotBeLinear() throws IOException {
    Function<Random, String> row =
        random -> {
          double size = random.nextGaussian();
          return (Math.abs(size) > 0.7 ? 1 : 0) + "," + size;
        };
    assertThat(train("label,size\n", row, 1_000, "--model lr").number("auc")).isGreaterThan(0.97);
  }

  @ParameterizedTest
  @CsvSource({"lr, 1", "fm, 1", "lr, 5"})
  void aHugeLibSvmValueDoesNotDrownTheOthers(String model, int oneIn) throws IOException {
    Function<Random, String> row =
        random -> {
          String huge = random.nextInt(oneIn) == 0 ? " 2:" + random.nextInt(1_000_000) : "";
          return (random.nextBoolean() ? "1 1:1" : "0 1:0") + huge;
        };
    assertThat(train("", row, 500, "--model " + model).number("auc")).isGreaterThan(0.99);
  }

  @Test
  void ratingsOutOfAHundredAreAsGoodAsOutOfFive() throws IOException {
    double[] rmse = new double[2];
    for (int at = 0; at < 2; at++) {
      int scale = at == 0 ? 1 : 20;
      Function<Random, String> row =
          random -> {
            int user = random.nextInt(20);
            int item = random.nextInt(20);
            return user
                + "::"
                + item
                + "::"
                + scale * (1 + user % 2 * (item % 3) + random.nextInt(2));
          };
      rmse[at] = train("", row, 2_000, "--model mf --no-header").number("rmse") / scale;
    }
    assertThat(rmse[0]).isLessThan(0.6).isCloseTo(rmse[1], within(0.001));
  }

  @Test
  void regressionComesCloseToTheNoise() throws IOException {
    Function<Random, String> row =
        random -> {
          double area = 50 * Math.exp(random.nextGaussian() / 2);
          int city = random.nextInt(3);
          return 3_000 * area
              + 50_000 * city
              + 10_000 * random.nextGaussian()
              + ","
              + area
              + ",c"
              + city;
        };
    assertThat(train("label,area,city\n", row, 2_000, "--task regression").number("rmse"))
        .isLessThan(11_500);
  }

  @Test
  void aWeightCountsAsThatManyRows() throws IOException {
    Path rows =
        Files.writeString(
            folder.resolve("rows.csv"),
            "label,city,n\n" + "1,a,3000\n0,a,1000\n0,b,3000\n1,b,1000\n".repeat(100));
    Invocation.run("train --seeds %s --train %s --weight n --epochs 10", cluster.seeds(), rows)
        .succeeded();
    Path input = Files.writeString(folder.resolve("input.csv"), "city\na\n");
    Invocation scored = Invocation.run("predict --seeds %s --input %s", cluster.seeds(), input);
    assertThat(Double.parseDouble(scored.succeeded().out())).isCloseTo(0.75, within(0.03));
  }

  @Test
  void clicksWithALongTailAreNotMemorized() throws IOException {
    Path train = Samples.clicks(folder.resolve("train"), 4_000, 1);
    Path test = Samples.clicks(folder.resolve("test"), 4_000, 2);
    Invocation linear = train(train, test, "--format criteo");
    Invocation factors = train(train, test, "--format criteo --model fm");
    Invocation overfit = train(train, test, "--format criteo --epochs 20");
    assertThat(linear.number("logloss")).isLessThan(overfit.number("logloss"));
    assertThat(linear.number("auc")).isGreaterThan(overfit.number("auc"));
    assertThat(factors.number("auc")).isGreaterThan(linear.number("auc") - 0.015);
  }

  private Invocation train(String header, Function<Random, String> row, int rows, String flags)
      throws IOException {
    Random random = new Random(1);
    List<Path> files = List.of(folder.resolve("train"), folder.resolve("test"));
    for (Path file : files) {
      Files.writeString(
          file,
          Stream.generate(() -> row.apply(random))
              .limit(rows)
              .collect(Collectors.joining("\n", header, "\n")));
    }
    return train(files.get(0), files.get(1), flags);
  }

  private static Invocation train(Path train, Path test, String flags) {
    return Invocation.run(
        "train --json --seeds %s --model-name %s --train %s --test %s " + flags,
        cluster.seeds(),
        UUID.randomUUID(),
        train,
        test);
  }
}
