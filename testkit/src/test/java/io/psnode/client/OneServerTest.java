package io.psnode.client;

import static io.psnode.client.Trainers.KEYS;
import static io.psnode.client.Trainers.ONES;
import static io.psnode.client.Trainers.counters;
import static io.psnode.client.Trainers.counting;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.testkit.TestCluster;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Cases that need a server to themselves, or a second cluster. */
class OneServerTest {
  @RegisterExtension static TestCluster cluster = TestCluster.builder().memory(4L << 30).build();

  @Test
  void aTensorOfMoreThanTwoGigabytesKeepsEveryFloatInItsPlace() {
    assumeTrue(Runtime.getRuntime().maxMemory() >= 4L << 30, "needs a heap of 4 GiB");
    int byteTwoToThe31 = 1 << 29;
    List<Integer> markers =
        List.of(0, byteTwoToThe31 - 1, byteTwoToThe31, byteTwoToThe31 + 1, 550_000_000);
    float[] values = new float[550_000_001];
    markers.forEach(index -> values[index] = 1 + markers.indexOf(index));
    var patient = ConnectOptions.defaults().timeout(Duration.ofMinutes(5));
    try (PsClient ps = PsClient.connect(cluster.seeds(), patient)) {
      DenseTensor tensor = ps.tensor(counting(TableSpec.dense("large", values.length)));
      tensor.push(values);
      Arrays.fill(values, Float.NaN);
      tensor.pull(values);
      ps.drop("large");
    }
    assertThat(IntStream.range(0, values.length).filter(i -> values[i] != 0).limit(9))
        .isEqualTo(markers);
    assertThat(markers).map(index -> values[index]).containsExactly(-1f, -2f, -3f, -4f, -5f);
  }

  @Test
  void aShapePastTheLimitIsRefusedWithTheLimit() {
    assertThatThrownBy(() -> TableSpec.dense("huge", 65_536, 65_537))
        .isInstanceOf(PsException.Invalid.class)
        .hasMessageContaining("2000000000 floats");
  }

  @Test
  void programsThatSkipCloseOrThrowEndWithTheirOwnExitCode() throws Exception {
    try (PsClient ps = cluster.connect()) {
      SparseTable table = counters(ps);
      Process returning = guest(cluster, table, "return");
      Process throwing = guest(cluster, table, "throw");
      assertThat(exitCode(returning)).isZero();
      assertThat(exitCode(throwing)).isOne();
      assertThat(table.pull(KEYS)).containsOnly(-2);
    }
  }

  @Test
  void twoClustersShareAJvmAndAProgramThatOutlivesOneStillEnds() throws Exception {
    Process guest;
    try (TestCluster other = TestCluster.builder().build().start();
        PsClient here = cluster.connect();
        PsClient there = other.connect()) {
      SparseTable table = counters(there);
      here.table(table.spec()).add(KEYS, ONES);
      guest = guest(other, table, "outlive");
      assertThat(guest.inputReader(UTF_8).readLine()).isEqualTo("pushed");
      assertThat(table.pull(KEYS)).containsOnly(-1);
      assertThat(here.table(table.name()).pull(KEYS)).containsOnly(1);
    }
    guest.getOutputStream().close();
    assertThat(exitCode(guest)).isZero();
  }

  private static Process guest(TestCluster at, SparseTable table, String ending)
      throws IOException {
    return new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-XX:TieredStopAtLevel=1",
            "-Xlog:disable",
            "-cp",
            System.getProperty("java.class.path"),
            Guest.class.getName(),
            at.seeds(),
            table.name(),
            ending)
        .redirectError(ProcessBuilder.Redirect.DISCARD)
        .start();
  }

  private static int exitCode(Process process) throws InterruptedException {
    try {
      assertThat(process.waitFor(50, TimeUnit.SECONDS)).as("the program ended").isTrue();
      return process.exitValue();
    } finally {
      process.destroyForcibly();
    }
  }
}
