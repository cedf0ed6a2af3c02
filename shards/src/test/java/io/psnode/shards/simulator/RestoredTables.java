package io.psnode.shards.simulator;

import io.psnode.api.Initializer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Keys;
import io.psnode.api.internal.Namespaces;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.catalog.Tables;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.store.Requests;
import io.psnode.shards.store.RowStore;
import java.nio.ByteBuffer;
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
  private final Map<Integer, Generation> generationOfId = new HashMap<>();
  private Generation current = new Generation(0, Set.of());
  private int openWrites;
  private long writes;

  RestoredTables(World world) {
    this.world = world;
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

  /** Starts a write under the id that its table has now, and resends it until it has an answer. */
  void write() {
    TableDef table = world.state().catalog().named(Namespaces.DEFAULT, world.timeline.anyOf(NAMES));
    if (table != null && world.state().ready()) {
      openWrites++;
      new OpenWrite(table, world.timeline.between(0, world.shape.shards() - 1)).send();
    }
  }

  private final class OpenWrite {
    final long client = 1_000 + ++writes;
    final Router router = new Router(world, world.state().version());
    final long firstMillis = world.nowMillis();
    final TableDef table;
    final int shard;
    final Row row;
    boolean answered;

    OpenWrite(TableDef table, int shard) {
      this.table = table;
      this.shard = shard;
      this.row = new Row(table.name(), world.audit.freshKey(shard));
      generationOf(table).sent.add(row);
    }

    void send() {
      if (!answered) {
        Caller caller = new Caller(client, 0, world.nowMillis() - firstMillis, 0, 0, 0, 0);
        ByteBuffer section = Requests.section(table, Section.ADD, new long[] {row.key()}, 1);
        router.fetchLayout();
        router.send(
            new Part(
                shard, router.version(), caller, ShardRequest.Kind.WRITE, 0, 0, false, section),
            this::hear);
        world.timeline.after(world.timeline.between(100, 700), this::send);
      }
    }

    void hear(Part.Answer answer) {
      ErrorCode code = answer.verdict().refusal();
      if (answered || code == ErrorCode.RETRY || code == ErrorCode.WAITING) {
        return;
      }
      answered = true;
      openWrites--;
      if (code == null) {
        generationOf(table).acknowledged.add(row);
        return;
      }
      boolean replaced = !world.state().catalog().tables().contains(table);
      world.require(
          code == ErrorCode.FULL
              || (code == ErrorCode.ROLLED_BACK && replaced)
              || (code == ErrorCode.SHARD_LOST && table.id() < world.placement(shard).lostBelowId())
              || world.audit.explains(code, shard),
          Rule.PROPER_ANSWERS,
          () -> "the write to " + row + " got " + answer.verdict());
    }
  }
}
