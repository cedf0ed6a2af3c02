package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.checkpoint.CheckpointStore;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.StateMachine;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.NodeInfo;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One try at a job. It starts with a decision that fences all earlier ones, and then gives the
 * servers one round of orders after another. After a {@code retry} refusal, another attempt may
 * succeed.
 */
abstract class Attempt<R> extends StateMachine<R> {
  final long token;
  final String namespace;
  final JobProgress progress;

  /** The run of each worker that has answered. Work is lost in a restart, so it must not change. */
  private final Map<Long, Long> runs = new HashMap<>();

  private int sequence;

  Attempt(CheckpointHost host, String namespace, JobProgress progress) {
    super(host);
    this.namespace = namespace;
    this.token = host.randomId();
    this.progress = progress;
  }

  /** The first transition after the fence. This node has heard all that was decided before. */
  abstract void begun(ClusterState state);

  @Override
  protected final void begin() {
    decide(
        new CheckpointDecision.Begin(CheckpointNotes.attempt(host.state().notes()).number(), token),
        this::begun);
  }

  /**
   * {@code next} gets a state that has the decision, and in which this attempt is the current one.
   */
  final void decide(CheckpointDecision decision, Consumer<ClusterState> next) {
    progress.awaited = JobProgress.COORDINATOR;
    await(
        commit(decision),
        committed -> {
          ClusterState state = host.state();
          if (CheckpointNotes.attempt(state.notes()).token() != token) {
            throw ErrorCode.RETRY.refusal("another server took over");
          }
          next.accept(state);
        });
  }

  final <T> CompletableFuture<T> onStore(Function<CheckpointStore, T> work) {
    progress.awaited = JobProgress.STORE;
    return host.onStore(() -> work.apply(host.store(namespace)));
  }

  /** Completes with each server's result. */
  final CompletableFuture<Map<NodeInfo, WorkReport.Result>> round(
      WorkOrder.Kind kind,
      Map<NodeInfo, List<Integer>> shardsOf,
      WorkOrder.@Nullable Save save,
      WorkOrder.@Nullable Restore restore) {
    return round(kind, shardsOf, save, restore, null);
  }

  final CompletableFuture<Map<NodeInfo, WorkReport.Result>> round(
      WorkOrder.Kind kind,
      Map<NodeInfo, List<Integer>> shardsOf,
      WorkOrder.@Nullable Save save,
      WorkOrder.@Nullable Restore restore,
      WorkOrder.@Nullable Clone clone) {
    sequence++;
    long version = host.state().version();
    Map<NodeInfo, WorkOrder> orders = new LinkedHashMap<>();
    shardsOf.forEach(
        (server, shards) ->
            orders.put(
                server,
                new WorkOrder(
                    kind,
                    namespace,
                    token,
                    sequence,
                    runs.getOrDefault(server.id(), 0L),
                    version,
                    shards,
                    save,
                    restore,
                    clone)));
    return new OrderRound(host, orders, progress)
        .start()
        .thenApply(
            reports -> {
              Map<NodeInfo, WorkReport.Result> results = new LinkedHashMap<>();
              reports.forEach(
                  (server, report) -> {
                    runs.put(server.id(), report.run());
                    results.put(server, Objects.requireNonNull(report.result()));
                  });
              return results;
            });
  }

  /** The steps that the shards report, without those of other namespaces' groups. */
  final List<Map<Integer, Long>> stepsIn(Map<NodeInfo, WorkReport.Result> results) {
    List<Map<Integer, Long>> ofShards = new ArrayList<>();
    for (WorkReport.Result result : results.values()) {
      for (Map<Integer, Long> steps : result.steps()) {
        Map<Integer, Long> own = new HashMap<>(steps);
        own.keySet().removeIf(this::isForeignGroup);
        ofShards.add(own);
      }
    }
    return ofShards;
  }

  private boolean isForeignGroup(int id) {
    Group group = host.state().group(id);
    return group != null && !group.def().isSyncIn(namespace);
  }

  /** Refuses if an earlier attempt has succeeded unheard, since a second would do it again. */
  static void requireNoOutcome(ClusterState state, long requestId) {
    if (CheckpointNotes.outcome(state.notes(), requestId) != null) {
      throw ErrorCode.RETRY.refusal("another server took over");
    }
  }

  /** Each server that is a primary, with its shards. Refuses if one has no store. */
  static Map<NodeInfo, List<Integer>> primaries(ClusterState state) {
    return primaries(state, true);
  }

  static Map<NodeInfo, List<Integer>> primaries(ClusterState state, boolean needStore) {
    return servers(state, placement -> placement.inSync().subList(0, 1), needStore);
  }

  /** Each server that has copies or is building them, with their shards. */
  static Map<NodeInfo, List<Integer>> holders(ClusterState state) {
    return servers(state, Placement::copies, false);
  }

  private static Map<NodeInfo, List<Integer>> servers(
      ClusterState state, Function<Placement, List<Copy>> copiesOf, boolean needStore) {
    Map<NodeInfo, List<Integer>> shardsOf = new LinkedHashMap<>();
    for (int shard = 0; shard < state.placements().size(); shard++) {
      Placement placement = state.placements().get(shard);
      if (placement.primary() == null) {
        throw ErrorCode.RETRY.refusal("shard " + shard + " has no primary");
      } else if (placement.unreadable()) {
        throw ErrorCode.SHARD_LOST.refusal(
            "the files of every in-sync copy of shard "
                + shard
                + " are damaged; repair them and restart the server, or run recover");
      }
      for (Copy copy : copiesOf.apply(placement)) {
        NodeInfo server = state.node(copy.node());
        if (server == null) {
          throw ErrorCode.RETRY.refusal("a server of shard " + shard + " has left");
        } else if (needStore && !server.policy().checkpoints()) {
          throw ErrorCode.INVALID.refusal(
              server.describe() + " has no --checkpoint-dir; give every server the same one");
        }
        shardsOf.computeIfAbsent(server, none -> new ArrayList<>()).add(shard);
      }
    }
    return shardsOf;
  }
}
