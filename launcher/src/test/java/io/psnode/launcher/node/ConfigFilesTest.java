package io.psnode.launcher.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.psnode.actors.node.Node;
import io.psnode.launcher.cli.FreePorts;
import io.psnode.launcher.cli.SecretFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each seed configuration in config/ forms a cluster, with only its addresses and paths changed.
 */
class ConfigFilesTest {
  private final List<Node> nodes = new ArrayList<>();

  @TempDir Path folder;

  static List<Path> files() throws IOException {
    try (Stream<Path> all = Files.list(Path.of("..", "config"))) {
      return all.filter(file -> file.toString().endsWith(".conf")).sorted().toList();
    }
  }

  @ParameterizedTest
  @MethodSource("files")
  void formsACluster(Path file) throws IOException {
    SecretFiles.in(folder);
    List<Integer> ports = List.of(FreePorts.next(), FreePorts.next(), FreePorts.next());
    String text = Files.readString(file).replaceAll("/etc/ps-node|/var/lib/ps-node", folder + "");
    for (int i = 0; i < ports.size(); i++) {
      text = text.replace("ps-" + (i + 1) + ".example.com:7355", "127.0.0.1:" + (7355 + i));
    }
    for (int i = 0; i < ports.size(); i++) {
      text =
          text.replace(":" + (7355 + i) + '"', ":" + ports.get(i) + '"')
              .replace(":" + (17355 + i) + '"', ":" + (ports.get(i) + 10_000) + '"');
    }
    Map<String, String> environment =
        Map.of("PSNODE_CONFIG", Files.writeString(folder.resolve("node.conf"), text).toString());

    int servers = NodeCommand.plan(environment).node().minServers;
    for (int port : ports.subList(0, servers)) {
      nodes.add(Node.start(NodeCommand.plan(environment, "--ephemeral", "--port=" + port).node()));
    }

    await().atMost(Duration.ofMinutes(2)).until(() -> nodes.stream().allMatch(Node::ready));
    assertThat(nodes.get(0).runtime().status(false).toCompletableFuture().join().servers())
        .hasSize(servers)
        .hasSizeGreaterThan(1);
  }

  @AfterEach
  void stop() {
    nodes.forEach(Node::abort);
    nodes.forEach(Node::close);
  }
}
