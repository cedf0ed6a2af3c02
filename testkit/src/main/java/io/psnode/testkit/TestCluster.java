package io.psnode.testkit;

import static java.util.stream.Collectors.joining;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.api.internal.Limits;
import io.psnode.client.ConnectOptions;
import io.psnode.client.PsClient;
import io.psnode.shards.storage.LocalLocation;
import io.psnode.transport.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Real nodes in this JVM, on free loopback ports, that a test can crash, cut off and heal.
 *
 * <pre>{@code
 * @RegisterExtension static TestCluster cluster = TestCluster.builder().servers(3).build();
 *
 * @Test
 * void survivesACrash() {
 *   try (PsClient ps = cluster.connect()) {
 *     SparseTable users = ps.table(TableSpec.sparse("users", 16));
 *     cluster.crash(cluster.nodes().get(1));
 *     users.push(ids, gradients);
 *   }
 * }
 * }</pre>
 *
 * <p>In a static field the cluster lives for the class, and in an instance field for one test.
 * Without JUnit, call {@link #start} and {@link #close}. Any thread may read the cluster and
 * connect to it; change it from one thread at a time. A wait that has not ended after two minutes
 * throws an {@link IllegalStateException} that says what is missing.
 */
public final class TestCluster
    implements AutoCloseable,
        BeforeAllCallback,
        AfterAllCallback,
        BeforeEachCallback,
        AfterEachCallback {
  private final int servers;
  private final int schedulers;
  private final NodeFactory factory;
  private final List<TestNode> nodes = new CopyOnWriteArrayList<>();
  private final NetworkPartitions partitions = new NetworkPartitions();
  private final LostNodes lost = new LostNodes(this::nodes);
  private @Nullable ExtensionContext owner;

  private TestCluster(int servers, int schedulers, NodeFactory factory) {
    this.servers = servers;
    this.schedulers = schedulers;
    this.factory = factory;
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Starts the nodes, unless that has been done, and waits until the cluster has settled. */
  public TestCluster start() {
    if (!nodes.isEmpty()) {
      return this;
    }
    try {
      awaitJoined(add(true));
      for (int i = 1; i < servers + schedulers; i++) {
        add(i < servers);
      }
      nodes.forEach(TestCluster::awaitJoined);
      awaitSettled();
      return this;
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  /** The running nodes' addresses, as {@link PsClient#connect(String)} takes them. */
  public String seeds() {
    return requireRunning().stream().map(TestNode::address).collect(joining(","));
  }

  /** A new client, for the caller to close. */
  public PsClient connect() {
    return PsClient.connect(seeds());
  }

  /** The same in a namespace, with which tests can share a cluster and still not meet. */
  public PsClient connect(String namespace) {
    return PsClient.connect(seeds(), ConnectOptions.defaults().namespace(namespace));
  }

  /** The running nodes, in the order that they were added. Servers are added first. */
  public List<TestNode> nodes() {
    return nodes.stream().filter(TestNode::isRunning).toList();
  }

  /** The node that the coordinator runs on. Waits while there is none. */
  public TestNode coordinator() {
    List<TestNode> found = new CopyOnWriteArrayList<>();
    Waits.until(
        "a coordinator",
        () -> {
          Status status = statusOrNull();
          nodes().stream()
              .filter(node -> status != null && node.address().equals(status.coordinator()))
              .forEach(found::add);
          return found.isEmpty() ? "no running node has taken over" : "";
        });
    return found.get(0);
  }

  /** Starts one more server, and returns once it is a member. Shards move to it afterwards. */
  public TestNode addServer() {
    requireRunning();
    return awaitJoined(add(true));
  }

  /**
   * Waits until the members are exactly the running nodes, the cluster is ready, every shard has
   * all its copies and none is moving. A node that a cut keeps out is not waited for.
   */
  public void awaitSettled() {
    Waits.until(
        "the cluster to settle", () -> SettledCheck.obstacle(statusOrNull(), expectedMembers()));
  }

  private List<TestNode> expectedMembers() {
    return nodes().stream()
        .filter(
            node ->
                !partitions.isCut(node.run())
                    || node.run().membership().handshaker().view().quorum())
        .toList();
  }

  /**
   * Ends a node as {@code kill -9} would: it tells no one, and only a data folder keeps its rows.
   */
  public void crash(TestNode node) {
    Node run = node.run();
    nodes.forEach(other -> NetworkPartitions.setControl(run, other.run(), true));
    Waits.get(node + " to crash", run.abort());
    if (!factory.givesFolders()) {
      lost.crashed(run.id());
    }
  }

  /**
   * Ends nodes as SIGTERM would, all at once, and returns when they have left. They hand their
   * shards over or, if no server remains, write a checkpoint where there is a folder for one.
   */
  public void stop(TestNode... stopping) {
    List<CompletableFuture<Ending>> endings =
        Arrays.stream(stopping).map(node -> node.run().stop()).toList();
    for (int i = 0; i < stopping.length; i++) {
      Ending ending = Waits.get(stopping[i] + " to stop", endings.get(i));
      if (ending.cause() != Ending.Cause.STOPPED) {
        throw new IllegalStateException(stopping[i] + ": " + ending.message());
      }
    }
  }

  /**
   * Starts a node again on its address, and returns once it is a member. One that is still running
   * crashes first. Without a data folder it is empty, and forms a new cluster if no other node
   * runs.
   */
  public void restart(TestNode node) {
    crash(node);
    lost.replaced(node.run().id());
    node.replaceRun(factory.startAgain(node, nodes.indexOf(node), nodes()));
    awaitJoined(node);
  }

  /** Crashes every running node, and then starts all nodes again, as {@link #restart} does. */
  public void restartAll() {
    List<TestNode> running = nodes();
    // None may outlive another for long enough to act on it.
    running.forEach(
        node ->
            running.forEach(other -> NetworkPartitions.setControl(node.run(), other.run(), true)));
    running.forEach(node -> node.run().abort());
    nodes.forEach(this::crash);
    nodes.forEach(this::restart);
  }

  /** Cuts a node off from all other nodes, on both planes. Clients still reach it. */
  public void cut(TestNode node) {
    nodes().stream().filter(other -> !other.equals(node)).forEach(other -> cut(node, other));
  }

  /** Breaks both planes between two nodes. */
  public void cut(TestNode a, TestNode b) {
    cutControl(a, b);
    cutRows(a, b);
  }

  /** Breaks replication between two nodes, which go on seeing each other as healthy. */
  public void cutRows(TestNode a, TestNode b) {
    partitions.cutRows(a.run(), b.run());
  }

  /** Like {@link #cutRows}, but drops only what {@code from} sends to {@code to}. */
  public void cutRowsOneWay(TestNode from, TestNode to) {
    partitions.cutRowsOneWay(from.run(), to.run());
  }

  /** Breaks heartbeats and coordination between two nodes, while rows still flow. */
  public void cutControl(TestNode a, TestNode b) {
    partitions.cutControl(a.run(), b.run());
  }

  /** Mends every cut. A node that was removed meanwhile joins again by itself. */
  public void heal() {
    partitions.heal();
  }

  /**
   * Ends all nodes abruptly and frees their ports and memory. {@link #start} begins afresh, or from
   * the data folders.
   */
  @Override
  public void close() {
    List<CompletableFuture<Ending>> endings =
        nodes.stream().map(node -> node.run().abort()).toList();
    nodes.clear();
    endings.forEach(ending -> Waits.get("a node to end", ending));
    partitions.heal();
  }

  @Override
  public void beforeAll(ExtensionContext context) {
    startFor(context);
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    startFor(context);
  }

  @Override
  public void afterEach(ExtensionContext context) {
    closeFor(context);
  }

  @Override
  public void afterAll(ExtensionContext context) {
    closeFor(context);
  }

  /** The outermost class or test owns the cluster, so nested classes share it. */
  private void startFor(ExtensionContext context) {
    if (owner == null) {
      owner = context;
      start();
    }
  }

  private void closeFor(ExtensionContext context) {
    if (context.equals(owner)) {
      owner = null;
      close();
    }
  }

  private TestNode add(boolean server) {
    TestNode node = new TestNode(server, factory.start(server, nodes.size(), nodes()));
    nodes.add(node);
    return node;
  }

  /** The settings of a node that would join the running ones. */
  NodeSettings settings(boolean server) {
    return factory.settings(server, nodes());
  }

  private static TestNode awaitJoined(TestNode node) {
    Waits.get(node + " to join", node.run().joined());
    return node;
  }

  private List<TestNode> requireRunning() {
    List<TestNode> running = nodes();
    if (running.isEmpty()) {
      throw new IllegalStateException(
          "no node is running; use @RegisterExtension, or call start() or restart()");
    }
    return running;
  }

  /** From the first node that is ready; null while no coordinator answers it. */
  @Nullable Status statusOrNull() {
    List<TestNode> running = requireRunning();
    Node node =
        running.stream()
            .map(TestNode::run)
            .filter(Node::ready)
            .findFirst()
            .orElse(running.get(0).run());
    return Waits.get("a status", node.runtime().status(false).exceptionally(failure -> null));
  }

  /** Describes a cluster: one server unless told otherwise. */
  public static final class Builder {
    private int servers = 1;
    private int schedulers;
    private boolean brisk = true;
    private @Nullable Path dataDir;
    private Config pekko = ConfigFactory.empty();
    private Consumer<NodeSettings> configure =
        settings -> {
          settings.shards = 8;
          settings.memoryBytes = 256L << 20;
        };

    private Builder() {}

    /** Shards are first placed when this many servers are up, after a cold restart too. */
    public Builder servers(int count) {
      Limits.checkRange("servers", count, 1, 100);
      servers = count;
      return this;
    }

    /** Nodes that hold no rows, but count towards a majority. None unless set. */
    public Builder schedulers(int count) {
      Limits.checkRange("schedulers", count, 0, 100);
      schedulers = count;
      return this;
    }

    /** 2 unless set. */
    public Builder copies(int count) {
      Limits.checkRange("copies", count, 1, Limits.MAX_COPIES);
      return configure(settings -> settings.copies = count);
    }

    /** 8 unless set. */
    public Builder shards(int count) {
      Limits.checkRange("shards", count, 1, Limits.MAX_SHARDS);
      return configure(settings -> settings.shards = count);
    }

    /** Each server's budget, 256 MiB unless set. Memory is taken only as rows need it. */
    public Builder memory(long bytes) {
      Limits.checkRange("memory", bytes, 1, Long.MAX_VALUE);
      return configure(settings -> settings.memoryBytes = bytes);
    }

    /** Gives each node a data folder inside this one. Unless set, nodes keep nothing on disk. */
    public Builder dataDir(Path parent) {
      dataDir = parent;
      return this;
    }

    /** How long the copies in an absent server's data folder are awaited. 60 s unless set. */
    public Builder rebuildAfter(Duration wait) {
      return configure(settings -> settings.rebuildAfter = wait);
    }

    public Builder checkpointDir(Path folder) {
      return configure(
          settings -> settings.checkpointDir = new LocalLocation(folder.toAbsolutePath()));
    }

    /** None by the clock unless set. */
    public Builder checkpointInterval(Duration interval) {
      return configure(settings -> settings.checkpointInterval = interval);
    }

    /** 3 unless set. */
    public Builder checkpointKeep(int count) {
      Limits.checkRange("checkpointKeep", count, 1, Integer.MAX_VALUE);
      return configure(settings -> settings.checkpointKeep = count);
    }

    /** False gives production's timings, under which a failover takes some seconds longer. */
    public Builder briskFailureDetection(boolean on) {
      brisk = on;
      return this;
    }

    /** Pekko's own settings, in HOCON, for every node. */
    public Builder pekko(String hocon) {
      pekko = ConfigFactory.parseString(hocon).withFallback(pekko);
      return this;
    }

    Builder configure(Consumer<NodeSettings> more) {
      configure = configure.andThen(more);
      return this;
    }

    /** A cluster that has not been started. */
    public TestCluster build() {
      Config timings =
          brisk
              ? ConfigFactory.parseResources(TestCluster.class, "/psnode-brisk.conf")
              : ConfigFactory.empty();
      Config all =
          ConfigFactory.parseString("pekko.remote.artery.advanced.test-mode = on")
              .withFallback(pekko)
              .withFallback(timings);
      return new TestCluster(
          servers,
          schedulers,
          new NodeFactory(servers, dataDir, configure.andThen(settings -> settings.pekko = all)));
    }
  }
}
