package io.psnode.launcher.bench;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import io.psnode.client.PsClient;
import io.psnode.launcher.cli.Jar;
import io.psnode.testkit.TestCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

class BenchIT {
  private static final String BRIEFLY = " --json --seconds 0.1 --rows 20000 --timeout 3m";

  @Test
  void sparseRunsOnAServerOfItsOwn() {
    JsonObject figures = bench("sparse --garbage" + BRIEFLY).json();
    assertRates(figures, 8_192);
    assertThat(figures.get("fill_slowest_call_ms").getAsDouble()).isPositive();
    assertThat(figures.get("server_garbage_bytes_per_row").getAsDouble()).isPositive();
  }

  @Test
  void workloadsLeaveNoTableOnAClusterThatTheyWereGiven() {
    try (TestCluster cluster = TestCluster.builder().build().start();
        PsClient ps = cluster.connect()) {
      String there = BRIEFLY + " --seeds " + cluster.seeds();
      assertRates(bench("dense --combined" + there).json(), 4_096);
      assertThat(bench("fresh" + there).json().get("fourth_second_rows_per_s").getAsLong())
          .isNotNegative();
      assertRates(bench("small --clients 2 --dim 3" + there).json(), 64);
      assertRates(bench("skewed --combined --wire-type bfloat16" + there).json(), 26 * 1_024);
      assertThat(ps.tables()).isEmpty();
    }
  }

  /** The command itself fails unless every row holds the exact counts. */
  @Test
  void trainersFinishThoughAServerIsLateAndOneOfThemIsKilled() {
    Jar run = bench("trainers --clients 15 --steps 30 --json --timeout 3m");
    assertThat(run.json().get("pushes_of_survivors").getAsInt()).isEqualTo(14 * 30);
    assertThat(run.err()).contains("WARN  Group 'bench' lost rank 14, and goes on");
  }

  @Test
  void serverThreadsDoNotGrowWithSessions() {
    JsonObject figures = bench("sessions --clients 300 --json").json();
    int before = figures.get("server_threads_before").getAsInt();
    int pools = 20 + 4 * Runtime.getRuntime().availableProcessors();
    assertThat(figures.get("server_threads").getAsInt()).isLessThan(before + pools);
  }

  @Test
  void badOptionsAreNamed() {
    for (String line : List.of("sparse --rows 5", "trainers --seeds 127.0.0.1:1")) {
      Jar run = bench(line);
      assertThat(run.exitCode()).isEqualTo(2);
      assertThat(run.err()).contains(line.split(" ", -1)[1]);
    }
  }

  private static Jar bench(String arguments) {
    return Jar.run(("bench " + arguments).split(" ", -1));
  }

  private static void assertRates(JsonObject figures, int rowsPerStep) {
    double steps = figures.get("steps_per_s").getAsDouble();
    assertThat(steps).isPositive();
    assertThat(figures.get("rows_per_s").getAsDouble()).isEqualTo(steps * rowsPerStep);
    assertThat(figures.get("p50_us").getAsDouble())
        .isBetween(1.0, figures.get("p99_us").getAsDouble());
  }
}
