package io.psnode.launcher.train;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.gson.JsonObject;
import io.psnode.launcher.cli.Jar;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DemoIT {
  @TempDir Path temporaryFiles;

  @Test
  void killedServersChangeNoBit() {
    try (Jar demo = demo()) {
      List<ProcessHandle> servers = serversOf(demo.awaitLog("for comparison"));
      List<ProcessHandle> restarted = serversOf(demo.awaitLog("and stays so"));
      assertThat(demo.exitCode()).as(demo.err()).isZero();
      assertThat(restarted).doesNotContainAnyElementsOf(servers).noneMatch(ProcessHandle::isAlive);
      JsonObject report = demo.json();
      assertThat(report.get("digest")).isEqualTo(report.get("undisturbed_digest"));
      assertThat(report.get("auc").getAsDouble()).isGreaterThan(0.7);
      assertThat(demo.err()).contains("all three servers are gone").doesNotContain("ERROR");
      assertThat(report.get("restart_pause_seconds").getAsDouble()).isPositive();
      assertNothingIsLeft(servers);
    }
  }

  /** A JVM treats SIGTERM like Ctrl-C, and unlike SIGINT it is never ignored by inheritance. */
  @Test
  void aSignalLeavesNothingBehind() {
    try (Jar demo = demo()) {
      List<ProcessHandle> servers = serversOf(demo.awaitLog("for comparison"));
      assertThat(temporaryFiles).isNotEmptyDirectory();
      demo.signal("TERM");
      assertThat(demo.exitCode()).isEqualTo(143);
      assertThat(demo.err()).doesNotContain("\tat ");
      assertNothingIsLeft(servers);
    }
  }

  private Jar demo() {
    List<String> flags = new ArrayList<>(Jar.THRIFTY);
    flags.add("-Djava.io.tmpdir=" + temporaryFiles);
    return Jar.start(Jar.JAVA, flags, Map.of(), "demo", "--json", "--rows=20000", "--timeout=3m");
  }

  private static List<ProcessHandle> serversOf(Jar demo) {
    return ProcessHandle.of(demo.pid()).orElseThrow().children().toList();
  }

  private void assertNothingIsLeft(List<ProcessHandle> servers) {
    assertThat(servers).hasSize(3).noneMatch(ProcessHandle::isAlive);
    assertThat(temporaryFiles).isEmptyDirectory();
  }
}
