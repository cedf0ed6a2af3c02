package io.psnode.launcher.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.Tokens;
import io.psnode.api.internal.HostPort;
import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.cli.SecretFiles;
import io.psnode.launcher.settings.MachineMemory;
import io.psnode.launcher.settings.Setting;
import io.psnode.launcher.settings.UnknownVariables;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** From flags, variables and a file to a node's settings. Nothing here binds a port. */
class NodePlanTest {
  @TempDir Path folder;

  static NodeSettings node(String... flags) {
    return NodeCommand.plan(Map.of(), flags).node();
  }

  /** What the user reads, after checking that the exit code is 2 and there is no stack trace. */
  static String refusal(Map<String, String> environment, String... flags) {
    Throwable failure = catchThrowable(() -> NodeCommand.plan(environment, flags));
    assertThat(failure).as("a refusal of %s", List.of(flags)).isNotNull();
    StringWriter err = new StringWriter();
    assertThat(CommandFailure.report(failure, new PrintWriter(err))).as("%s", err).isEqualTo(2);
    return err.toString();
  }

  private String file(String text) throws IOException {
    return Files.writeString(Files.createTempFile(folder, "node", ".txt"), text).toString();
  }

  @Test
  void theDefaultsAreThoseOfTheManual() {
    NodePlan plan = NodeCommand.plan(Map.of());
    NodeSettings node = plan.node();

    assertThat(List.of(node.server, node.host, node.port, node.clusterPort, plan.httpPort()))
        .isEqualTo(List.of(true, "127.0.0.1", 7355, 17355, 8355));
    assertThat(List.of(node.minServers, node.copies, node.shards)).containsExactly(1, 2, 32);
  }

  @ParameterizedTest
  @CsvSource({
    "--role=server, ps-node-data/7355",
    "--role=scheduler --port=7400, ps-node-data/7400",
    "--port=0 --name=ps-1, ps-node-data/ps-1",
    "--name=../up, ps-node-data/%2E.%2Fup",
    "--port=0 --data-dir=mine, mine",
    "--port=0,",
    "--ephemeral --name=ps-1,"
  })
  void theDataFolderFollowsTheNameOrThePort(String flags, String expected) {
    assertThat(node(flags.split(" ", -1)).dataDir)
        .isEqualTo(expected == null ? null : Path.of(expected).toAbsolutePath());
  }

  @Test
  void ofAFolderAndEphemeralTheStrongerSourceWinsAndEqualOnesAreRefused() {
    assertThat(NodeCommand.plan(Map.of("PSNODE_DATA_DIR", "d"), "--ephemeral").node().dataDir)
        .isNull();
    assertThat(NodeCommand.plan(Map.of("PSNODE_EPHEMERAL", "true"), "--data-dir=d").node().dataDir)
        .isNotNull();
    assertThat(refusal(Map.of(), "--ephemeral", "--data-dir=d")).contains("contradict");
  }

  @Test
  void fsyncIsATimeOrAlways() {
    assertThat(node("--fsync=Always").fsync).isZero();
    assertThat(node().fsync).hasSeconds(1);
    assertThat(refusal(Map.of(), "--fsync=never")).contains("--fsync", "always, or a time");
  }

  @Test
  void settingsOfPekkosOwnResolverAreNamedAsIgnored() throws IOException {
    String config =
        file(
            "pekko.cluster.split-brain-resolver { stable-after = 9s, active-strategy = keep-oldest }");

    assertThat(NodeCommand.plan(Map.of(), "--config", config).notices())
        .singleElement()
        .satisfies(notice -> assertThat(notice.text()).contains("active-strategy is ignored"));
  }

  @Test
  void portZeroFreesAllThreePortsAndAHighPortThoseThatDoNotFit() {
    assertThat(NodeCommand.plan(Map.of(), "--port=0").httpPort()).isZero();
    assertThat(node("--port=0").clusterPort).isZero();
    assertThat(NodeCommand.plan(Map.of(), "--port=60000").httpPort()).isEqualTo(61_000);
    assertThat(node("--port=60000").clusterPort).isZero();
  }

  @Test
  void aFlagBeatsAVariableWhichBeatsTheFileWhichBeatsTheDefault() throws IOException {
    String config = file("psnode { shards = 3, copies = 3, min-servers = 3 }");
    Map<String, String> environment =
        Map.of("PSNODE_CONFIG", config, "PSNODE_SHARDS", "4", "PSNODE_COPIES", "4");
    NodeSettings node = NodeCommand.plan(environment, "--shards", "5").node();

    assertThat(List.of(node.shards, node.copies, node.minServers, node.port))
        .containsExactly(5, 4, 3, 7355);
  }

