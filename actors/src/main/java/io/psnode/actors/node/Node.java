package io.psnode.actors.node;

import io.psnode.actors.control.NodeDisk;
import io.psnode.actors.membership.Membership;
import io.psnode.actors.membership.NodeHandshaker;
import io.psnode.actors.node.Ending.Cause;
import io.psnode.actors.settings.ActorSystems;
import io.psnode.actors.settings.CredentialUpkeep;
import io.psnode.actors.settings.Failures;
import io.psnode.actors.settings.ListenAddress;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.StartException;
import io.psnode.actors.settings.Tls;
import io.psnode.actors.settings.UnsafeAccess;
import io.psnode.api.internal.HostPort;
import io.psnode.shards.folder.FolderException;
import io.psnode.transport.netty.RowListener;
import io.psnode.transport.netty.RowNetwork;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.actor.typed.ActorSystem;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One running server or scheduler: its ports, its actors and its membership. Thread-safe. It keeps
 * nothing in static fields and never exits the JVM, so many can share one.
 */
public final class Node implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Node.class);

  private final Membership membership;
  private final NodeRuntime runtime;
  private final Shutdown shutdown;
  private final CompletableFuture<Void> joined = new CompletableFuture<>();

  private Node(
      NodeSettings settings,
      RowNetwork network,
      RowListener listener,
      ActorSystem<Void> system,
      Membership membership,
      NodeDisk disk) {
    this.membership = membership;
    NodeHandshaker handshaker = membership.handshaker();
    this.runtime =
        NodeRuntime.start(
            system,
            disk,
            settings.forRuntime(handshaker.address()),
            network,
            listener,
            handshaker,
            this::shardFailed);
    this.shutdown = new Shutdown(system, runtime, network, membership, settings.stopTimeout);
  }

  /**
   * Opens the data folder, binds the row and cluster ports, and returns; joining goes on in the
   * background.
   *
   * @throws StartException with nothing left running and no cluster joined
   */
  public static Node start(NodeSettings settings) {
    UnsafeAccess.require();
    ListenAddress.check(settings);
    try {
      return start(settings, NodeDisk.open(settings));
    } catch (FolderException unusable) {
      throw new StartException(String.valueOf(unusable.getMessage()), unusable);
    }
  }

  /** Starts a node that was {@link Cause#SUPERSEDED} as a new one, on the same folder. */
  public static Node startAnew(NodeSettings settings) {
    try {
      NodeDisk.open(settings).forgetUnusedCluster();
    } catch (FolderException unusable) {
      throw new StartException(String.valueOf(unusable.getMessage()), unusable);
    }
    return start(settings);
  }

  private static Node start(NodeSettings settings, NodeDisk disk) {
    Tls tls = settings.tls;
    RowNetwork network =
        tls == null
            ? new RowNetwork(settings.networkThreads, null, null, settings.insecure)
            : new RowNetwork(settings.networkThreads, tls::accepting, tls::dialling);
    CredentialUpkeep credentials = new CredentialUpkeep(settings, network);
    Membership membership = null;
    ActorSystem<Void> system = null;
    try {
      RowListener listener = bind(network, settings);
      credentials.start(listener.port());
      int port = settings.advertisedPort == 0 ? listener.port() : settings.advertisedPort;
      HostPort address = new HostPort(settings.host, port);
      membership = new Membership(settings, network, address, disk.nodeId(), disk.clusterId());
      membership.checkFolder(disk.votes().initial().held(), disk.firstSeeds(), listener);
      system = ActorSystems.startLocal(settings);
      Node node = new Node(settings, network, listener, system, membership, disk);
      node.ended().thenRun(credentials::close);
      node.startMembership();
      return node;
    } catch (RuntimeException e) {
      credentials.close();
      network.close();
      if (membership != null) {
        membership.discard();
      }
      if (system != null) {
        system.terminate();
      }
      disk.abandon();
      throw e;
    }
  }

  private static RowListener bind(RowNetwork network, NodeSettings settings) {
    try {
      return network.bind(
          ListenAddress.resolve(settings).getHostAddress(), settings.port, settings.checksUser());
    } catch (IOException e) {
      throw StartException.cannotListen("--port", settings.listenHost(), settings.port, e);
    }
  }

  private void startMembership() {
    membership.joined().thenRun(() -> joined.complete(null));
    membership.ended().whenComplete((done, failure) -> membershipEnded(failure));
    ended()
        .thenAccept(ending -> joined.completeExceptionally(new StartException(ending.message())));
    membership.start(runtime);
  }

  private void membershipEnded(@Nullable Throwable failure) {
    if (failure instanceof Membership.NotJoinedException refusal) {
      Cause cause = refusal.wrongFolder() ? Cause.WRONG_FOLDER : Cause.NOT_JOINED;
      shutdown.end(new Ending(cause, String.valueOf(refusal.getMessage())));
    } else if (failure instanceof Membership.SupersededException superseded) {
      shutdown.end(new Ending(Cause.SUPERSEDED, String.valueOf(superseded.getMessage())));
    } else if (failure != null && !shutdown.begun().isDone()) {
      LOG.error("Membership of {} failed", address(), failure);
      shutdown.abort(new Ending(Cause.FAILED, Failures.describe(failure)));
    }
  }

  private void shardFailed(Error error) {
    LOG.error(
        "A shard of {} failed; stopping, so that its other copies take over", address(), error);
    shutdown.abort(new Ending(Cause.FAILED, "a shard failed with " + error));
  }

  /** Lasts as long as its data folder, or without one as long as it runs. */
  public long id() {
    return membership.handshaker().id();
  }

  /** Where clients and peers find this node. */
  public HostPort address() {
    return membership.handshaker().address();
  }

  /** Where Artery finds this node. */
  public HostPort clusterAddress() {
    return membership.handshaker().clusterAddress();
  }

  public NodeRuntime runtime() {
    return runtime;
  }

  public Membership membership() {
    return membership;
  }

  /** Whether the cluster serves rows, and this node is in it and not on its way out. */
  public boolean ready() {
    return !shutdown.begun().isDone() && runtime.ready();
  }

  /** Whether it is ready, and every member is up and reachable. */
  public boolean settled() {
    return ready()
        && membership.handshaker().view().members().stream()
            .allMatch(member -> member.up() && !member.unreachable());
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
