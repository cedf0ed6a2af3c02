package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.RestoreStaging;
import io.psnode.shards.checkpoint.format.Manifest;
import io.psnode.shards.checkpoint.leader.CheckpointNode;
import io.psnode.shards.checkpoint.leader.CheckpointSettings;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.SaveRequest;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.consensus.Coordinator;
import io.psnode.shards.memory.Arena;
import io.psnode.shards.shard.Shard;
import io.psnode.shards.simulator.Network.Plane;
import io.psnode.shards.state.ClusterState;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** One run's checkpoint machines, with their effects carried out as the actors would. */
final class SimulatedCheckpoints implements CheckpointHost {
  private static final int CALL_TIMEOUT_MILLIS = 2_500;

  final CheckpointNode machines;
  private final World world;
  private final Timeline timeline;
  private final Node node;
  private final CheckpointStorage storage;

  SimulatedCheckpoints(World world, Node node) {
    this.world = world;
    this.timeline = world.timeline;
    this.node = node;
    this.storage = world.checkpoints;
    this.machines = new CheckpointNode(this, new CheckpointSettings(0, 3));
  }

  /** Runs an event of this node later. */
  private void later(long millis, Runnable event) {
    timeline.after(millis, () -> node.run(event));
  }

  private <T> void relay(
      CompletableFuture<T> from, CompletableFuture<T> to, Consumer<Runnable> carrier) {
    from.whenComplete(
        (value, failure) ->
            carrier.accept(
                () -> {
                  if (failure == null) {
                    to.complete(value);
                  } else {
                    to.completeExceptionally(failure);
                  }
                }));
  }

  static <T> CompletableFuture<T> catching(Supplier<CompletableFuture<T>> work) {
    try {
      return work.get();
    } catch (Refusal refusal) {
      return CompletableFuture.failedFuture(refusal);
    }
  }

  /** A call between nodes. The network may lose it, or deliver it again at any time. */
  <T> CompletableFuture<T> call(long to, Function<Node, CompletableFuture<T>> method) {
    CompletableFuture<T> answer = new CompletableFuture<>();
    boolean member = to != 0 && !node.members().gone(to);
    if (member) {
      send(
          node.id,
          to,
          () -> {
            Node callee = world.node(to);
            callee.run(
                () ->
                    relay(
                        catching(() -> method.apply(callee)),
                        answer,
                        reply -> send(to, node.id, () -> node.run(reply))));
          });
    }
    later(
        member ? CALL_TIMEOUT_MILLIS : 1,
        () -> answer.completeExceptionally(ErrorCode.RETRY.refusal("a node does not answer")));
    return answer;
  }

  private void send(long from, long to, Runnable arrival) {
    if (from == to) {
      timeline.after(0, arrival);
    } else {
      world.network.send(Plane.CONTROL, from, to, arrival);
    }
  }

  @Override
  public long self() {
    return node.id;
  }

  @Override
  public ClusterState state() {
    return node.state();
  }

  @Override
  public boolean healthy(long other) {
    return node.members().healthy(other);
  }

  @Override
  public boolean servingClients() {
    return timeline.chance(0.5);
  }

  @Override
  public Arena arena() {
    return node.arena;
  }

  @Override
  public long nowMillis() {
    return world.nowMillis();
  }

  @Override
  public long monotonicMillis() {
    return world.nowMillis();
  }

  @Override
  public String clusterId() {
    return "cluster";
  }

  @Override
  public long randomId() {
    return storage.takeId();
  }

  @Override
  public void warn(String message) {
    world.trace(() -> node + " warns: " + message);
  }

  /** A future would swallow it. */
  @Override
  public void bug(RuntimeException thrown) {
    timeline.after(
        0,
        () -> {
          throw thrown;
        });
  }

  @Override
  public CompletableFuture<Void> after(long millis) {
    CompletableFuture<Void> due = new CompletableFuture<>();
    later(millis, () -> due.complete(null));
    return due;
  }

  @Override
  public CompletableFuture<Void> whenVersion(long version) {
    CompletableFuture<Void> known = new CompletableFuture<>();
    lookForVersion(version, known, 0);
    return known;
  }

  private void lookForVersion(long version, CompletableFuture<Void> known, int waitMillis) {
    later(
        waitMillis,
        () -> {
          if (node.state().version() >= version) {
            known.complete(null);
          } else if (waitMillis > 500) {
            known.completeExceptionally(ErrorCode.RETRY.refusal("it is behind"));
          } else {
            lookForVersion(version, known, 2 * waitMillis + 1);
          }
        });
  }

