package io.psnode.launcher.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import com.google.gson.JsonObject;
import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.client.Metric;
import io.psnode.client.PsClient;
import io.psnode.client.internal.Client;
import io.psnode.launcher.cli.FreePorts;
import io.psnode.launcher.cli.Jar;
import io.psnode.transport.Calls;
import io.psnode.transport.Status;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The packaged jar as real server processes. */
class NodeProcessIT {
  private static final long[] KEYS = LongStream.range(0, 1_000).toArray();

  private static String[] words(String line) {
    return line.split(" ", -1);
  }

  private static Status status(PsClient ps) {
    return Client.of(ps).call(Calls.STATUS, new Calls.StatusRequest(false), Status.class);
  }

  private static void awaitWholeWith(PsClient ps, int servers) {
    await()
        .atMost(Duration.ofMinutes(2))
        .ignoreExceptions()
        .untilAsserted(
            () -> {
              Status status = status(ps);
              assertThat(status.servers()).hasSize(servers);
              assertThat(status.ready()).isTrue();
              assertThat(status.underReplicated() + status.moving()).isZero();
            });
  }

  @Test
  void theJarStaysUnder80Megabytes() throws IOException {
    assertThat(Files.size(Jar.PATH)).isLessThan(80_000_000);
  }

  @Test
  void xdlsAndPaddlesLinesFormOneClusterWhoseNodesExitWithTrueCodes(@TempDir Path saves)
      throws IOException {
    String seed = "127.0.0.1:" + FreePorts.next();
    int paddlePort = FreePorts.next();
    String paddleLine =
        "--num_gradient_servers=150 --nics=%s --port=0%d --ports_num=1 --ports_num_for_sparse=1"
                .formatted(XdlPaddleFlagsTest.loopbackName(), paddlePort)
            + " --rdma_tcp=tcp --comment=paddle_cluster_job";
    try (Jar xdl = Jar.start(words("-bc False -sp zfs://" + seed + " -si 1 -r server"));
        Jar paddle = Jar.start(Map.of("PSNODE_SEEDS", seed), words(paddleLine))) {
      xdl.awaitLog("Waiting for seed " + seed + " (Connection refused");
      try (Jar scheduler =
              Jar.start(words("-r scheduler -sp zfs://" + seed + " -sn 2 -smem 300 -cp " + saves));
          PsClient ps = PsClient.connect(seed)) {
        awaitWholeWith(ps, 2);
        ps.table(TableSpec.sparse("t", 1)).push(KEYS, new float[KEYS.length]);
        float[] rows = ps.table("t").pull(KEYS);

        // The scheduler's -smem and -cp have reached the servers.
        assertThat(status(ps).servers()).allMatch(server -> server.memoryBudget() == 300L << 20);
        assertThat(saves.resolve(ps.checkpoints().save().name())).isDirectory();

        JsonObject status = Jar.run("status", "--seeds", seed, "--json", "--digest").json();
        assertThat(status.keySet()).contains("ready", "under_replicated", "tables", "digest");
        assertThat(status.get("tolerates_failures").getAsInt()).isEqualTo(1);
        assertThat(status.get("servers").toString())
            .contains("\"name\":\"1\"", "paddle_cluster_job", "127.0.0.1:" + paddlePort);
        assertThat(xdl.err()).containsOnlyOnce("Not needed here").doesNotContain("ERROR");

        // Frozen for longer than the others will wait, it learns on thawing that it is out,
        // and joins again.
        xdl.signal("STOP");
        awaitWholeWith(ps, 1);
        xdl.signal("CONT");
        awaitWholeWith(ps, 2);
        assertThat(xdl.err()).contains("Joining the cluster again").doesNotContain("\tat ");
        assertThat(ps.table("t").pull(KEYS)).containsExactly(rows);

        scheduler.signal("TERM");
        assertThat(scheduler.exitCode()).as(scheduler.err()).isZero();
        assertThat(ps.table("t").pull(KEYS)).containsExactly(rows);
      }
    }
  }

