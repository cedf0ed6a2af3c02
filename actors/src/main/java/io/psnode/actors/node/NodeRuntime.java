package io.psnode.actors.node;

import io.psnode.actors.checkpoint.CheckpointService;
import io.psnode.actors.control.ClientMethods;
import io.psnode.actors.control.ControlActor;
import io.psnode.actors.control.NodeContext;
import io.psnode.actors.control.NodeDisk;
import io.psnode.actors.control.Observations;
import io.psnode.actors.control.RecoverMethods;
import io.psnode.actors.downing.MemberView;
import io.psnode.actors.membership.Membership;
import io.psnode.actors.peers.Handshaker;
import io.psnode.actors.peers.PeerLinks;
import io.psnode.actors.rpc.ControlCommand;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.actors.rpc.Envelope;
import io.psnode.actors.rpc.Inbox;
import io.psnode.actors.rpc.RpcRouter;
import io.psnode.actors.session.ClusterView;
import io.psnode.actors.session.NodeServices;
import io.psnode.actors.session.Session;
import io.psnode.actors.session.Traffic;
import io.psnode.actors.settings.RuntimeSettings;
import io.psnode.actors.shard.RowDispatcher;
import io.psnode.actors.shard.ShardActor;
import io.psnode.actors.shard.ShardWaker;
import io.psnode.actors.status.Inspections;
import io.psnode.actors.status.NodeStats;
import io.psnode.actors.status.StatusService;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.replica.ReplicaHost;
import io.psnode.shards.shard.Shard;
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
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.Props;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** Starts a node's actors and connects them. Joining and leaving the cluster are the caller's. */
public final class NodeRuntime implements Membership.Host, AutoCloseable {
  private static final long MIN_BUDGET_BYTES = 32 << 20;
  private static final long MAX_BUDGET_BYTES = 128 << 20;

  private final ActorSystem<?> system;
  private final NodeDisk disk;
  private final NodeInfo self;
  private final NodeServices services;
  private final ControlPlane control;
  private final ActorRef<ControlCommand> controlActor;
  private final NodeContext context;
  private final CheckpointService checkpoints;
  private final StatusService statuses;

  /**
   * Call it before the node joins. It begins a run of the data folder, and blocks meanwhile.
   *
   * @param abortNode gets an error that has left a shard's state unknown
   */
  public static NodeRuntime start(
      ActorSystem<?> system,
      NodeDisk disk,
      RuntimeSettings settings,
      RowNetwork network,
      RowListener listener,
      Handshaker handshaker,
      Consumer<Error> abortNode) {
    Props onRowThreads = RowDispatcher.install(system, network);
    NodeRuntime runtime =
        new NodeRuntime(system, disk, settings, network, handshaker, onRowThreads, abortNode);
    listener.start(
        system.systemActorOf(
                sessions(runtime.services, onRowThreads), "psnode-sessions", onRowThreads)
            ::tell);
    return runtime;
  }

  private NodeRuntime(
      ActorSystem<?> system,
      NodeDisk disk,
      RuntimeSettings settings,
      RowNetwork network,
      Handshaker handshaker,
      Props onRowThreads,
      Consumer<Error> abortNode) {
    this.system = system;
    this.disk = disk;
    Arena arena = new Arena(settings.memoryBytes());
    ShardWaker waker = new ShardWaker(network);
    CompletableFuture<ActorRef<ControlCommand>> voter = new CompletableFuture<>();
    NodeRun run =
        disk.start(
            settings.fsync(),
            afterFrame(network),
            arena::used,
            waker,
            () -> voter.thenAccept(actor -> actor.tell(ControlActor.Signal.VOTE_SAVED)));
    self = describe(disk, run, settings);
    control = new ControlPlane(self.id());
    control.setHeldState(disk.votes().initial().held());
    PeerLinks peers =
        new PeerLinks(
            self.id(),
            network,
            handshaker,
            node -> voter.thenAccept(actor -> actor.tell(new ControlActor.DialFailed(node))));
    // Direct memory is capped at the heap's limit unless the JVM is told otherwise.
    long heapBytes = Runtime.getRuntime().maxMemory();
    long budgetBytes = Math.max(MIN_BUDGET_BYTES, Math.min(MAX_BUDGET_BYTES, heapBytes / 8));
    CompletableFuture<Void> shardsStopped = new CompletableFuture<>();
    // Memory that a shard might still touch must not be unmapped.
    shardsStopped.thenRun(arena::close);
    ReplicaHost host = new ShardHost(control, peers, waker);
    int count = settings.server() ? settings.shards() : 0;
    List<Shard> shards =
        IntStream.range(0, count)
            .mapToObj(id -> new Shard(self, id, arena, disk.logOf(id), host))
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
    waker.start(shards, services.shards());
    Observations observations =
        new Observations(self.id(), System::currentTimeMillis, () -> System.nanoTime() / 1_000_000);
    controlActor =
        system.systemActorOf(
            ControlActor.create(self, control, services, disk, observations),
            "psnode-control",
            Props.empty());
    voter.complete(controlActor);
    context = new NodeContext(settings, arena, disk, control, services, controlActor, observations);
    new ClientMethods(context, services.view()).serve();
    RecoverMethods.serve(context);
    checkpoints = new CheckpointService(system, context, services.view());
    statuses = new StatusService(context, services.view(), services.traffic(), checkpoints);
    Inspections.serve(context, statuses, checkpoints);
  }

