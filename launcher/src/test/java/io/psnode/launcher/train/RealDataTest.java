package io.psnode.launcher.train;

import static io.psnode.launcher.train.Samples.real;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.psnode.testkit.TestCluster;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** With default settings, the models come close to what liblinear and PyTorch reach. */
class RealDataTest {
  private static final String ADULT =
      "--format csv --no-header --label 15 --numeric 1,3,5,11,12,13 --positive >50K";

  @RegisterExtension static TestCluster cluster = TestCluster.builder().shards(1).build();

  @ParameterizedTest
  @ValueSource(
      strings = {
        "--model lr",
        "--wire-type float16",
        "--wire-type bfloat16",
        "--mode sync --workers 2"
      })
  void a9a(String flags) {
    Invocation run = train("a9a/a9a", "a9a/a9a.t", flags);
    assertThat(run.number("auc")).isGreaterThanOrEqualTo(0.900);
    assertThat(run.number("logloss")).isLessThanOrEqualTo(0.330);
    assertThat(run.number("train_rows")).isEqualTo(32_561);
    assertThat(run.number("test_rows")).isEqualTo(16_281);
  }

  @Test
  void agaricus() {
    Invocation run =
        train("agaricus/agaricus.txt.train", "agaricus/agaricus.txt.test", "--model lr");
    assertThat(run.number("auc")).isGreaterThanOrEqualTo(0.999);
  }

  @Test
  void adultAsItIsPublished() {
    Invocation run = train("adult/adult.data", "adult/adult.test", ADULT + " --positive >50K.");
    assertThat(run.number("auc")).isGreaterThanOrEqualTo(0.913);
    assertThat(run.number("train_rows")).isEqualTo(32_561);
    assertThat(run.number("test_rows")).isEqualTo(16_281);
  }

  @Test
  void adultsTestLabelsEndInADot() {
    Invocation run = train("adult/adult.data", "adult/adult.test", ADULT);
    assertThat(run.exitCode()).isEqualTo(2);
    assertThat(run.err()).contains("adult.test has no positive row", "'>50K.' (3846");
  }

  @Test
  void pokerHandsNeedPairsOfFeatures() {
    Invocation run =
        train("poker/train.csv", "poker/test.csv", "--model fm --label ORD --negative 0");
    assertThat(run.number("auc")).isGreaterThanOrEqualTo(0.99);
  }

  @Test
  void movieLens() {
    String flags = "--model mf --user userId --item movieId --label rating";
    Invocation run = train("movielens/train.csv", "movielens/test.csv", flags);
    assertThat(run.number("rmse")).isLessThanOrEqualTo(0.857);
    assertThat(run.number("test_rows")).isEqualTo(20_167);

    Invocation half =
        train("movielens/train.csv", "movielens/test.csv", flags + " --dtype bfloat16");
    assertThat(half.number("rmse"))
        .isNotEqualTo(run.number("rmse"))
        .isCloseTo(run.number("rmse"), within(0.002));
  }

  @Test
  void ftrlWithL1DropsWeightsAndKeepsItsQuality() {
    Invocation run = train("a9a/a9a", "a9a/a9a.t", "--optimizer ftrl --l1 0.1");
    assertThat(run.number("auc")).isGreaterThanOrEqualTo(0.900);
    assertThat(run.number("weights")).isEqualTo(124);
    assertThat(run.number("nonzero_weights")).isBetween(10.0, 90.0);
  }

  private static Invocation train(String train, String test, String flags) {
    return Invocation.run(
        "train --json --seeds %s --model-name %s --train %s --test %s " + flags,
        cluster.seeds(),
        UUID.randomUUID(),
        real(train),
        real(test));
  }
}