  @Test
  void aServerThatIsBackBeforeItsChangedSchedulerWarnsUntilItsRestart(@TempDir Path folder) {
    String seed = "127.0.0.1:" + FreePorts.next();
    String own = "127.0.0.1:" + FreePorts.next();
    String common = " -sp zfs://" + seed + " --shards 4 --data-dir " + folder;
    String[] server = words("-r server --port " + own.substring(10) + common + "/server");
    String scheduler = "-r scheduler" + common + "/scheduler -cp " + folder;
    try (Jar first = Jar.start(words(scheduler + "/old -smem 100"));
        Jar joining = Jar.start(server);
        PsClient ps = PsClient.connect(seed)) {
      awaitWholeWith(ps, 1);
      joining.kill();
      first.kill();
    }
    try (Jar early = Jar.start(server).awaitLog("Back in cluster");
        Jar changed = Jar.start(words(scheduler + "/new -smem 200"));
        PsClient ps = PsClient.connect(own)) {
      early.awaitLog("Restart the server");
      assertThat(status(ps).warnings())
          .anyMatch(
              warning ->
                  warning.contains("/new (in use: ")
                      && warning.contains("--memory 200m (in use: 100m). Restart the server"));
      changed.kill();
      early.kill();
    }
    try (Jar restarted = Jar.start(server).awaitLog("Back in cluster");
        PsClient ps = PsClient.connect(own)) {
      assertThat(restarted.err()).contains("--checkpoint-dir " + folder + "/new");
      assertThat(status(ps).servers().get(0).memoryBudget()).isEqualTo(200L << 20);
      assertThat(status(ps).warnings()).noneMatch(warning -> warning.contains("Restart"));
    }
  }

  @Test
  void aNormalRunNeedsNoJvmFlagsAndLogsAFewLinesAndNoWarning() {
    runQuietly(Jar.JAVA, "--role", "server");
  }