  @Test
  void emptyVariablesAndKubernetesServiceLinksCountAsNotSet() throws IOException {
    Map<String, String> environment =
        Map.of(
            "PSNODE_SEEDS", "",
            "PSNODE_TOKEN", " ",
            "PSNODE_MEMORY", "",
            "PSNODE_PORT", "tcp://10.0.0.11:7355",
            "PSNODE_HTTP_PORT", "tcp://10.0.0.12:80",
            "PSNODE_SERVICE_HOST", "10.0.0.11");
    NodePlan plan = NodeCommand.plan(environment, "--config", file("psnode.port = 7000"));

    assertThat(List.of(plan.node().port, plan.httpPort())).containsExactly(7000, 8000);
    assertThat(plan.node().seeds).isEmpty();
    assertThat(plan.node().tokens.accessOf(null)).isEqualTo(Tokens.Access.WRITE);
  }

  @Test
  void valuesAreReadAsPeopleTypeThem() throws IOException {
    for (String size : List.of("1536m", "1.5g", "1.5G", "1.5 GB", "1.5gb", "1.5Gi", "1536MiB")) {
      assertThat(node("--memory", size).memoryBytes).as(size).isEqualTo(1536L << 20);
    }
    for (String time : List.of("90", "90s", "90 S", "1.5m", "90000ms", "90 seconds")) {
      assertThat(node("--join-timeout", time).joinTimeout).as(time).hasSeconds(90);
    }
    assertThat(node("--role", "Scheduler").server).isFalse();
    List<Seed> seeds = Seed.parseList("a:1,[::1]:2");
    assertThat(node("--seeds", " a:1, [::1]:2,a:1,").seeds).isEqualTo(seeds);
    String savedOnWindows = "\uFEFF# seeds\r\npsnode.seeds = [\"a:1\", \"[::1]:2\"]\r\n";
    assertThat(node("--config", file(savedOnWindows)).seeds).isEqualTo(seeds);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          --role                | worker         | one of: server, scheduler
          --port                | 70000          | from 0 to 65535
          --port                | 7355x          | from 0 to 65535
          --copies              | 0              | from 1 to 5
          --shards              | 99999999999    | from 1 to 1024
          --memory              | 8              | such as 512m or 8g
          --memory              | 8x             | such as 512m or 8g
          --seeds               | localhost      | HOST:PORT
          --seeds               | ''             | HOST:PORT
          --host                | 127.0.0.1:7355 | with no port
          --host                | 0.0.0.0        | --bind-host
          --join-timeout        | soon           | such as 30s
          --join-timeout        | -1s            | such as 30s
          --cluster-transport   | udp            | one of: tcp, aeron-udp
          --checkpoint-interval | 10m            | together with --checkpoint-dir
          --checkpoint-dir      | gs://x/y       | a folder, s3://BUCKET/PATH or
          --config              | no-such.conf   | a file that exists
          --log-level           | loud           | one of: debug, info
          """)
  void aBadValueIsRefusedNamingSettingValueAndWhatIsAllowed(
      String flag, String value, String allowed) {
    assertThat(refusal(Map.of(), flag + "=" + value))
        .contains(flag + " is '" + value + "'", allowed)
        .hasLineCount(1);
  }

  @Test
  void aBadValueIsTracedToItsVariableOrItsLineInTheFile() throws IOException {
    String config = file("psnode {\n  copies = many\n}");

    assertThat(refusal(Map.of("PSNODE_SHARDS", "x"))).contains("PSNODE_SHARDS is 'x'");
    assertThat(refusal(Map.of(), "--config", config))
        .contains("psnode.copies (" + config + ": 2) is 'many'");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          psnode.min-server = 2                   | psnode.min-server        | min-servers
          port = 7355                             | port                     | psnode { ... }
          pekko.cluster.seed-node = []            | pekko.cluster.seed-node  | seed-nodes
          pekko.clutser.gossip-interval = 1s      | pekko.clutser            | cluster
          pekko.cluster.seed-nodes = ["host:1"]   | host:1                   | pekko://
          psnode.seeds = 127.0.0.1:7355           | cannot read --config     | double quotes
          psnode = 3                              | psnode                   | OBJECT
          """)
  void aMistakeInTheFileIsNamedWithWhatIsAllowed(String text, String named, String allowed)
      throws IOException {
    assertThat(refusal(Map.of(), "--config", file(text))).contains(named, allowed);
  }

  @Test
  void pekkosOwnAddressesAndSeedNodesWorkInTheFile() throws IOException {
    String config =
        file(
            """
            pekko.remote.artery.canonical { hostname = localhost, port = 2552 }
            pekko.cluster {
              seed-nodes = ["pekko://Ads@localhost:2551"]
              roles = [scheduler]
              shutdown-after-unsuccessful-join-seed-nodes = 20s
              gossip-interval = 2s
            }
            """);
    NodeSettings node = node("--config", config);

    assertThat(List.of(node.host, node.clusterPort, node.clusterName, node.server))
        .isEqualTo(List.of("localhost", 2552, "Ads", false));
    assertThat(node.seeds).containsExactly(new Seed(new HostPort("localhost", 2551), true));
    assertThat(node.joinTimeout).isEqualTo(Duration.ofSeconds(20));
    assertThat(node.pekko.getString("pekko.cluster.gossip-interval")).isEqualTo("2s");
    assertThat(node("--config", config, "--seeds", "a:1").seeds).isEqualTo(Seed.parseList("a:1"));
  }

