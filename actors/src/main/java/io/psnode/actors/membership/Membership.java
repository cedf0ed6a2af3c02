package io.psnode.actors.membership;

import io.psnode.actors.downing.MemberView;
import io.psnode.actors.rpc.Envelope;
import io.psnode.actors.rpc.Inbox;
import io.psnode.actors.settings.ActorSystems;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.StartException;
import io.psnode.api.internal.HostPort;
import io.psnode.shards.state.ClusterState;
import io.psnode.transport.netty.RowListener;
import io.psnode.transport.netty.RowNetwork;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.pekko.actor.typed.ActorSystem;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * Keeps a node a member of its cluster for as long as it runs, on a thread of its own.
 *
 * <pre>
 * joining -> member    a member has let it in, or it has formed a Pekko cluster: {@link JoinRule}
 * member  -> joining   it was removed, or met a greater side: {@link MergeRule}. It starts a new
 *                      {@link ClusterSystem}, and the rest of the node goes on as it is
 * joining -> ended     only before it has ever been a member: it was refused, or its time ran out
 * member  -> ended     it is all of an empty cluster, and another one awaits it: {@link SupersededException}
 * any     -> ended     the node stops
 * </pre>
 */
public final class Membership {
  private static final Logger LOG = LoggerFactory.getLogger(Membership.class);

  private static final long JOIN_TICK_MILLIS = 25;

  private static final long REBIND_PAUSE_MILLIS = 1_000;

  /** The rest of the node. Its methods are thread-safe. */
  public interface Host {
    /** The newest state that the voter holds, committed or not. */
    ClusterState heldState();

    /** Makes this node the first voter of a new cluster. It may block. */
    void found(String clusterId);

    /** Whether the voter's state would outlive a crash. */
    boolean hasSavedAVote();

    /** The node is a member, and hears of no other member before this returns. It may block. */
    void joined(String clusterId);

    /** {@code inboxes} takes each member's control messages, by its lasting id. */
    void membersChanged(MemberView view, Map<Long, Inbox> inboxes);

    /** This node has called on another, which has that lasting id and advertises that address. */
    void answered(long node, String address);

    void receive(Envelope envelope);
  }

  /** The node will not become a member. */
  public static final class NotJoinedException extends RuntimeException {
    private final boolean wrongFolder;

    NotJoinedException(String message, boolean wrongFolder) {
      super(message);
      this.wrongFolder = wrongFolder;
    }

    /** Whether the node's data folder is at fault. */
    public boolean wrongFolder() {
      return wrongFolder;
    }
  }

  /**
   * The node formed a cluster only because the members of its real one were not running, as a sole
   * seed does that has lost its folder. Nothing was stored in the new one, so it should start again
   * as a new node, and join them.
   */
  public static final class SupersededException extends RuntimeException {
    SupersededException(String member) {
      super(
          "member "
              + member
              + " of another cluster calls on this node, whose own cluster is empty");
    }
  }

  private final NodeSettings settings;
  private final RowNetwork network;
  private final NodeHandshaker handshaker;
  private final int boundClusterPort;
  private final long boundMillis;
  private final SilentSides silentSides = new SilentSides();
  private final LastYield lastYield = new LastYield();
  private final Semaphore wake = new Semaphore(0);
  private final CompletableFuture<Void> joined = new CompletableFuture<>();
  private final CompletableFuture<Void> ended = new CompletableFuture<>();
  private volatile ClusterSystem current;
  private volatile Consumer<ActorSystem<?>> onRestart = system -> {};
  private volatile boolean closing;
  private volatile boolean sayFarewell;
  private boolean warnedOfStranger;

  /**
   * Binds the cluster port, and contacts nobody yet. The row port must have just been bound.
   *
   * @param clusterId null for a node that belongs to no cluster
   */
  public Membership(
      NodeSettings settings,
      RowNetwork network,
      HostPort address,
      long nodeId,
      @Nullable String clusterId) {
    this.settings = settings;
    this.network = network;
    this.boundMillis = nowMillis();
    ActorSystem<Void> system = ActorSystems.startClustered(settings, nodeId, settings.clusterPort);
    int port = system.address().getPort().orElseThrow();
    // A port that was picked freely is kept, so that a new incarnation displaces the old at once.
    this.boundClusterPort = settings.advertisedClusterPort == 0 ? port : settings.clusterPort;
    this.current = new ClusterSystem(system);
    this.handshaker =
        new NodeHandshaker(settings, nodeId, clusterId, address, new HostPort(settings.host, port));
  }

  static long nowMillis() {
    return System.nanoTime() / 1_000_000;
  }

  /** See {@link FolderCheck}. It blocks, and throws a {@link StartException} at a wrong folder. */
  public void checkFolder(ClusterState held, List<String> firstSeeds, RowListener listener) {
    if (handshaker.clusterId() != null) {
      SeedCaller caller = new SeedCaller(current, network, handshaker);
      new FolderCheck(settings, handshaker, caller, held, firstSeeds).run(listener);
    }
  }