  @Override
  public CompletableFuture<Long> decide(CheckpointDecision decision) {
    world.trace(() -> node + " asks for " + decision);
    if (decision instanceof CheckpointDecision.Alarm alarm) {
      storage.tornCloneAnnounced |= alarm.event().contains("and its clone");
    } else if (decision instanceof CheckpointDecision.RaiseFence
        && world.bug == PlantedBug.WRITES_NOT_FENCED) {
      return after(1).thenApply(done -> 0L);
    }
    return call(node.coordinator(), callee -> commit(callee, decision));
  }

  private CompletableFuture<Long> commit(Node callee, CheckpointDecision decision) {
    List<CompletableFuture<Coordinator.Decided<Boolean>>> asked = new ArrayList<>();
    callee.coordinate(
        coordinator ->
            asked.add(
                coordinator.decide(
                    draft -> {
                      decision.apply(draft, world.nowMillis());
                      return true;
                    })));
    if (asked.isEmpty()) {
      throw ErrorCode.RETRY.refusal("the coordinator has moved");
    }
    return asked.get(0).thenApply(Coordinator.Decided::version);
  }

  @Override
  public CompletableFuture<WorkReport> askWorker(long server, WorkOrder order) {
    world.trace(() -> node + " orders node " + server + ": " + order);
    boolean skipped =
        (order.kind() == WorkOrder.Kind.SYNC && world.bug == PlantedBug.LOAD_NOT_SYNCED)
            || (order.kind() == WorkOrder.Kind.STOP_STEPS && world.bug == PlantedBug.STEPS_IGNORED);
    if (skipped) {
      return after(1)
          .thenApply(done -> new WorkReport(order.run(), 0, WorkReport.Result.DONE, null));
    }
    if (order.kind() == WorkOrder.Kind.COPY) {
      storage.orderedToCopy.add(server);
    }
    Integer delayMillis = storage.orderDelayMillis.remove(order.kind());
    if (delayMillis != null) {
      return after(delayMillis).thenCompose(due -> askWorker(server, order));
    }
    return call(server, callee -> callee.checkpoints.machines.worker().handle(order))
        .thenApply(report -> world.bug == PlantedBug.STEPS_IGNORED ? atOneStep(report) : report)
        .thenApply(report -> noteCloneStep(order, report));
  }

  private WorkReport noteCloneStep(WorkOrder order, WorkReport report) {
    if (order.kind() == WorkOrder.Kind.CLONE && report.result() != null) {
      report.result().steps().stream()
          .flatMap(steps -> steps.values().stream())
          .forEach(step -> storage.cloneSteps.put(order.cloning().target().id(), step));
    }
    return report;
  }

  /** As if all shards were at the step of the first that the leader hears of. */
  private WorkReport atOneStep(WorkReport report) {
    boolean hasSteps = report.result() != null && !report.result().steps().isEmpty();
    return hasSteps
        ? new WorkReport(
            report.run(),
            0,
            new WorkReport.Result(report.result().steps().subList(0, 1), null),
            null)
        : report;
  }

  @Override
  public CompletableFuture<Optional<String>> askToSave(long leader, SaveRequest request) {
    return call(leader, callee -> callee.checkpoints.machines.leader().save(request))
        .thenApply(status -> Optional.ofNullable(status.checkpoint()).map(Manifest::name));
  }

  @Override
  public <T> CompletableFuture<T> onShard(int id, Function<Shard, CompletableFuture<T>> work) {
    CompletableFuture<T> outcome = new CompletableFuture<>();
    later(
        0,
        () -> {
          Shard shard = node.shards.get(id);
          relay(catching(() -> work.apply(shard)), outcome, event -> later(0, event));
          shard.runPending();
          world.audit.inspect(node, id);
        });
    return outcome;
  }

  @Override
  public <T> CompletableFuture<T> onFiles(Supplier<T> work) {
    CompletableFuture<T> outcome = new CompletableFuture<>();
    later(
        timeline.between(0, timeline.chance(0.03) ? 600 : 15),
        () ->
            relay(
                catching(() -> CompletableFuture.completedFuture(work.get())),
                outcome,
                event -> later(timeline.between(0, 3), event)));
    return outcome;
  }

  @Override
  public <T> CompletableFuture<T> onFilesGently(Supplier<T> work) {
    return onFiles(work);
  }

  @Override
  public CheckpointStore store(String namespace) {
    return storage.store(namespace);
  }

  @Override
  public List<String> storedNamespaces() {
    return storage.namespaces();
  }

  @Override
  public void claimStore() {}

  @Override
  public RestoreStaging staging() {
    return node.info().durable() ? storage.stagingOf(node.id) : null;
  }
}
