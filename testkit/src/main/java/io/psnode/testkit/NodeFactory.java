package io.psnode.testkit;

import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Starts the nodes of one {@link TestCluster}, each with the running ones as its seeds. */
final class NodeFactory {
  private final int minServers;
  private final @Nullable Path dataDir;
  private final Consumer<NodeSettings> configure;

  /** Unique, so that no node joins another test's cluster through a port that was reused. */
  private final String clusterName = "test-" + UUID.randomUUID();

  NodeFactory(int minServers, @Nullable Path dataDir, Consumer<NodeSettings> configure) {
    this.minServers = minServers;
    this.dataDir = dataDir;
    this.configure = configure;
  }

  boolean givesFolders() {
    return dataDir != null;
  }

  /** {@code index} names its folder. */
  Node start(boolean server, int index, List<TestNode> running) {
    return start(settings(server, running), index);
  }

  Node startAgain(TestNode node, int index, List<TestNode> running) {
    NodeSettings settings = settings(node.isServer(), running);
    settings.port = node.run().address().port();
    settings.clusterPort = node.run().clusterAddress().port();
    return start(settings, index);
  }

  private Node start(NodeSettings settings, int index) {
    settings.dataDir = dataDir == null ? null : dataDir.resolve("node-" + index);
    return Node.start(settings);
  }

  NodeSettings settings(boolean server, List<TestNode> running) {
    NodeSettings settings = new NodeSettings();
    settings.server = server;
    settings.clusterName = clusterName;
    settings.seeds = running.stream().map(node -> new Seed(node.run().address(), false)).toList();
    settings.minServers = minServers;
    settings.networkThreads = 1;
    configure.accept(settings);
    return settings;
  }
}