  /** Lets all the shards of a frame append before the log writes, so that they share one write. */
  private static Executor afterFrame(RowNetwork network) {
    return task -> {
      try {
        network.execute(task);
      } catch (RejectedExecutionException networkClosed) {
        task.run();
      }
    };
  }

  private static NodeInfo describe(NodeDisk disk, NodeRun run, RuntimeSettings settings) {
    Policy policy =
        new Policy(
            settings.shards(),
            settings.copies(),
            settings.minServers(),
            settings.defaultGroupSize(),
            settings.checkpointDir() != null,
            settings.rebuildAfter().toMillis());
    return new NodeInfo(
        disk.nodeId(),
        run,
        settings.address().toString(),
        settings.address().host(),
        settings.name(),
        settings.label(),
        settings.server(),
        disk.durable(),
        policy,
        false,
        "");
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

  @Override
  public ClusterState heldState() {
    return control.heldState();
  }

  @Override
  public void found(String clusterId) {
    disk.joined(clusterId);
    controlActor.tell(ControlActor.Signal.BOOTSTRAP);
  }

  @Override
  public boolean hasSavedAVote() {
    return !disk.durable() || disk.votes().saved() > 0;
  }

  @Override
  public void joined(String clusterId) {
    disk.joined(clusterId);
  }

  @Override
  public void membersChanged(MemberView view, Map<Long, Inbox> inboxes) {
    controlActor.tell(new ControlActor.MembersChanged(view, inboxes));
  }

  @Override
  public void answered(long node, String address) {
    context.observations().answered(heldState(), node, address);
  }

  @Override
  public void receive(Envelope envelope) {
    controlActor.tell(envelope);
  }

  /**
   * Hands this node's shards and vote to others; or, if no server stays, takes a last checkpoint.
   */
  public CompletionStage<Void> drain() {
    controlActor.tell(ControlActor.Signal.LEAVE);
    CompletableFuture<Void> done = new CompletableFuture<>();
    system.systemActorOf(
        DrainActor.create(self, context, checkpoints::beforeLastStop, done),
        "psnode-drain",
        Props.empty());
    return done;
  }

  /**
   * For a drain that is slow or stuck: takes a checkpoint, and returns its name, if this node holds
   * a shard that no remaining server has in sync. If no server remains, {@link #drain} takes the
   * checkpoint itself.
   */
  public CompletionStage<Optional<String>> saveStrandedShards() {
    ClusterState state = context.state();
    List<NodeInfo> staying =
        state.nodes().stream()
            .filter(node -> node.server() && !node.leaving() && !control.members().gone(node.id()))
            .toList();
    boolean stranded =
        state.placements().stream()
            .filter(placement -> placement.copyOn(context.nodeId()) != null)
            .anyMatch(
                placement ->
                    placement.inSync().stream()
                        .noneMatch(
                            copy -> staying.stream().anyMatch(node -> node.id() == copy.node())));
    return stranded && !staying.isEmpty()
        ? checkpoints.saveNow()
        : CompletableFuture.completedFuture(Optional.empty());
  }

  /** With the tables and groups of every namespace. */
  public CompletionStage<Status> status(boolean digest) {
    return statuses.status(null, digest);
  }

  /** This node's own figures, without asking any other. */
  public CompletionStage<NodeStats> stats() {
    return statuses.stats(false);
  }

  /** Whether this node serves clients, and is so far back from its start that the next may go. */
  public boolean ready() {
    return services.view().serving() && services.view().caughtUp();
  }

  public Traffic traffic() {
    return services.traffic();
  }

  public NodeContext context() {
    return context;
  }

  /** For tests: drops all that goes to a node on the row links, or all that comes from it. */
  public void cutRowLinks(long node, boolean outgoing, boolean incoming) {
    services.peers().cut(node, outgoing, incoming);
  }

  /** The actors stop with their system, and free the rows' memory as they do. */
  @Override
  public void close() {
    services.view().stopServing();
    checkpoints.close();
  }
}
