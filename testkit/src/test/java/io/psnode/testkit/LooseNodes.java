package io.psnode.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.typesafe.config.ConfigFactory;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.Status;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Nodes that a test starts one by one, with seeds and in an order of its own choosing. */
final class LooseNodes implements AfterEachCallback {
  /** Below the range that the system hands out, so nothing takes a port before its node does. */
  private static final AtomicInteger NEXT_PORT =
      new AtomicInteger(
          22_000
              + 4_000 * (Integer.getInteger("test.fork", 0) % 2)
              + ThreadLocalRandom.current().nextInt(3_000));

  private final String clusterName = "loose-" + UUID.randomUUID();
  private final List<Node> started = new ArrayList<>();

  static int freePort() {
    int port = NEXT_PORT.getAndIncrement();
    try (ServerSocket probe = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
      return probe.getLocalPort();
    } catch (IOException taken) {
      return freePort();
    }
  }

  static List<Seed> seeds(int... ports) {
    return Arrays.stream(ports)
        .mapToObj(port -> new Seed(new HostPort("127.0.0.1", port), false))
        .toList();
  }

  Node start(Consumer<NodeSettings> configure) {
    return keep(Node.start(settings(configure)));
  }

  NodeSettings settings(Consumer<NodeSettings> configure) {
    NodeSettings settings = new NodeSettings();
    settings.clusterName = clusterName;
    settings.shards = 4;
    settings.pekko =
        ConfigFactory.parseString("pekko.remote.artery.advanced.test-mode = on")
            .withFallback(ConfigFactory.parseResources("psnode-brisk.conf"));
    configure.accept(settings);
    return settings;
  }

  /** The node is ended with the test. */
  Node keep(Node node) {
    started.add(node);
    return node;
  }

  Node start(int port, int... seedPorts) {
    return start(
        settings -> {
          settings.port = port;
          settings.seeds = seeds(seedPorts);
        });
  }

  void crash(Node node) {
    started.forEach(other -> NetworkPartitions.setControl(node, other, true));
    node.close();
  }

  static Status status(Node node) {
    return Waits.get("a status", node.runtime().status(false));
  }

  static void eventually(ThrowingRunnable assertion) {
    await().atMost(Duration.ofMinutes(2)).ignoreExceptions().untilAsserted(assertion);
  }

  static void awaitWaitingFor(Node node, String... words) {
    eventually(() -> assertThat(status(node).waitingFor()).contains(words));
    assertThat(node.ready()).isFalse();
    assertThat(node.joined()).isNotDone();
  }

  /** Waits until each of the nodes is ready and sees exactly these as the servers. */
  static void awaitOneCluster(Node... nodes) {
    List<String> addresses = Arrays.stream(nodes).map(node -> node.address().toString()).toList();
    for (Node node : nodes) {
      Waits.get(node.address() + " to join", node.joined());
      eventually(
          () -> {
            assertThat(node.ready()).isTrue();
            assertThat(status(node).servers())
                .allMatch(server -> server.state().equals("up"))
                .extracting(Status.Member::address)
                .containsExactlyInAnyOrderElementsOf(addresses);
          });
    }
  }

  @Override
  public void afterEach(ExtensionContext context) {
    started.forEach(Node::abort);
    started.forEach(Node::close);
  }
}
