package io.psnode.shards.checkpoint.leader;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.ClosedNamespaces;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.checkpoint.protocol.CheckpointDecision;
import io.psnode.shards.checkpoint.protocol.CheckpointHost;
import io.psnode.shards.checkpoint.protocol.CheckpointNotes;
import io.psnode.shards.checkpoint.protocol.CloneRequest;
import io.psnode.shards.checkpoint.protocol.WorkOrder;
import io.psnode.shards.checkpoint.protocol.WorkReport;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.NodeInfo;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One try at a clone. Shards are cut as for a save, but all at one instant, and their rows are
 * loaded into a staged table as by a restore. Until the last decision clients see nothing, and a
 * failure leaves nothing.
 *
 * <pre>
 * fence -> PREPARE -> SIZE -> MEASURE -> stage -> PREPARE -> RESERVE -> [STOP_STEPS]
 *       -> HOLD_WRITES -> CLONE -> SYNC -> publish
 * </pre>
 */
final class CloneAttempt extends Attempt<Boolean> {
  private final CloneRequest request;
  private @Nullable TableDef source;
  private @Nullable TableDef target;
  private List<Long> shardBytes = List.of();
  private Map<Integer, Long> agreed = Map.of();

  /** The servers whose shards are cut. Each must be the one that stopped those shards' steps. */
  private Map<NodeInfo, List<Integer>> primaries = Map.of();

  CloneAttempt(CheckpointHost host, CloneRequest request, JobProgress progress) {
    super(host, request.namespace(), progress);
    this.request = request;
  }

  @Override
  void begun(ClusterState state) {
    requireNoOutcome(state, request.requestId());
    source = Tables.find(state.catalog(), namespace, request.table());
    target = request.targetOf(source, host.nowMillis());
    ClosedNamespaces.requireOpen(state.notes(), target.namespace());
    Tables.requireFree(state.catalog(), target);
    if (!state.catalog().freed().isEmpty()) {
      throw ErrorCode.CONFLICT.refusal(
          "no table can be cloned until "
              + CheckpointNotes.awaitedRestore(state)
              + " has finished");
    } else if (state.isIncomplete(source)) {
      throw ErrorCode.SHARD_LOST.refusal(
          "every copy of a shard was lost, so table '"
              + source.name()
              + "' is incomplete; restore it, or drop it");
    }
    primaries = primaries(state, false);
    order(
        WorkOrder.Kind.PREPARE,
        primaries,
        prepared -> order(WorkOrder.Kind.SIZE, primaries, this::sized));
  }

  private void sized(Map<NodeInfo, WorkReport.Result> sizes) {
    Map<Integer, Long> byShard = new TreeMap<>();
    sizes.values().forEach(result -> byShard.putAll(result.cloneBytes()));
    shardBytes = List.copyOf(byShard.values());
    requireRoom(WorkOrder.Kind.MEASURE, this::stage);
  }

  private void requireRoom(WorkOrder.Kind kind, Runnable next) {
    Map<NodeInfo, List<Integer>> holders = holders(host.state());
    order(
        kind,
        holders,
        reports -> {
          new MemoryCheck(reports, holders, shardBytes, Long.MAX_VALUE, true)
              .requireFitsAsNewTable();
          next.run();
        });
  }

  /** Tables have grown since the first check, and stop growing into this room only now. */
  private void stage() {
    decide(
        new CheckpointDecision.Stage(token, List.of(subject().target())),
        state -> {
          if (state.catalog().staged().isEmpty()) {
            throw ErrorCode.RETRY.refusal("the staged table is gone");
          }
          target = state.catalog().staged().get(0);
          order(
              WorkOrder.Kind.PREPARE,
              primaries,
              prepared -> requireRoom(WorkOrder.Kind.RESERVE, this::stopSteps));
        });
  }

  private void stopSteps() {
    if (host.state().groups().stream().noneMatch(group -> group.def().isSyncIn(namespace))) {
      cut();
      return;
    }
    order(
        WorkOrder.Kind.STOP_STEPS,
        primaries,
        stopped -> {
          agreed = CutSteps.merge(stepsIn(stopped), Math::max);
          cut();
        });
  }

  private void cut() {
    order(
        WorkOrder.Kind.HOLD_WRITES,
        primaries,
        held -> order(WorkOrder.Kind.CLONE, primaries, this::copied));
  }

  private void copied(Map<NodeInfo, WorkReport.Result> results) {
    List<Map<Integer, Long>> reached = stepsIn(results);
    if (CutSteps.ranAhead(reached, agreed)) {
      throw ErrorCode.RETRY.refusal("a sync group went on before every shard was cut");
    } else if (CutSteps.merge(reached, Math::min).equals(CutSteps.merge(reached, Math::max))) {
      sync();
    } else {
      await(
          alarm(
              "a sync group%s has stopped within a step, so table '%s' and its clone may have that step in some shards only"
                  .formatted(Namespaces.suffix(namespace), request.table())),
          raised -> sync());
    }
  }

  /** A power cut could otherwise leave a part of the clone. */
  private void sync() {
    var cloned =
        new CheckpointDecision.Cloned(
            token, request, subject().source().id(), subject().target().id());
    order(
        WorkOrder.Kind.SYNC,
        holders(host.state()),
        synced -> await(commit(cloned), published -> finish(true)));
  }

  private void order(
      WorkOrder.Kind kind,
      Map<NodeInfo, List<Integer>> servers,
      Consumer<Map<NodeInfo, WorkReport.Result>> next) {
    await(round(kind, servers, null, null, subject()), next);
  }

  private WorkOrder.Clone subject() {
    return new WorkOrder.Clone(
        Objects.requireNonNull(source),
        Objects.requireNonNull(target),
        request.optimizer() != null,
        shardBytes,
        agreed);
  }
}