  @Test
  void beyondLoopbackANodeNeedsTlsAndATokenOrToBeToldInsecure() throws IOException {
    List<String> secured = new ArrayList<>(SecretFiles.in(folder).nodeFlags());
    secured.add(0, "--bind-host=0.0.0.0");
    String[] tlsOnly = secured.subList(0, 4).toArray(String[]::new);

    assertThat(refusal(Map.of(), "--bind-host=0.0.0.0")).contains("--tls-cert", "--insecure");
    assertThat(refusal(Map.of("PSNODE_TOKEN", "t"), "--bind-host=0.0.0.0"))
        .contains("not loopback");
    assertThat(refusal(Map.of(), tlsOnly)).contains("not loopback");
    assertThat(refusal(Map.of("PSNODE_INSECURE", "false"), "--bind-host=::")).contains("loopback");
    assertThat(NodeCommand.plan(Map.of("PSNODE_TOKEN", "t"), tlsOnly).node().tls).isNotNull();
    assertThat(node("--bind-host=0.0.0.0", "--insecure").listenHost()).isEqualTo("0.0.0.0");
    secured.add("--cluster-transport=aeron-udp");
    assertThat(refusal(Map.of(), secured.toArray(String[]::new))).contains("has no TLS");
  }

  @Test
  void badCredentialsAreRefusedWithoutQuotingThem() throws IOException {
    List<String> flags = new ArrayList<>(SecretFiles.in(folder).nodeFlags());

    assertThat(refusal(Map.of(), flags.get(0))).contains("add --tls-key and --tls-ca");
    assertThat(refusal(Map.of(), "--token-file", file(" \n"))).contains("must hold one token");
    assertThat(refusal(Map.of(), "--token-file", file("secret\nsecret\nsecret")))
        .doesNotContain("secret\n");
    assertThat(refusal(Map.of("PSNODE_READ_TOKEN", "secret"))).doesNotContain("secret");
    assertThat(node("--token-file", file("\uFEFFsecret\r\n")).tokens.readWrite())
        .isEqualTo("secret");
    assertThat(refusal(Map.of(), "--token-file", file("# our token\nsecret")))
        .contains("one token");
    Path other = SecretFiles.in(Files.createDirectory(folder.resolve("other"))).folder();
    flags.set(1, "--tls-key=" + other.resolve("node.key"));
    assertThat(refusal(Map.of(), flags.toArray(String[]::new))).contains("is not the key of");
    flags.set(1, "--tls-key=" + file("not a key"));
    assertThat(refusal(Map.of(), flags.toArray(String[]::new))).contains("PKCS #8");
  }

  @Test
  void aMistypedVariableIsNamedWithItsLikelySpellingAndOthersAreLeftAlone() {
    Map<String, String> environment =
        Map.of(
            "PSNODE_CHEKPOINT_DIR", "x",
            "psnode_seeds", "x",
            "PS_NODE_TOKEN", "secret",
            "PSNODE_ZOOKEEPER_QUORUM", "x",
            "PSNODE_TOKEN", "secret",
            "PSNODE_SERVICE_PORT_ROWS", "7355",
            "PS_NODE_PORT", "tcp://10.0.0.11:7355",
            "PSNODE_PORT_7355_TCP_ADDR", "10.0.0.11",
            "PATH", "x");

    assertThat(UnknownVariables.in(environment))
        .map(line -> line.replace(" is not a setting, and is ignored.", ":"))
        .containsExactly(
            "PSNODE_CHEKPOINT_DIR: Did you mean PSNODE_CHECKPOINT_DIR?",
            "PSNODE_ZOOKEEPER_QUORUM: `ps-node --help` lists the settings",
            "PS_NODE_TOKEN: Did you mean PSNODE_TOKEN?",
            "psnode_seeds: Did you mean PSNODE_SEEDS?");
  }

  @Test
  void theDefaultBudgetLeavesRoomInAContainer() {
    assertThat(MachineMemory.defaultBudgetBytes(1L << 30)).isEqualTo(384L << 20);
    assertThat(MachineMemory.defaultBudgetBytes(256L << 30)).isEqualTo(8L << 30);
    assertThat(MachineMemory.defaultBudgetBytes(128L << 20)).isPositive();
  }

  @Test
  void theManualListsEverySetting() throws IOException {
    String page = Files.readString(Path.of("..", "docs", "reference", "configuration.md"));

    assertThat(Setting.values()).allSatisfy(each -> assertThat(page).contains("`" + each.flag()));
  }
}
