package io.psnode.actors.node;

import io.psnode.actors.membership.Joiner;
import io.psnode.actors.membership.NodeHandshaker;
import io.psnode.actors.membership.SeedCaller;
import io.psnode.actors.membership.SeedWatch;
import io.psnode.actors.node.Ending.Cause;
import io.psnode.actors.settings.ActorSystems;
import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.StartException;
import io.psnode.actors.settings.Tls;
import io.psnode.api.internal.HostPort;
import io.psnode.transport.netty.RowListener;
import io.psnode.transport.netty.RowNetwork;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One running server or scheduler: its ports, its actor system and its membership. Thread-safe. It
 * keeps nothing in static fields and never exits the JVM, so many can share one.
 */
public final class Node implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Node.class);

  private final NodeSettings settings;
  private final ActorSystem<Void> system;
  private final Cluster cluster;
  private final HostPort address;
  private final HostPort clusterAddress;
  private final NodeHandshaker handshaker;
  private final NodeRuntime runtime;
  private final SeedCaller caller;
  private final Shutdown shutdown;
  private final CompletableFuture<Void> joined = new CompletableFuture<>();

  private Node(
      NodeSettings settings, RowNetwork network, RowListener listener, ActorSystem<Void> system) {
    this.settings = settings;
    this.system = system;
    this.cluster = Cluster.get(system);
    int port = settings.advertisedPort == 0 ? listener.port() : settings.advertisedPort;
    this.address = new HostPort(settings.host, port);
    this.clusterAddress = new HostPort(settings.host, system.address().getPort().orElseThrow());
    this.handshaker =
        new NodeHandshaker(
            settings, cluster.selfUniqueAddress().longUid(), address, clusterAddress);
    this.runtime =
        NodeRuntime.start(
            system, settings.forRuntime(address), network, listener, handshaker, this::shardFailed);
    this.caller = new SeedCaller(system, network, handshaker);
    this.shutdown = new Shutdown(system, runtime, network, handshaker, settings.stopTimeout);
  }

  /**
   * Binds the row and cluster ports, and returns; joining goes on in the background.
   *
   * @throws StartException with nothing left running and no other node contacted
   */
  public static Node start(NodeSettings settings) {
    ListenAddress.check(settings);
    Tls tls = settings.tls;
    RowNetwork network =
        tls == null
            ? new RowNetwork(settings.networkThreads, null, null)
            : new RowNetwork(settings.networkThreads, tls.accepting(), tls.dialling());
    ActorSystem<Void> system = null;
    try {
      RowListener listener = bind(network, settings);
      long boundMillis = Joiner.nowMillis();
      system = ActorSystems.start(settings);
      Node node = new Node(settings, network, listener, system);
      node.startMembership(boundMillis);
      return node;
    } catch (RuntimeException e) {
      network.close();
      if (system != null) {
        system.terminate();
      }
      throw e;
    }
  }

  private static RowListener bind(RowNetwork network, NodeSettings settings) {
    try {
      return network.bind(ListenAddress.resolve(settings).getHostAddress(), settings.port);
    } catch (IOException e) {
      throw StartException.cannotListen("--port", settings.listenHost(), settings.port, e);
    }
  }

  private void startMembership(long boundMillis) {
    Thread thread = new Thread(() -> keepMembership(boundMillis), "ps-node-membership");
    thread.setDaemon(true);
    thread.start();
    shutdown.begun().thenRun(thread::interrupt);
    ended()
        .thenAccept(ending -> joined.completeExceptionally(new StartException(ending.message())));
  }

  private void keepMembership(long boundMillis) {
    try {
      Optional<String> failure =
          new Joiner(settings, handshaker, caller, cluster, runtime::bootstrap, boundMillis).join();
      if (failure.isPresent()) {
        shutdown.abort(new Ending(Cause.NOT_JOINED, failure.get()));
        return;
      }
      joined.complete(null);
      List<SeedWatch> watches =
          settings.seeds.stream()
              .filter(seed -> !seed.equals(new Seed(address, false)))
              .map(seed -> new SeedWatch(seed, caller, cluster))
              .toList();
      while (true) {
        watches.forEach(SeedWatch::round);
        Thread.sleep(SeedWatch.ROUND_MILLIS);
      }
    } catch (InterruptedException e) {
      LOG.debug("{} stops calling on its seeds", address);
    } catch (RuntimeException e) {
      if (!shutdown.begun().isDone()) {
        LOG.error("Membership of {} failed", address, e);
        shutdown.abort(new Ending(Cause.FAILED, Failures.describe(e)));
      }
    }
  }

  private void shardFailed(Error error) {
    LOG.error("A shard of {} failed; stopping, so that its other copies take over", address, error);
    shutdown.abort(new Ending(Cause.FAILED, "a shard failed with " + error));
  }

  /** Random for each run. */
  public long id() {
    return handshaker.self().id();
  }

  /** Where clients and peers find this node. */
  public HostPort address() {
    return address;
  }

  /** Where Artery finds this node. */
  public HostPort clusterAddress() {
    return clusterAddress;
  }

  public NodeRuntime runtime() {
    return runtime;
  }

  public ActorSystem<?> system() {
    return system;
  }

  /** Whether the cluster serves rows, and this node is in it and not on its way out. */
  public boolean ready() {
    return !shutdown.begun().isDone() && runtime.ready();
  }

  /**
   * Whether it is ready, and no member is unreachable. Until a lost member is removed, it counts
   * against a majority.
   */
  public boolean settled() {
    return ready() && cluster.state().getUnreachable().isEmpty();
  }

  /** Completes when the node is a member, and fails if it ends before that. */
  public CompletableFuture<Void> joined() {
    return joined.copy();
  }

  /** Completes when the node has released its ports and memory, for whatever reason. */
  public CompletableFuture<Ending> ended() {
    return shutdown.ended().copy();
  }

  /** Hands its shards over, or checkpoints them, and leaves the cluster. */
  public CompletableFuture<Ending> stop() {
    shutdown.stop();
    return ended();
  }

  /** Stops at once, with no hand-over or checkpoint, and without telling the cluster. */
  public CompletableFuture<Ending> abort() {
    shutdown.abort(new Ending(Cause.STOPPED, "stopped abruptly"));
    return ended();
  }

  /** Aborts, and waits for the end. */
  @Override
  public void close() {
    abort().join();
  }
}
