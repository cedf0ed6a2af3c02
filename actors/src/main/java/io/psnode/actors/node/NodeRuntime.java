package io.psnode.actors.node;

import io.psnode.actors.checkpoint.CheckpointService;
import io.psnode.actors.control.ClientMethods;
import io.psnode.actors.control.ControlActor;
import io.psnode.actors.control.CoordinatorActor;
import io.psnode.actors.control.NodeContext;
import io.psnode.actors.peers.Handshaker;
import io.psnode.actors.peers.PeerLinks;
import io.psnode.actors.rpc.ControlCommand;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.actors.rpc.RpcRouter;
import io.psnode.actors.session.ClusterView;
import io.psnode.actors.session.NodeServices;
import io.psnode.actors.session.Session;
import io.psnode.actors.session.Traffic;
import io.psnode.actors.settings.RuntimeSettings;
import io.psnode.actors.shard.RowDispatcher;
import io.psnode.actors.shard.ShardActor;
import io.psnode.actors.status.NodeStats;
import io.psnode.actors.status.StatusService;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.log.CopyLog;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import io.psnode.transport.Status;
import io.psnode.transport.netty.AcceptedSocket;
import io.psnode.transport.netty.ByteBudget;
import io.psnode.transport.netty.RowListener;
import io.psnode.transport.netty.RowNetwork;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.Props;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.ClusterSingleton;
import org.apache.pekko.cluster.typed.SingletonActor;

/** Starts a node's actors and connects them. Joining and leaving the cluster are the caller's. */
public final class NodeRuntime implements AutoCloseable {
  private static final long MIN_BUDGET_BYTES = 32 << 20;
  private static final long MAX_BUDGET_BYTES = 128 << 20;

  private final NodeServices services;
  private final ActorRef<ControlCommand> controlActor;
  private final NodeContext context;
  private final CheckpointService checkpoints;
  private final StatusService statuses;

  /**
   * Call it before the node joins.
   *
   * @param abortNode gets an error that has left a shard's state unknown
   */
  public static NodeRuntime start(
      ActorSystem<?> system,
      RuntimeSettings settings,
      RowNetwork network,
      RowListener listener,
      Handshaker handshaker,
      Consumer<Error> abortNode) {
    Props onRowThreads = RowDispatcher.install(system, network);
    NodeRuntime runtime =
        new NodeRuntime(system, settings, network, handshaker, onRowThreads, abortNode);
    listener.start(
        system.systemActorOf(
                sessions(runtime.services, onRowThreads), "psnode-sessions", onRowThreads)
            ::tell);
    return runtime;
  }

  private NodeRuntime(
      ActorSystem<?> system,
      RuntimeSettings settings,
      RowNetwork network,
      Handshaker handshaker,
      Props onRowThreads,
      Consumer<Error> abortNode) {
    NodeInfo self = describe(Cluster.get(system).selfMember().uniqueAddress().longUid(), settings);
    ControlPlane control = new ControlPlane(self.id());
    PeerLinks peers = new PeerLinks(self.id(), network, handshaker);
    Arena arena = new Arena(settings.memoryBytes());
    // Direct memory is capped at the heap's limit unless the JVM is told otherwise.
    long heapBytes = Runtime.getRuntime().maxMemory();
    long budgetBytes = Math.max(MIN_BUDGET_BYTES, Math.min(MAX_BUDGET_BYTES, heapBytes / 8));
    CompletableFuture<Void> shardsStopped = new CompletableFuture<>();
    // Memory that a shard might still touch must not be unmapped.
    shardsStopped.thenRun(arena::close);
    ReplicaHost host = hostOf(control, peers);
    int count = settings.server() ? settings.shards() : 0;
    List<Shard> shards =
        IntStream.range(0, count)
            .mapToObj(id -> new Shard(self, id, arena, CopyLog.EPHEMERAL, host))
            .toList();
    services =
        new NodeServices(
            network,
            handshaker,
            new ClusterView(handshaker, CheckpointService::awaitedRestore),
            new RpcRouter(control, system.executionContext()),
            peers,
            spawnShards(system, shards, onRowThreads, shardsStopped, abortNode),
            shardsStopped,
            new Traffic(),
            new ByteBudget(budgetBytes),
            new ByteBudget(budgetBytes),
            new ByteBudget(heapBytes / 2));
    AtomicReference<ClusterMembers> members = new AtomicReference<>(ClusterMembers.NONE);
    controlActor =
        system.systemActorOf(
            ControlActor.create(self, control, services, members::set),
            ControlPlane.ACTOR_NAME,
            Props.empty());
    context = new NodeContext(settings, arena, control, services, controlActor, members::get);
    new ClientMethods(context, services.view()).serve();
    checkpoints = new CheckpointService(system, context, services.view());
    statuses =
        new StatusService(
            context, Cluster.get(system), services.view(), services.traffic(), checkpoints);
    ClusterSingleton.get(system)
        .init(
            SingletonActor.of(
                CoordinatorActor.create(control, controlActor), "psnode-coordinator"));
  }

  private static NodeInfo describe(long id, RuntimeSettings settings) {
    Policy policy =
        new Policy(
            settings.shards(),
            settings.copies(),
            settings.minServers(),
            settings.defaultGroupSize(),
            settings.checkpointDir() != null,
            0);
    return new NodeInfo(
        id,
        NodeRun.ONLY,
        settings.address().toString(),
        settings.address().host(),
        settings.name(),
        settings.label(),
        settings.server(),
        false,
        policy,
        false,
        "");
  }

