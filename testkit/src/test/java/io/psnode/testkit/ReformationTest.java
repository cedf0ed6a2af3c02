package io.psnode.testkit;

import static io.psnode.testkit.LooseNodes.awaitOneCluster;
import static io.psnode.testkit.LooseNodes.eventually;
import static io.psnode.testkit.LooseNodes.freePort;
import static io.psnode.testkit.LooseNodes.seeds;
import static io.psnode.testkit.LooseNodes.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.StartException;
import io.psnode.api.TableSpec;
import io.psnode.client.PsClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Nodes with data folders find their own cluster again, and no other. */
class ReformationTest {
  private static final long[] KEYS = {1, 2, 3, 4, 5, 6, 7, 8};
  private static final float[] VALUES = {1, 2, 3, 4, 5, 6, 7, 8};

  @TempDir Path folders;
  @RegisterExtension final LooseNodes nodes = new LooseNodes();

  private Node start(String folder, int port, int... seedPorts) {
    return nodes.start(
        settings -> {
          settings.dataDir = folders.resolve(folder);
          settings.port = port;
          settings.seeds = seeds(seedPorts);
        });
  }

  @Test
  void theClusterFormsAgainWithoutItsOnlySeedAndAnEmptySeedThenJoinsIt() {
    int seed = freePort();
    int secondPort = freePort();
    Node first = start("a", seed);
    Node second = start("b", secondPort, seed);
    Node third = start("c", 0, seed);
    awaitOneCluster(first, second, third);
    eventually(() -> assertThat(status(first).toleratesFailures()).isOne());
    String clusterId = status(first).clusterId();
    try (PsClient ps = PsClient.connect(second.address().toString())) {
      ps.table(TableSpec.sparse("t", 1)).assign(KEYS, VALUES);
    }
    List.of(first, second, third).forEach(Node::abort);
    List.of(first, second, third).forEach(Node::close);

    // Each forms a Pekko cluster by itself, and the third has moved to another address.
    Node moved = start("c", 0, seed);
    eventually(
        () ->
            assertThat(status(moved).waitingFor())
                .contains("server " + first.address(), "server " + second.address()));
    Node back = start("b", secondPort, seed);
    eventually(() -> assertThat(status(back).ready()).isTrue());
    Node empty = start("new", seed);

    eventually(() -> assertThat(empty.ready()).isTrue());
    assertThat(status(empty).clusterId()).isEqualTo(clusterId);
    try (PsClient ps = PsClient.connect(empty.address().toString())) {
      assertThat(ps.table("t").pull(KEYS)).containsExactly(VALUES);
    }
  }

  @Test
  void anEmptySoleSeedThatStartsFirstGivesItsNewClusterUpForTheOneThatHasTheRows() {
    int seed = freePort();
    int secondPort = freePort();
    int thirdPort = freePort();
    Node first = start("a", seed);
    Node second = start("b", secondPort, seed);
    Node third = start("c", thirdPort, seed);
    awaitOneCluster(first, second, third);
    eventually(() -> assertThat(status(first).toleratesFailures()).isOne());
    try (PsClient ps = PsClient.connect(second.address().toString())) {
      ps.table(TableSpec.sparse("t", 1)).assign(KEYS, VALUES);
    }
    List.of(first, second, third).forEach(Node::abort);
    List.of(first, second, third).forEach(Node::close);
    NodeSettings empty =
        nodes.settings(
            settings -> {
              settings.dataDir = folders.resolve("new");
              settings.port = seed;
            });
    Node founder = nodes.keep(Node.start(empty));
    awaitOneCluster(founder);

    start("b", secondPort, seed);
    start("c", thirdPort, seed);
    assertThat(Waits.get("its end", founder.ended()).cause()).isEqualTo(Ending.Cause.SUPERSEDED);
    Node anew = nodes.keep(Node.startAnew(empty));

    eventually(() -> assertThat(anew.ready()).isTrue());
    try (PsClient ps = PsClient.connect(anew.address().toString())) {
      assertThat(ps.table("t").pull(KEYS)).containsExactly(VALUES);
    }
  }

  @Test
  void aFolderInUseOrCopiedOrOfAnotherClusterOrShardCountIsRefusedAndLeftAsItWas()
      throws IOException {
    Node owner = start("own", 0);
    Node foreign = start("foreign", 0);
    awaitOneCluster(owner);
    awaitOneCluster(foreign);
    Waits.get("the stop", foreign.stop());
    Map<Path, String> before = contents("foreign");

    assertRefused(() -> start("own", 0), "in use by another node");
    try (FakePort slow = FakePort.forwardingTo(owner.address().port(), Duration.ofSeconds(2))) {
      assertRefused(() -> start("foreign", 0, slow.port()), "belongs to another cluster");
    }
    assertRefused(
        () ->
            nodes.start(
                settings -> {
                  settings.dataDir = folders.resolve("foreign");
                  settings.shards = 5;
                }),
        "Start it with --shards 4");
    assertRefused(
        () ->
            nodes.start(
                settings -> {
                  settings.dataDir = folders.resolve("foreign");
                  settings.clusterName = "next-job";
                }),
        "not 'next-job'. Start it with that --cluster-name");
    assertThat(contents("foreign")).isEqualTo(before);

    Files.createDirectory(folders.resolve("copy"));
    for (Path file : before.keySet()) {
      Files.copy(file, folders.resolve("copy").resolve(file.getFileName()));
    }
    Node original = start("foreign", foreign.address().port());
    awaitOneCluster(original);
    assertRefused(() -> start("copy", 0), "is a copy of the folder of the node that runs on");
  }

  private static void assertRefused(Supplier<Node> start, String words) {
    assertThatThrownBy(start::get).isInstanceOf(StartException.class).hasMessageContaining(words);
  }

  private Map<Path, String> contents(String folder) throws IOException {
    Map<Path, String> contents = new TreeMap<>();
    try (Stream<Path> files = Files.list(folders.resolve(folder))) {
      for (Path file : files.toList()) {
        contents.put(file, HexFormat.of().formatHex(Files.readAllBytes(file)));
      }
    }
    return contents;
  }
}