  @Test
  void theSameHoldsOnJava25WithAeron() throws IOException {
    runQuietly(java25(), "--cluster-transport", "aeron-udp");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void withNoJvmFlagsAServerAndAReplicaGetTheirVectorKernelsCompiled(boolean onJava25)
      throws IOException {
    Path java = onJava25 ? java25() : Jar.JAVA;
    try (Jar node =
            Jar.start(java, List.of(), Map.of(), words("--port 0 --log-level debug --json"));
        PsClient ps = PsClient.connect(node.address())) {
      node.awaitLog("run in place");
      assumeFalse(node.err().contains("UnsupportedOperationException"));
      var table =
          ps.table(TableSpec.sparse("t", 8).optimizer(Optimizer.sgd(2)).init(Initializer.zeros()));
      table.push(new long[] {7}, new float[] {1, 2, 3, 4, 5, 6, 7, 8});

      assertThat(node.err()).contains("now run in place").doesNotContain("WARNING");
      assertThat(table.pull(new long[] {7})).containsExactly(-2, -4, -6, -8, -10, -12, -14, -16);

      String flags = "--role replica --port 0 --log-level debug --json --seeds " + node.address();
      try (Jar replica = Jar.start(java, List.of(), Map.of(), words(flags));
          PsClient reader = PsClient.connect(replica.address())) {
        replica.awaitLog("run in place");
        assertThat(replica.err()).contains("now run in place");
        float[] vector = {0, 0, 1, 0, 0, 0, 0, 1};
        assertThat(reader.table("t").nearest(vector, 1, Metric.DOT).scores()).containsExactly(-22);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"--port=0", "--port=0 --role=replica --load=none"})
  void aJvmThatDeniesUnsafeIsToldTheFlagAndAMistypedVariableItsSpelling(String flags)
      throws IOException {
    List<String> deny = List.of("--sun-misc-unsafe-memory-access=deny");
    try (Jar node =
        Jar.start(java25(), deny, Map.of("PSNODE_CHEKPOINT_DIR", "x"), flags.split(" "))) {
      assertThat(node.exitCode()).isEqualTo(2);
      assertThat(node.err())
          .contains("--sun-misc-unsafe-memory-access=allow", "mean PSNODE_CHECKPOINT_DIR?")
          .doesNotContain("\tat ");
    }
  }

  private static Path java25() throws IOException {
    Path installed = Jar.JAVA.getParent().getParent().getParent();
    try (Stream<Path> homes = Files.list(installed)) {
      return homes
          .filter(home -> home.getFileName().toString().matches("\\D*25.*"))
          .map(home -> home.resolve("bin").resolve("java"))
          .filter(Files::isExecutable)
          .findFirst()
          .orElseGet(() -> abort("no Java 25 in " + installed));
    }
  }

  private static void runQuietly(Path java, String flag, String value) {
    try (Jar node = Jar.start(java, List.of(), Map.of(), flag, value, "--port", "0", "--json");
        PsClient ps = PsClient.connect(node.address())) {
      ps.table(TableSpec.sparse("t", 16)).push(KEYS, new float[16 * KEYS.length]);
      List<String> start = node.err().lines().toList();
      node.signal("TERM");

      assertThat(node.exitCode()).as(node.err()).isZero();
      assertThat(start).hasSizeBetween(2, 8).allMatch(line -> line.contains(" INFO "));
      assertThat(node.err()).contains(node.address(), node.json().get("http_url").getAsString());
      assertThat(node.err()).doesNotContain("WARNING", "ERROR");
    }
  }

  @Test
  void aNodeThatCannotJoinInTimeExitsWithThreeAndSaysWhomItAwaited() {
    String seed = "127.0.0.1:" + FreePorts.next();
    Jar node = Jar.run("--port", "0", "--seeds", seed, "--join-timeout", "2s");

    assertThat(node.exitCode()).isEqualTo(3);
    assertThat(node.err()).contains("--join-timeout", "waiting for seed " + seed);
    assertThat(node.err().lines()).hasSizeLessThan(6);
  }

  @Test
  void aTakenHttpPortEndsTheStartInOneLineThatNamesPortAndFlag() throws IOException {
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      Jar node = Jar.run("--port", "0", "--http-port", "" + taken.getLocalPort());

      assertThat(node.exitCode()).isEqualTo(2);
      assertThat(node.err())
          .contains("port " + taken.getLocalPort(), "--http-port")
          .hasLineCount(1);
    }
  }

  @Test
  void aFolderOfANewerFormatEndsTheStartWithTwoAndIsLeftAsItWas(@TempDir Path folder)
      throws IOException {
    Path format = Files.writeString(folder.resolve("FORMAT"), "ps-node data folder, format 999\n");

    Jar node = Jar.run("--port", "0", "--data-dir", folder.toString());

    assertThat(node.exitCode()).isEqualTo(2);
    assertThat(node.err())
        .contains("format 999", "Start the newer release")
        .doesNotContain("\tat ");
    assertThat(folder.toFile().list()).containsExactly("FORMAT");
    assertThat(format).hasContent("ps-node data folder, format 999");
  }

  @Test
  void aFolderThatCannotBeWrittenEndsTheStartWithTwoAndIsLeftAsItWas(@TempDir Path folder)
      throws IOException {
    // Permissions do not stop root, who may be running this. Nobody can write to a folder as a
    // file.
    Files.createDirectory(folder.resolve("FORMAT"));

    Jar node = Jar.run("--port", "0", "--data-dir", folder.toString());

    assertThat(node.exitCode()).isEqualTo(2);
    assertThat(node.err()).contains("cannot be used", "--ephemeral").doesNotContain("\tat ");
    assertThat(folder.toFile().list()).containsExactly("FORMAT");
  }

  @Test
  void aChildServerEndsWhenItsParentsPipeCloses() throws IOException {
    Process child =
        new ProcessBuilder(
                Jar.JAVA.toString(), "-jar", Jar.PATH.toString(), "--port=0", "--exit-with-parent")
            .start();
    try {
      child.getOutputStream().close();
      await().atMost(Duration.ofMinutes(2)).until(() -> !child.isAlive());
      assertThat(child.exitValue()).isEqualTo(1);
    } finally {
      child.destroyForcibly();
    }
  }
}
