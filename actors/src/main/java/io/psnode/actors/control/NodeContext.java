package io.psnode.actors.control;

import io.psnode.actors.peers.Handshaker;
import io.psnode.actors.rpc.ControlCommand;
import io.psnode.actors.rpc.ControlPlane;
import io.psnode.actors.rpc.RpcRouter;
import io.psnode.actors.session.NodeServices;
import io.psnode.actors.settings.RuntimeSettings;
import io.psnode.actors.shard.ShardActor;
import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.consensus.Coordinator.Decided;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.state.ClusterMembers;
import io.psnode.shards.state.ClusterState;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Function;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * What services such as checkpoints and status may use of a running node: its state, shards, RPCs
 * and coordinator. Thread-safe. Futures complete inside actors, so what is chained to them must not
 * block.
 */
public final class NodeContext {
  private final RuntimeSettings settings;
  private final Arena arena;
  private final NodeDisk disk;
  private final ControlPlane control;
  private final NodeServices services;
  private final ActorRef<ControlCommand> controlActor;
  private final Observations observations;

  public NodeContext(
      RuntimeSettings settings,
      Arena arena,
      NodeDisk disk,
      ControlPlane control,
      NodeServices services,
      ActorRef<ControlCommand> controlActor,
      Observations observations) {
    this.settings = settings;
    this.arena = arena;
    this.disk = disk;
    this.control = control;
    this.services = services;
    this.controlActor = controlActor;
    this.observations = observations;
  }

  public long nodeId() {
    return control.self();
  }

  public RuntimeSettings settings() {
    return settings;
  }

  public Handshaker handshaker() {
    return services.handshaker();
  }

  public NodeDisk disk() {
    return disk;
  }

  public Arena arena() {
    return arena;
  }

  /** For short work that must stay off the row threads. */
  public Executor executor() {
    return services.rpc().executor();
  }

  public RpcRouter rpc() {
    return services.rpc();
  }

  /** The newest committed state that this node knows. */
  public ClusterState state() {
    return services.view().state();
  }

  /** The newest state in this node's vote, which a restarted node has before it meets a quorum. */
  public ClusterState heldState() {
    return control.heldState();
  }

  /** Whether this node has answered a client's rows within the last few moments. */
  public boolean servingClients() {
    return services.traffic().busy();
  }

  public ClusterMembers members() {
    return control.members();
  }

  public Observations observations() {
    return observations;
  }

  /** The member that should be running the coordinator; 0 for none. */
  public long coordinator() {
    return control.coordinator();
  }

  /** Runs {@code work} inside the actor of this server's copy of a shard, between two requests. */
  public <T> CompletableFuture<T> onShard(int shard, Function<Shard, T> work) {
    if (services.shards().isEmpty()) {
      return CompletableFuture.failedFuture(ErrorCode.RETRY.refusal("a scheduler holds no shards"));
    }
    CompletableFuture<T> result = new CompletableFuture<>();
    services.shards().get(shard).tell(new ShardActor.Task<>(work, result));
    return result;
  }

  /** Commits a change. Fails with {@code retry} unless the coordinator runs on this node. */
  public <T> CompletableFuture<Decided<T>> decide(Function<ClusterState.Draft, T> change) {
    return onCoordinator(scope -> scope.coordinator().decide(change));
  }

  public <T> CompletableFuture<T> onCoordinator(
      Function<CoordinatorActor.Scope, CompletionStage<T>> job) {
    CompletableFuture<T> result = new CompletableFuture<>();
    controlActor.tell(new ControlActor.ForCoordinator(new CoordinatorActor.Work<>(job, result)));
    return result;
  }
}
