package io.psnode.serving;

import io.netty.util.concurrent.DefaultThreadFactory;
import io.psnode.actors.session.Traffic;
import io.psnode.actors.settings.CredentialUpkeep;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.StartException;
import io.psnode.actors.settings.Tls;
import io.psnode.actors.settings.UnsafeAccess;
import io.psnode.api.internal.HostPort;
import io.psnode.serving.model.ServedModel;
import io.psnode.serving.source.ClusterFollower;
import io.psnode.serving.source.ModelSource;
import io.psnode.serving.source.SavedSource;
import io.psnode.serving.table.NearestSearch;
import io.psnode.serving.wire.ReplicaMethods;
import io.psnode.serving.wire.ReplicaSession;
import io.psnode.shards.memory.Arena;
import io.psnode.transport.ServingCalls;
import io.psnode.transport.Status;
import io.psnode.transport.netty.ByteBudget;
import io.psnode.transport.netty.RowListener;
import io.psnode.transport.netty.RowNetwork;
import java.io.IOException;
import java.security.SecureRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;

/** A running replica: its row port, its source of rows, and its reports to the cluster. */
public final class ReplicaNode implements AutoCloseable {
  private static final int REQUEST_BYTES = 64 << 20;
  private static final int REPLY_BYTES = 256 << 20;

  private final RowNetwork network;
  private final HostPort address;
  private final ServedModel model;
  private final NearestSearch search;
  private final ModelSource source;
  private final ReplicaStatus status;
  private final CredentialUpkeep credentials;
  private final Traffic traffic = new Traffic();
  private final long run = new SecureRandom().nextLong();
  private final AtomicLong reports = new AtomicLong();
  private final AtomicBoolean closed = new AtomicBoolean();
  private final CompletableFuture<Void> ended = new CompletableFuture<>();

  /** One runs the source. Reports have the other, so that they go on while the source is stuck. */
  private final ScheduledExecutorService threads =
      Executors.newScheduledThreadPool(2, new DefaultThreadFactory("ps-node-replica", true));

  private ReplicaNode(NodeSettings node, ReplicaSettings replica, RowNetwork network, int port) {
    Arena arena = new Arena(node.memoryBytes);
    this.network = network;
    this.address = new HostPort(node.host, node.advertisedPort == 0 ? port : node.advertisedPort);
    this.model = new ServedModel(replica.namespace());
    this.source = sourceOf(node, replica, model, arena);
    this.search = new NearestSearch(Runtime.getRuntime().availableProcessors());
    this.status = new ReplicaStatus(node, replica, address, model, arena);
    this.credentials = new CredentialUpkeep(node, network);
  }

  private static ModelSource sourceOf(
      NodeSettings node, ReplicaSettings replica, ServedModel model, Arena arena) {
    if (replica.from() instanceof ReplicaSettings.Files files) {
      return new SavedSource(files.open(), replica.tables(), replica.type(), model, arena);
    }
    var cluster = ((ReplicaSettings.Cluster) replica.from()).client();
    return new ClusterFollower(
        new ClusterFollower.Plan(cluster, replica.tables(), replica.type(), node.joinTimeout),
        model,
        arena);
  }

  /** Returns once it listens. Throws {@link StartException} if it cannot. */
  public static ReplicaNode start(NodeSettings node, ReplicaSettings replica) {
    UnsafeAccess.require();
    ListenAddress.check(node);
    Tls tls = node.tls;
    RowNetwork network =
        new RowNetwork(node.networkThreads, tls == null ? null : tls::accepting, null);
    try {
      RowListener listener = network.bind(node.listenHost(), node.port, node.checksUser());
      ReplicaNode started = new ReplicaNode(node, replica, network, listener.port());
      started.serve(node, listener);
      return started;
    } catch (IOException e) {
      network.close();
      throw StartException.cannotListen("--port", node.listenHost(), node.port, e);
    } catch (RuntimeException e) {
      network.close();
      throw e;
    }
  }

  private void serve(NodeSettings node, RowListener listener) {
    credentials.start(listener.port());
    var shared =
        new ReplicaSession.Shared(
            new ReplicaMethods(node, address, model, search, this::status),
            network,
            traffic,
            new ByteBudget(REQUEST_BYTES),
            new ByteBudget(REPLY_BYTES));
    listener.start(socket -> ReplicaSession.open(socket, shared));
    threads.execute(this::runSource);
    threads.scheduleWithFixedDelay(() -> report(false), 0, 1, TimeUnit.SECONDS);
  }

  private void runSource() {
    try {
      source.run();
    } catch (InterruptedException closing) {
      Thread.currentThread().interrupt();
    } catch (RuntimeException | Error failure) {
      if (!closed.get()) {
        ended.completeExceptionally(failure);
      }
    }
  }

  private void report(boolean stopped) {
    source.report(new ServingCalls.Report(run, reports.incrementAndGet(), status.own(), stopped));
  }

  public HostPort address() {
    return address;
  }

  public ServedModel model() {
    return model;
  }

  public NearestSearch search() {
    return search;
  }

  public Traffic traffic() {
    return traffic;
  }

  public Status status() {
    return status.whole();
  }

  /** Completes once it is closed, or fails with the reason why it can never be ready. */
  public CompletableFuture<Void> ended() {
    return ended;
  }

  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      network.close();
      search.close();
      credentials.close();
      report(true);
      source.close();
      threads.shutdownNow();
      try {
        if (threads.awaitTermination(2, TimeUnit.SECONDS)) {
          model.clear();
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
      ended.complete(null);
    }
  }
}