  private static ReplicaHost hostOf(ControlPlane control, PeerLinks peers) {
    return new ReplicaHost() {
      @Override
      public void send(long node, ReplicaMessage message) {
        peers.send(node, message);
      }

      @Override
      public void report(CopyReport report) {
        control.send(control.coordinator(), new ControlMessage.Report(report));
      }
    };
  }

  private static List<ActorRef<ShardActor.Command>> spawnShards(
      ActorSystem<?> system,
      List<Shard> shards,
      Props props,
      CompletableFuture<Void> allStopped,
      Consumer<Error> abortNode) {
    AtomicInteger running = new AtomicInteger(shards.size());
    Runnable stopped =
        () -> {
          if (running.decrementAndGet() == 0) {
            allStopped.complete(null);
          }
        };
    List<ActorRef<ShardActor.Command>> actors = new ArrayList<>();
    for (int id = 0; id < shards.size(); id++) {
      Behavior<ShardActor.Command> actor = ShardActor.create(shards.get(id), stopped, abortNode);
      actors.add(system.systemActorOf(actor, "psnode-shard-" + id, props));
    }
    return List.copyOf(actors);
  }

  private static Behavior<AcceptedSocket> sessions(NodeServices services, Props props) {
    return Behaviors.receive(
        (parent, socket) -> {
          parent.spawnAnonymous(Session.create(socket, services), props);
          return Behaviors.same();
        });
  }

  /**
   * Makes this node the first voter. Call it on the one node that forms the cluster, before it
   * does.
   */
  public void bootstrap() {
    controlActor.tell(ControlActor.Signal.BOOTSTRAP);
  }

  /**
   * Hands this node's shards and vote to others; or, if no server stays, takes a last checkpoint.
   */
  public CompletionStage<Void> drain() {
    controlActor.tell(ControlActor.Signal.LEAVE);
    if (context.state().version() == 0) {
      return CompletableFuture.completedFuture(null);
    }
    return when(state -> isLeaving(state) && (!holdsCopies(state) || !anyStaying(state, true)))
        .thenCompose(
            state ->
                holdsCopies(state)
                    ? checkpoints.beforeLastStop()
                    : CompletableFuture.completedFuture(null))
        .thenCompose(
            saved ->
                when(
                    state ->
                        !state.voters().contains(context.nodeId()) || !anyStaying(state, false)))
        .thenAccept(state -> {});
  }

  /**
   * For a drain that is slow or stuck: takes a checkpoint, and returns its name, if this node holds
   * a shard that no remaining server has in sync. If no server remains, {@link #drain} takes the
   * checkpoint itself.
   */
  public CompletionStage<Optional<String>> saveStrandedShards() {
    ClusterState state = context.state();
    List<Long> staying =
        state.nodes().stream().filter(node -> !node.leaving()).map(NodeInfo::id).toList();
    boolean stranded =
        state.placements().stream()
            .filter(placement -> placement.copyOn(context.nodeId()) != null)
            .anyMatch(
                placement ->
                    placement.inSync().stream().noneMatch(copy -> staying.contains(copy.node())));
    return stranded && anyStaying(state, true)
        ? checkpoints.saveNow()
        : CompletableFuture.completedFuture(Optional.empty());
  }

  private boolean isLeaving(ClusterState state) {
    NodeInfo self = state.node(context.nodeId());
    return self == null || self.leaving();
  }

  private boolean holdsCopies(ClusterState state) {
    return state.placements().stream()
        .anyMatch(placement -> placement.copyOn(context.nodeId()) != null);
  }

  private static boolean anyStaying(ClusterState state, boolean serversOnly) {
    return state.nodes().stream()
        .anyMatch(node -> !node.leaving() && (node.server() || !serversOnly));
  }

  private CompletableFuture<ClusterState> when(Predicate<ClusterState> condition) {
    ClusterState state = context.state();
    if (condition.test(state)) {
      return CompletableFuture.completedFuture(state);
    }
    CompletableFuture<Boolean> changed = new CompletableFuture<>();
    if (services.view().knowsOrWait(state.version() + 1, () -> changed.complete(true))) {
      changed.complete(true);
    }
    return changed.thenComposeAsync(newer -> when(condition), context.executor());
  }

  /** For a node that has been downed. */
  public void stopServing() {
    services.view().stopServing();
  }

  public CompletionStage<Status> status(boolean digest) {
    return statuses.status(digest);
  }

  /** This node's own figures, without asking any other. */
  public CompletionStage<NodeStats> stats() {
    return NodeStats.collect(context, services.traffic(), false);
  }

  /** Whether this node is in a cluster that serves clients. */
  public boolean ready() {
    return services.view().serving() && context.state().node(context.nodeId()) != null;
  }

  public Traffic traffic() {
    return services.traffic();
  }

  public NodeContext context() {
    return context;
  }

  /** For tests: drops all replication to and from a node. */
  public void cutRowLinks(long node, boolean cut) {
    services.peers().cut(node, cut);
  }

  /** The actors stop with their system, and free the rows' memory as they do. */
  @Override
  public void close() {
    services.view().stopServing();
    checkpoints.close();
  }
}