  public void start(Host node) {
    Thread thread = new Thread(() -> run(node), "ps-node-membership");
    thread.setDaemon(true);
    thread.start();
  }

  public NodeHandshaker handshaker() {
    return handshaker;
  }

  /** The clustered actor system of the moment. */
  public ActorSystem<?> system() {
    return current.system();
  }

  /** For tests: {@code action} sees each later clustered system before that contacts anyone. */
  public void onRestart(Consumer<ActorSystem<?>> action) {
    onRestart = action;
  }

  /** Completes when the node first is a member. */
  public CompletableFuture<Void> joined() {
    return joined;
  }

  /** Completes once the cluster port is free, or fails with why the node cannot be a member. */
  public CompletableFuture<Void> ended() {
    return ended;
  }

  /** Ends the membership; with a {@code farewell} the others need not wait to miss this node. */
  public void close(boolean farewell) {
    sayFarewell = farewell;
    closing = true;
    wake.release();
  }

  /** For a membership that will never be started. */
  public void discard() {
    current.terminate();
  }

  private void run(Host node) {
    try {
      try {
        do {
          live(node);
        } while (restart());
      } finally {
        if (sayFarewell) {
          current.leave();
        }
        current.terminate();
      }
      ended.complete(null);
    } catch (RuntimeException | Error failure) {
      ended.completeExceptionally(failure);
    }
  }

  /** Returns when the current incarnation is of no more use, or the node stops. */
  private void live(Host node) {
    ClusterSystem system = current;
    system.serve(handshaker, node, wake::release);
    handshaker.seek(system.incarnation());
    SeedCaller caller = new SeedCaller(system, network, handshaker);
    Joiner joiner =
        new Joiner(
            settings,
            handshaker,
            caller,
            system,
            node,
            silentSides,
            lastYield,
            boundMillis,
            !joined.isDone());
    while (!system.view().isMember()) {
      if (closing || system.hasEnded() || joiner.isIgnored()) {
        return;
      }
      joiner.advance();
      pause(JOIN_TICK_MILLIS);
    }
    String clusterId = handshaker.becomeMember(system.view());
    system.joined(clusterId);
    node.joined(clusterId);
    LOG.info("{} cluster '{}' ({})", joiner.outcome(), settings.clusterName, clusterId);
    joined.complete(null);
    String why;
    try (AbsenteeCalls calls =
        new AbsenteeCalls(settings, handshaker, caller, system, node, silentSides)) {
      why = follow(system, clusterId, node, calls);
    }
    handshaker.seek(0);
    if (!closing) {
      LOG.info("Joining the cluster again, with all that this node holds: {}", why);
      node.membersChanged(MemberView.OUTSIDE, Map.of());
    }
  }

  /** Passes each change of the members on, and returns why this incarnation must end. */
  private String follow(ClusterSystem system, String clusterId, Host node, AbsenteeCalls calls) {
    MemberView told = MemberView.OUTSIDE;
    while (!closing) {
      MemberView view = system.view();
      if (system.hasEnded() || !view.isMember()) {
        return "it was removed";
      }
      if (!view.equals(told)) {
        told = view;
        handshaker.setView(view);
        node.membersChanged(view, system.inboxes(view, clusterId));
      }
      Optional<String> greater = calls.advance();
      if (greater.isPresent()) {
        lastYield.record(new Seed(HostPort.parse(greater.get()), false), nowMillis());
        return greater.get() + " is among members that go on without it";
      }
      heedStranger(node.heldState(), view);
      pause(AbsenteeCalls.TICK_MILLIS);
    }
    return "it is stopping";
  }

  private void heedStranger(ClusterState held, MemberView view) {
    String stranger = handshaker.stranger();
    // A port that was picked freely is no seed's, and any call on it is meant for its last owner.
    if (stranger == null || warnedOfStranger || settings.port == 0) {
      return;
    }
    if (view.members().size() == 1 && held.isUnused()) {
      throw new SupersededException(stranger);
    }
    warnedOfStranger = true;
    LOG.warn(
        "Member {} of another cluster of the same name calls on this node. If that cluster has the"
            + " model, stop this node, and start it on an empty --data-dir",
        stranger);
  }

  /** False if the node stops instead. */
  private boolean restart() {
    boolean warned = false;
    while (!closing) {
      current.terminate();
      try {
        ActorSystem<Void> system =
            ActorSystems.startClustered(settings, handshaker.id(), boundClusterPort);
        current = new ClusterSystem(system);
        onRestart.accept(system);
        return true;
      } catch (StartException taken) {
        handshaker.waitFor("its cluster port: " + taken.getMessage());
        LOG.atLevel(warned ? Level.DEBUG : Level.WARN)
            .log("Waiting for {}", handshaker.waitingFor());
        warned = true;
        pause(REBIND_PAUSE_MILLIS);
      }
    }
    return false;
  }

  private void pause(long millis) {
    try {
      if (wake.tryAcquire(millis, TimeUnit.MILLISECONDS)) {
        wake.drainPermits();
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException("the membership's thread was interrupted", e);
    }
  }
}
