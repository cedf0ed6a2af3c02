package io.psnode.actors.runtime;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.cluster.ClusterState;
import io.psnode.shards.cluster.Coordinator.Decided;
import io.psnode.shards.cluster.Members;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.storage.Arena;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * What a feature may do on a running node. Thread-safe. Futures complete inside actors, so what is
 * chained to them must not block.
 */
public final class NodeContext {
  private final RuntimeSettings settings;
  private final Arena arena;
  private final ControlPlane control;
  private final Services services;
  private final ActorRef<ControlCommand> agent;
  private final Supplier<Members> members;

  NodeContext(
      RuntimeSettings settings,
      Arena arena,
      ControlPlane control,
      Services services,
      ActorRef<ControlCommand> agent,
      Supplier<Members> members) {
    this.settings = settings;
    this.arena = arena;
    this.control = control;
    this.services = services;
    this.agent = agent;
    this.members = members;
  }

  public long nodeId() {
    return control.self();
  }

  public RuntimeSettings settings() {
    return settings;
  }

  public Gate gate() {
    return services.gate();
  }

  public Arena arena() {
    return arena;
  }

  /** For short work that must stay off the row threads. */
  public Executor executor() {
    return services.switchboard().executor();
  }

  public Switchboard switchboard() {
    return services.switchboard();
  }

  /** The newest committed state that this node knows. */
  public ClusterState state() {
    return services.view().state();
  }

  /** Whether this node has answered a client's rows within the last few moments. */
  public boolean servingClients() {
    return services.traffic().busy();
  }

  public Members members() {
    return members.get();
  }

  /** The node of the newest coordinator that this one has heard from; 0 for none. */
  public long coordinator() {
    return control.coordinator();
  }

  /** Runs {@code work} inside the actor of this server's copy of a shard, between two requests. */
  public <T> CompletableFuture<T> onShard(int shard, Function<Shard, T> work) {
    if (services.shards().isEmpty()) {
      return CompletableFuture.failedFuture(ErrorCode.RETRY.refusal("a scheduler holds no shards"));
    }
    CompletableFuture<T> result = new CompletableFuture<>();
    services.shards().get(shard).tell(new ShardActor.Visit<>(work, result));
    return result;
  }

  /** Commits a change. Fails with {@code retry} unless the coordinator runs on this node. */
  public <T> CompletableFuture<Decided<T>> decide(Function<ClusterState.Draft, T> change) {
    return inOffice(office -> office.coordinator().decide(change));
  }

  <T> CompletableFuture<T> inOffice(Function<CoordinatorActor.Office, CompletionStage<T>> job) {
    CompletableFuture<T> result = new CompletableFuture<>();
    agent.tell(new Agent.ForCoordinator(new CoordinatorActor.Work<>(job, result)));
    return result;
  }
}
