package io.psnode.launcher.failover;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.launcher.cli.Jar;
import io.psnode.launcher.cli.Program;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** One server in its host's network namespace. Its address and data folder outlast its runs. */
final class SoakServer {
  /** What the servers of a run are started with, besides their addresses. */
  record Flags(List<String> jvm, String rebuildAfter) {}

  /** An error, or one of the events that report a loss. */
  private static final Pattern ALARM =
      Pattern.compile("^\\S+ \\S+ ERROR |^Exception in thread|may be lost|no copy is left");

  private static final HttpClient HTTP = HttpClient.newHttpClient();

  final String host;

  private final int port;
  private final Path folder;
  private final Flags flags;
  private Jar run;
  private boolean meantToRun;

  SoakServer(String host, int port, Path folders, Flags flags) {
    this.flags = flags;
    this.host = host;
    this.port = port;
    this.folder = folders.resolve(host + "-" + port);
  }

  String address() {
    return host + ":" + port;
  }

  void start(String seeds, int minServers) {
    List<String> beforeJar = new ArrayList<>(List.of("netns", "exec", host, Jar.JAVA.toString()));
    beforeJar.addAll(flags.jvm());
    // That file in /tmp is named by a process id, which a JVM outside the namespace may have too.
    beforeJar.add("-XX:-UsePerfData");
    // ip replaces itself with the JVM, so signals reach the server.
    run =
        Jar.start(
            Program.find("ip").path(),
            beforeJar,
            Map.of("PSNODE_EPHEMERAL", ""),
            "--host=" + host,
            "--port=" + port,
            "--seeds=" + seeds,
            "--min-servers=" + minServers,
            "--data-dir=" + folder,
            "--rebuild-after=" + flags.rebuildAfter(),
            "--insecure",
            "--json");
    meantToRun = true;
  }

  void signal(String name) {
    run.signal(name);
  }

  /** Does not wait for the end, so that several can die at nearly the same instant. */
  void sendKill() {
    assertWell();
    meantToRun = false;
    ProcessHandle.of(run.pid()).orElseThrow().destroyForcibly();
  }

  void awaitEnd() {
    run.exitCode();
    assertWell();
  }

  void terminate() {
    meantToRun = false;
    run.signal("TERM");
    assertThat(run.exitCode()).as(run.err()).isZero();
    assertWell();
  }

  boolean ready() throws InterruptedException {
    URI page = URI.create("http://%s:%d/health/ready".formatted(host, port + 1000));
    HttpRequest request = HttpRequest.newBuilder(page).timeout(Duration.ofSeconds(5)).build();
    try {
      return HTTP.send(request, HttpResponse.BodyHandlers.discarding()).statusCode() == 200;
    } catch (IOException notListeningYet) {
      return false;
    }
  }

  /** Fails if the latest run ended by itself, or logged an error or a loss. */
  void assertWell() {
    boolean endedByItself = meantToRun && !run.isAlive();
    String log = run.err();
    assertThat(endedByItself).as("%s ended by itself:%n%s", address(), log).isFalse();
    assertThat(log.lines().filter(ALARM.asPredicate()))
        .as("errors and losses in the log of %s:%n%s", address(), log)
        .isEmpty();
  }

  void close() {
    if (run != null) {
      run.close();
    }
  }
}
