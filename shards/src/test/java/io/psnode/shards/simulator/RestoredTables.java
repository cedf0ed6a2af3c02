package io.psnode.shards.simulator;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.rows.FrameSizes;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.shards.catalog.Tables;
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

/**
 * Two tables that are restored together, their writes, and what they must hold. Each write adds 1
 * to a row of its own. A restore starts a new generation, which has the checkpoint's rows and the
 * writes that came after.
 */
final class RestoredTables {
  static final List<String> NAMES = List.of("left", "right");

  record Row(String table, long key) {}

  /** The tables from one restore to the next. */
  static final class Generation {
    final int number;
    final Set<Row> restored;
    final Set<Row> sent = new HashSet<>();
    final Set<Row> acknowledged = new HashSet<>();

    Generation(int number, Set<Row> restored) {
      this.number = number;
      this.restored = restored;
    }
  }

  private final World world;
  private final SimulatedClient client;
  private final Map<Integer, Generation> generationOfId = new HashMap<>();
  private Generation current = new Generation(0, Set.of());
  private int openWrites;

  RestoredTables(World world) {
    this.world = world;
    this.client = new SimulatedClient(world, 1_000, 0, FrameSizes.USUAL, Workload.SLOW_TICK_MILLIS);
  }

  static boolean declare(ClusterState.Draft draft) {
    NAMES.forEach(
        name ->
            Tables.declare(
                draft, TableDef.of(TableSpec.sparse(name, 1).init(Initializer.zeros()))));
    return true;
  }

  Generation current() {
    return current;
  }

  Generation generationOf(TableDef table) {
    return generationOfId.get(table.id());
  }

  int openWrites() {
    return openWrites;
  }

  /** Call it with each commit, after {@link #restored} if that is one. */
  void follow(ClusterState state) {
    state.catalog().tables().forEach(table -> generationOfId.putIfAbsent(table.id(), current));
  }

  /** A restore has just been committed, so no write has reached its tables. */
  void restored(String checkpoint) {
    current = new Generation(current.number + 1, rowsOf(checkpoint));
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      Placement placement = world.placement(shard);
      for (Copy copy : placement.restarts().isEmpty() ? placement.inSync() : List.<Copy>of()) {
        Node node = world.node(copy.node());
        if (world.audit.isLoaded(node, shard)
            && copy.equals(node.placement(shard).copyOn(node.id))) {
          requireRows(node, shard, current.restored, Set.of());
        }
      }
    }
  }

  Set<Row> rowsOf(String checkpoint) {
    Set<Row> rows = new HashSet<>();
    for (String name : NAMES) {
      world
          .checkpoints
          .rowsOf(checkpoint, name)
          .keySet()
          .forEach(key -> rows.add(new Row(name, key)));
    }
    return rows;
  }

  /** Call it on a cluster at rest. A power cut may take writes, and never restored rows. */
  void verify() {
    Set<Row> required = new HashSet<>(world.audit.rolledBack() ? Set.of() : current.acknowledged);
    boolean disksSurvived =
        world.machines().stream().noneMatch(machine -> machine.goneForGood() || machine.damaged());
    if (disksSurvived || !world.audit.rolledBack()) {
      required.addAll(current.restored);
    }
    Set<Row> allowed = new HashSet<>(current.sent);
    allowed.addAll(current.restored);
    int id = world.state().catalog().named(Namespaces.DEFAULT, NAMES.get(0)).id();
    for (int shard = 0; shard < world.shape.shards(); shard++) {
      if (world.placement(shard).lostBelowId() < id) {
        requireRows(world.primary(shard), shard, required, allowed);
      }
    }
  }

  private void requireRows(Node node, int shard, Set<Row> required, Set<Row> alsoAllowed) {
    Set<Row> found = new HashSet<>();
    RowStore rows = node.shards.get(shard).rows();
    for (String name : NAMES) {
      TableDef table = world.state().catalog().named(Namespaces.DEFAULT, name);
      Map<Long, float[]> held =
          rows.tables().contains(table) ? Requests.scan(rows, table) : Map.of();
      held.forEach(
          (key, values) -> {
            Row row = new Row(name, key);
            found.add(row);
            world.require(
                values[0] == 1 && (required.contains(row) || alsoAllowed.contains(row)),
                Rule.RESTORE_ALL_OR_NOTHING,
                () -> node + " has " + values[0] + " in " + row);
          });
    }
    for (Row row : required) {
      world.require(
          found.contains(row) || Keys.shardOf(row.key(), world.shape.shards()) != shard,
          current.restored.contains(row) ? Rule.RESTORE_ALL_OR_NOTHING : Rule.NO_WRITE_LOST,
          () -> node + " lacks " + row);
    }
  }

  /** Starts a write under the id that its table has now. */
  void write() {
    TableDef table = world.state().catalog().named(Namespaces.DEFAULT, world.timeline.anyOf(NAMES));
    if (table != null && world.state().ready()) {
      write(table, world.timeline.between(0, world.shape.shards() - 1));
    }
  }

  private void write(TableDef table, int shard) {
    Row row = new Row(table.name(), world.audit.freshKey(shard));
    openWrites++;
    generationOf(table).sent.add(row);
    client.nodes.sawVersion(world.state().version());
    TableOperation add = SimulatedClient.operation(table, Section.ADD, new long[] {row.key()}, 1);
    client.run(
        () -> client.calls.batch(List.of(add), StepContext.NO_GROUP, client.noDeadline()),
        failure -> {
          openWrites--;
          if (failure == null) {
            generationOf(table).acknowledged.add(row);
            return;
          }
          ErrorCode code = SimulatedClient.codeOf(failure);
          boolean replaced = !world.state().catalog().tables().contains(table);
          world.require(
              code == ErrorCode.FULL
                  || (code == ErrorCode.ROLLED_BACK && replaced)
                  || (code == ErrorCode.SHARD_LOST
                      && table.id() < world.placement(shard).lostBelowId())
                  || world.audit.explains(code, shard),
              Rule.PROPER_ANSWERS,
              () -> "the write to " + row + " got " + failure);
        });
  }
}
