package io.psnode.launcher.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.NamespaceSize;
import io.psnode.client.PsClient;
import io.psnode.launcher.Main;
import io.psnode.testkit.TestCluster;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The commands table and namespace, and the others in a namespace, run in this JVM. */
class TableCommandTest {
  private TestCluster cluster;

  @Test
  void anExperimentIsLookedIntoForkedAndDropped(@TempDir Path folder) {
    try (TestCluster started = TestCluster.builder().checkpointDir(folder).build().start();
        PsClient ps = started.connect("exp")) {
      cluster = started;
      ps.table(
              TableSpec.sparse("users", 2)
                  .optimizer(Optimizer.adagrad(1))
                  .init(Initializer.zeros()))
          .push(new long[] {-7}, new float[] {2, -3});

      assertThat(run(0, "table list")).isEqualTo("There are no tables.");
      assertThat(run(0, "table list --namespace exp"))
          .containsPattern("users +sparse x 2 +adagrad +1 ");
      assertThat(run(0, "table get users -7 18446744073709551615 --namespace exp").lines())
          .containsExactly(
              "ID  PART              VALUES",
              "-7  weights           -1.0 1.0",
              "    sum               4.0 9.0",
              "-1  no row; reads as  0.0 0.0");
      assertThat(run(2, "table get users seven --namespace exp")).contains("not 'seven'");

      run(
          0,
          "table clone users fork --namespace exp --to-namespace default --optimizer Adam --lr 0.5");
      run(0, "table rename fork v2");
      assertThat(run(0, "table get v2 -7 --json"))
          .contains(
              "\"weights\":[-1.0,1.0],\"state\":{\"exp_avg\":[0.0,0.0],\"exp_avg_sq\":[0.0,0.0],\"step\":[0.0]}");
      assertThat(run(2, "table clone v2 x --optimizer adamant")).contains("choose from");

      run(0, "checkpoint --name monday --namespace exp");
      assertThat(run(0, "restore --name monday --rename users=old --namespace exp"))
          .contains("users as old");
      assertThat(run(2, "restore --rename users --namespace exp")).contains("OLD=NEW");
      assertThat(run(0, "status"))
          .containsPattern("exp +2 +2 .*monday")
          .contains("v2")
          .doesNotContainPattern("\nold ");
      run(0, "table drop old --namespace exp");
      assertThat(run(0, "namespace list")).containsPattern("default +1 +1 .*\nexp +1 +1 .* 1 ");

      assertThat(run(1, "namespace drop Exp")).contains("holds nothing");
      run(0, "namespace drop exp");
      assertThat(ps.namespaces()).extracting(NamespaceSize::name).containsExactly("default");
      assertThat(run(0, "table clone --help")).contains("--to-namespace", "--json");
    }
  }

  private String run(int expectedCode, String line) {
    StringWriter text = new StringWriter();
    PrintWriter out = new PrintWriter(text, true);
    int code = Main.run(out, out, (line + " --seeds " + cluster.seeds()).split(" "));
    assertThat(code).as(text.toString()).isEqualTo(expectedCode);
    return text.toString().strip();
  }
}
