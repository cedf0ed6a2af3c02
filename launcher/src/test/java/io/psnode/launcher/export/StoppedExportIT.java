package io.psnode.launcher.export;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import io.psnode.client.SparseTable;
import io.psnode.launcher.cli.Jar;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** An export to a local folder gets a signal. */
@EnabledOnOs(OS.LINUX)
class StoppedExportIT {
  private static final int DIM = 1_024;
  private static final int ROWS = 30_000;

  private static Jar server;

  @TempDir Path folder;

  @BeforeAll
  static void start() {
    server = Jar.start("--port=0", "--json", "--shards=2", "--memory=256m");
    try (PsClient ps = PsClient.connect(server.address())) {
      SparseTable table = ps.table(TableSpec.sparse("t", DIM));
      for (long first = 0; first < ROWS; first += 1_000) {
        table.assign(LongStream.range(first, first + 1_000).toArray(), new float[1_000 * DIM]);
      }
    }
  }

  @AfterAll
  static void stop() {
    server.close();
  }

  private Jar export() {
    return Jar.start(
        "export",
        "--json",
        "--table=t",
        "--part-mib=1",
        "--output=" + folder,
        "--seeds=" + server.address());
  }

  private void awaitSecondPart() {
    await()
        .atMost(Duration.ofMinutes(1))
        .pollInterval(Duration.ofMillis(2))
        .until(() -> Files.exists(folder.resolve("part-00001.safetensors.unfinished")));
  }

  @Test
  void sigtermRemovesItsFilesEvenWhileTheServerHangs() {
    try (Jar export = export()) {
      awaitSecondPart();
      server.signal("STOP");
      export.signal("TERM");
      assertThat(export.exitCode()).as(export.err()).isEqualTo(143);
      assertThat(folder).isEmptyDirectory();
    } finally {
      server.signal("CONT");
    }
  }

  @Test
  void aRerunTakesOverFromOneThatWasKilledButNotFromOneThatIsPaused() {
    try (Jar first = export()) {
      awaitSecondPart();
      first.signal("STOP");
      try (Jar second = export()) {
        assertThat(second.exitCode()).isEqualTo(2);
        assertThat(second.err()).contains("another export is running");
        assertThat(folder.resolve("part-00000.safetensors.unfinished")).exists();
      }
      first.kill();
    }
    try (Jar rerun = export()) {
      assertThat(rerun.exitCode()).as(rerun.err()).isZero();
      assertThat(rerun.err()).contains("was cut off").doesNotContain("waiting");
      assertThat(rerun.json().get("rows").getAsInt()).isEqualTo(ROWS);
    }
    assertThat(folder.toFile().list()).noneMatch(name -> name.contains("unfinished"));
  }
}
