package io.psnode.shards.simulator;

import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.checkpoint.protocol.CloneRequest;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One clone of the workload's counts or of its sync group's weights, and what it must hold. */
final class ClonedTable {
  private static final String NAMESPACE = "fork";

  final CloneRequest request;

  private final World world;
  private final Workload workload;
  private final Set<Integer> stagedIds = new HashSet<>();
  private List<Write> counted;

  /** The step that all its shards must show; null if it has none, or may be torn. */
  private Long step;

  private boolean published;
  private boolean refused;

  ClonedTable(World world, Workload workload, long requestId, boolean ofWeights) {
    this.world = world;
    this.workload = workload;
    this.counted = ofWeights ? List.of() : world.audit.acknowledged();
    TableDef.Rule optimizer =
        world.timeline.chance(0.3) ? new TableDef.Rule("adam", Map.of()) : null;
    this.request =
        new CloneRequest(
            requestId,
            Namespaces.DEFAULT,
            ofWeights ? "weights" : "counts",
            NAMESPACE,
            "clone " + requestId,
            optimizer);
  }

  boolean published() {
    return published;
  }

  int rowsIn(int shard) {
    TableDef table = world.state().catalog().named(NAMESPACE, request.newName());
    return rowsOn(world.primary(shard), shard, table).size();
  }

  /** Call it with each commit. */
  void follow(ClusterState state) {
    state.catalog().staged().stream()
        .filter(table -> table.name().equals(request.newName()))
        .forEach(table -> stagedIds.add(table.id()));
    TableDef table = state.catalog().named(NAMESPACE, request.newName());
    require(table == null || !refused, "appears after its refusal");
    require(table != null || !published, "is gone");
    if (table != null && !published) {
      appeared(table);
    }
  }

  private void appeared(TableDef table) {
    published = true;
    world.reached(HardCase.CLONED);
    if (stagedIds.size() > 1) {
      world.reached(HardCase.CLONE_STAGED_AGAIN);
    }
    if (world.audit.rolledBack()) {
      counted = List.of();
    } else if (request.table().equals("weights") && !world.checkpoints.tornCloneAnnounced) {
      step = world.checkpoints.cloneSteps.get(table.id());
    }
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      Placement placement = world.placement(shard);
      for (Copy copy : placement.restarts().isEmpty() ? placement.inSync() : List.<Copy>of()) {
        Node node = world.node(copy.node());
        if (world.audit.isLoaded(node, shard)
            && copy.equals(node.placement(shard).copyOn(node.id))) {
          requireCounts(rowsOn(node, shard, table), shard);
        }
      }
    }
  }

  void reported() {
    require(published, "was reported, and never made");
  }

  void refused(Refusal refusal) {
    refused = true;
    world.reached(HardCase.CLONE_REFUSED);
    require(!published, "was made, and got " + refusal);
  }

  /** Call it on a cluster at rest. A power cut may take writes, and never a clone's rows. */
  void verify() {
    TableDef table = world.state().catalog().named(NAMESPACE, request.newName());
    boolean disksSurvived =
        world.machines().stream().noneMatch(machine -> machine.goneForGood() || machine.damaged());
    if (!published
        || world.state().isIncomplete(table)
        || (world.audit.rolledBack() && !disksSurvived)) {
      return;
    }
    Map<Long, Float> all = new HashMap<>();
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      Map<Long, Float> rows = rowsOn(world.primary(shard), shard, table);
      requireCounts(rows, shard);
      all.putAll(rows);
    }
    if (step != null) {
      workload.job().verify(all, step);
      world.reached(HardCase.CLONED_BETWEEN_STEPS);
    }
  }

  private static Map<Long, Float> rowsOn(Node node, int shard, TableDef table) {
    RowStore store = node.shards.get(shard).rows();
    Map<Long, Float> rows = new HashMap<>();
    if (store.tables().contains(table)) {
      Requests.scan(store, table).forEach((key, values) -> rows.put(key, values[0]));
    }
    return rows;
  }

  private void requireCounts(Map<Long, Float> rows, int shard) {
    for (Write write : counted) {
      if (Keys.shardOf(write.key, world.shape.shards()) == shard) {
        require(rows.getOrDefault(write.key, 0f) == 1, "lacks " + write);
      }
    }
  }

  private void require(boolean kept, String otherwise) {
    world.require(kept, Rule.CLONE_ALL_OR_NOTHING, () -> request + " " + otherwise);
  }
}
